// Handles to arrays and tokens.
#pragma once

#include <cstddef>
#include <memory>
#include <placid/access.hpp>
#include <placid/box.hpp>
#include <placid/detail/atomic_combine.hpp>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

namespace placid {

/// Layouts, for runtime::create and runtime::adopt.
struct row_major_t {};
struct column_major_t {};
inline constexpr row_major_t row_major;
inline constexpr column_major_t column_major;

/// The caller's own layout, for runtime::adopt: elements between neighbours in each dimension.
template <int N>
struct strided {
  detail::point<N> strides;

  template <class... I>
  explicit strided(I... each) : strides(each...) {}
};

template <class... I>
strided(I...) -> strided<sizeof...(I)>;

namespace detail {
enum class layout_kind : std::uint8_t { row_major, column_major, strided };

struct array_description {
  std::size_t element_bytes = 0;  // none for a token
  int rank = 0;
  region bounds{};
  layout_kind layout = layout_kind::row_major;
  indices strides{};
  bool adopted = false;
  const void* memory = nullptr;
  /// Kept for as long as that memory is in use.
  std::shared_ptr<void> keeper{};
};

// These throw usage_error for an empty handle.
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
template <class T, int N = 1>
class logical_data {
  static_assert(std::is_void_v<T> || std::is_trivially_copyable_v<T>,
                "elements must be trivially copyable");

  using mode = detail::access_mode;
  using reading = data_access<std::conditional_t<std::is_void_v<T>, T, const T>, N>;
  using writing = data_access<T, N>;

public:
  using element_type = T;
  static constexpr int rank = N;

  /// An empty handle.
  logical_data() = default;
  explicit logical_data(std::shared_ptr<detail::array_handle> array) : array_(std::move(array)) {}

  explicit operator bool() const { return array_ != nullptr; }
  friend bool operator==(const logical_data&, const logical_data&) = default;

  [[nodiscard]] box<N> bounds() const { return detail::to_box<N>(detail::bounds_of(array_.get())); }
  [[nodiscard]] index_t extent(int d) const { return bounds().extent(d); }
  [[nodiscard]] index_t size() const { return bounds().size(); }

  /// Labels the array in errors.
  logical_data named(std::string_view name) const {  // NOLINT(modernize-use-nodiscard)
    detail::rename(array_.get(), name);
    return *this;
  }

  /// The caller's stream has been given work that writes all of this adopted memory. Later tasks
  /// wait for that work, and other copies are stale. It does not block.
  logical_data after(stream producer) const {  // NOLINT(modernize-use-nodiscard)
    detail::follow_producer(array_.get(), producer);
    return *this;
  }

  /// Gives each copy on a device a cudaMalloc allocation of its own, as CUDA-aware MPI and IPC
  /// need. Throws usage_error once the array has been used.
  logical_data in_plain_memory() const {  // NOLINT(modernize-use-nodiscard)
    detail::use_plain_memory(array_.get());
    return *this;
  }

  [[nodiscard]] reading read() const { return {array_, mode::read}; }
  [[nodiscard]] reading read(const box<N>& cells) const {
    return {array_, mode::read, detail::to_region(cells)};
  }

  /// For a loop: `piece`, halo(r), faces(r), or a function from a place's part to a box<N>.
  template <detail::relative<N> Region>
  [[nodiscard]] reading read(const Region& cells) const {
    return {array_, mode::read, detail::rule_of<N>(cells)};
  }

  [[nodiscard]] writing rw() const { return {writable(), mode::read_write}; }
  [[nodiscard]] writing rw(const box<N>& cells) const {
    return {writable(), mode::read_write, detail::to_region(cells)};
  }

  template <detail::relative<N> Region>
  [[nodiscard]] writing rw(const Region& cells) const {
    return {writable(), mode::read_write, detail::rule_of<N>(cells)};
  }

  /// Nothing is fetched, and cells that the body skips are unspecified afterwards.
  [[nodiscard]] writing write() const { return {writable(), mode::write}; }
  [[nodiscard]] writing write(const box<N>& cells) const {
    return {writable(), mode::write, detail::to_region(cells)};
  }

  template <detail::relative<N> Region>
  [[nodiscard]] writing write(const Region& cells) const {
    return {writable(), mode::write, detail::rule_of<N>(cells)};
  }

  /// Overwrites this scalar with the result of a loop. The operator is a T(T, T) that is
  /// associative and commutative, and that runs wherever the loop does.
  template <class Operator, class Value = T>
    requires(N == 0)
  [[nodiscard]] reduction<T, Operator> reduce(Operator combine,
                                              const std::type_identity_t<Value>& identity) const {
    return {{writable(), mode::write}, std::move(combine), identity};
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
  void detach() const { detail::detach(array_.get(), nullptr); }
  /// For device or managed memory it waits only until that work has been enqueued, and the memory
  /// is current for what the stream is given next.
  void detach(stream consumer) const { detail::detach(array_.get(), &consumer); }

private:
  [[nodiscard]] const std::shared_ptr<detail::array_handle>& writable() const {
    static_assert(!std::is_const_v<T>, "an array adopted from const memory can only be read");
    return array_;
  }

  std::shared_ptr<detail::array_handle> array_;
};

/// What runtime::token returns. Its accesses order tasks and pass no argument to a body.
using logical_token = logical_data<void, 0>;

}  // namespace placid
