// Handles to arrays and tokens.
#pragma once

#include <cstddef>
#include <memory>
#include <placid/access.hpp>
#include <placid/box.hpp>
#include <placid/detail/array_reference.hpp>
#include <placid/detail/atomic_combine.hpp>
#include <placid/layout.hpp>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

namespace placid {

namespace detail {
// These throw usage_error for an empty handle.
/// Inside a body, the bounds are those that the array had when its task was submitted.
region bounds_of(const array_handle* array);
void rename(array_handle* array, std::string_view name);
std::string name_of(const array_handle* array);
void detach(array_handle* array, const stream* order);
void follow_producer(array_handle* array, stream order);
void use_plain_memory(array_handle* array);
void resize(array_handle* array, index_t length);
}  // namespace detail

/// A shared handle to an array, which may have copies at many places. T is const if the array was
/// adopted from const memory, and void for a token.
///
/// The handle that runtime::adopt returns is the array's *owner*, as is one that it is moved to.
/// When the owner ends, it waits and hands the memory back, whatever copies of it remain.
template <class T, int N = 1>
class logical_data {
  static_assert(std::is_void_v<T> || detail::plain_element<T>,
                "elements must be trivially copyable; see is_plain_element");

  using mode = detail::access_mode;
  using reading = data_access<std::conditional_t<std::is_void_v<T>, T, const T>, N>;
  using writing = data_access<T, N>;

public:
  using element_type = T;
  static constexpr int rank = N;

  /// An empty handle.
  logical_data() = default;
  explicit logical_data(std::shared_ptr<detail::array_handle> array)
      : array_(std::move(array), detail::array_reference::role::owner), first_bounds_(bounds()) {}
  explicit logical_data(detail::array_reference array)
      : array_(std::move(array)), first_bounds_(bounds()) {}

  explicit operator bool() const { return shared() != nullptr; }
  friend bool operator==(const logical_data& a, const logical_data& b) {
    return a.shared() == b.shared();
  }

  /// A body may ask these three, on a GPU too. It gets what they were when it was submitted.
  [[nodiscard]] PLACID_FUNCTION box<N> bounds() const {
#ifdef __CUDA_ARCH__
    return array_.resized(first_bounds_);
#else
    return detail::to_box<N>(detail::bounds_of(shared().get()));
#endif
  }
  [[nodiscard]] PLACID_FUNCTION index_t extent(int d) const { return bounds().extent(d); }
  [[nodiscard]] PLACID_FUNCTION index_t size() const { return bounds().size(); }

  // The next three return the handle. Called on a temporary owner, they return the new owner.
  // NOLINTBEGIN(modernize-use-nodiscard)

  /// Labels the array in errors.
  logical_data named(std::string_view name) const& {
    detail::rename(shared().get(), name);
    return *this;
  }
  logical_data named(std::string_view name) && {
    named(name);
    return std::move(*this);
  }

  /// The caller's stream has been given work that writes all of this adopted memory. Later tasks
  /// wait for that work, and other copies are stale. It does not block.
  logical_data after(stream producer) const& {
    detail::follow_producer(shared().get(), producer);
    return *this;
  }
  logical_data after(stream producer) && {
    after(producer);
    return std::move(*this);
  }

  /// Gives each copy on a device a cudaMalloc allocation of its own, as CUDA-aware MPI and IPC
  /// need. Throws usage_error once the array has been used.
  logical_data in_plain_memory() const& {
    detail::use_plain_memory(shared().get());
    return *this;
  }
  logical_data in_plain_memory() && {
    in_plain_memory();
    return std::move(*this);
  }
  // NOLINTEND(modernize-use-nodiscard)

  [[nodiscard]] reading read() const { return {shared(), mode::read}; }
  [[nodiscard]] reading read(const box<N>& cells) const {
    return {shared(), mode::read, detail::to_region(cells)};
  }

  /// For a loop: `piece`, halo(r), faces(r), via(indices), segments(starts), or a function from a
  /// place's part to a box<N>.
  template <detail::relative<N> Region>
  [[nodiscard]] reading read(const Region& cells) const {
    return {shared(), mode::read, detail::rule_of<N>(cells)};
  }

  [[nodiscard]] writing rw() const { return {writable(), mode::read_write}; }
  [[nodiscard]] writing rw(const box<N>& cells) const {
    return {writable(), mode::read_write, detail::to_region(cells)};
  }

  template <detail::relative<N> Region>
  [[nodiscard]] writing rw(const Region& cells) const {
    return {writable(), mode::read_write, detail::rule_of<N>(cells)};
  }

  /// Cells that the body skips keep their values. Unlike rw(), it is allowed on cells that are
  /// spoiled or were never written.
  [[nodiscard]] writing write() const { return {writable(), mode::write}; }
  [[nodiscard]] writing write(const box<N>& cells) const {
    return {writable(), mode::write, detail::to_region(cells)};
  }

  template <detail::relative<N> Region>
  [[nodiscard]] writing write(const Region& cells) const {
    return {writable(), mode::write, detail::rule_of<N>(cells)};
  }

  /// The body promises to set every cell, so nothing is fetched.
  [[nodiscard]] writing overwrite() const { return {writable(), mode::overwrite}; }
  [[nodiscard]] writing overwrite(const box<N>& cells) const {
    return {writable(), mode::overwrite, detail::to_region(cells)};
  }

  template <detail::relative<N> Region>
  [[nodiscard]] writing overwrite(const Region& cells) const {
    return {writable(), mode::overwrite, detail::rule_of<N>(cells)};
  }

  /// Overwrites this scalar with the result of a loop. The operator is a T(T, T) that is
  /// associative and commutative, and that runs wherever the loop does.
  template <class Operator, class Value = T>
    requires(N == 0)
  [[nodiscard]] reduction<T, Operator> reduce(Operator combine,
                                              const std::type_identity_t<Value>& identity) const {
    detail::require_callable(combine, "the operator");
    return {{writable(), mode::overwrite}, std::move(combine), identity};
  }

  template <detail::operator_code Code>
    requires(N == 0)
  [[nodiscard]] auto reduce(detail::built_in_operator<Code> combine) const {
    auto access = reduce(combine, combine.template identity<T>());
    access.combines = Code;
    return access;
  }

  /// For a body that updates cells with view::combine, in any order. The region is as for rw(),
  /// but those of different places may overlap.
  template <detail::operator_code Code, class... Region>
  [[nodiscard]] accumulation<T, N> accumulate(detail::built_in_operator<Code> combine,
                                              const Region&... cells) const {
    static_assert(detail::combinable<T>, "accumulate needs numbers of 4 or 8 bytes");
    accumulation<T, N> access{rw(cells...), combine.template identity<T>()};
    access.combines = Code;
    access.accumulates = true;
    return access;
  }

  /// Sets the extent of the slowest dimension, in task order. Cells keep their values, and new ones
  /// are unwritten. Throws usage_error if the array is adopted, or a guard holds it.
  void resize(index_t length) const {
    static_assert(N > 0, "a scalar has no dimension to resize");
    detail::resize(writable().get(), length);
  }

  /// Makes adopted memory current and gives it back; using the array afterwards is a usage_error.
  /// It waits, except inside a body. If some cells are spoiled it gives back the others, then
  /// throws task_error.
  void detach() const { detail::detach(shared().get(), nullptr); }
  /// For device or managed memory it waits only until that work has been enqueued, and the memory
  /// is current for what the stream is given next.
  void detach(stream consumer) const { detail::detach(shared().get(), &consumer); }

private:
  [[nodiscard]] const std::shared_ptr<detail::array_handle>& shared() const { return array_.get(); }
  [[nodiscard]] const std::shared_ptr<detail::array_handle>& writable() const {
    static_assert(!std::is_const_v<T>, "an array adopted from const memory can only be read");
    return shared();
  }

  detail::array_reference array_;
  box<N> first_bounds_;
};

/// What runtime::token returns. Its accesses order tasks and pass no argument to a body.
using logical_token = logical_data<void, 0>;

}  // namespace placid
