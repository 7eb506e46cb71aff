// The runtime: makes data, takes tasks and gives results.
#pragma once

#include <array>
#include <cstddef>
#include <exception>
#include <functional>
#include <limits>
#include <memory>
#include <placid/budget.hpp>
#include <placid/detail/copy_call.hpp>
#include <placid/detail/loop_call.hpp>
#include <placid/detail/patch_call.hpp>
#include <placid/detail/task_forms.hpp>
#include <placid/detail/team_call.hpp>
#include <placid/device_buffer.hpp>
#include <placid/extension.hpp>
#include <placid/guard.hpp>
#include <placid/logical_data.hpp>
#include <placid/machine.hpp>
#include <placid/mdspan.hpp>
#include <placid/pointer.hpp>
#include <placid/recording.hpp>
#include <placid/runtime_options.hpp>
#include <placid/statistics.hpp>
#include <span>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

namespace placid {

namespace detail {
class engine;
struct untyped_runtime;
struct runtime_core;

// <placid/placid.hpp> defines these, and <placid/core.hpp> does not.
template <bool ForGpus, bool Inclusive>
struct scan_algorithm;
template <bool ForGpus>
struct sort_algorithm;
template <bool ForGpus>
struct select_algorithm;
template <bool ForGpus>
struct redistribute_algorithm;

/// Throws usage_error, which names the call, inside a body or a recording.
void require_may_wait(const runtime& owner, const char* call);

template <class Tasks>
std::function<void()> erase_tasks(Tasks& tasks) {
  require_callable(tasks, "the function that submits the tasks");
  return [&tasks] { tasks(); };
}

}  // namespace detail

/// For runtime::wait.
struct tasks_only_t {};
inline constexpr tasks_only_t tasks_only;

/// A program gives the result it would give if its tasks ran one at a time, in the order
/// submitted. Any thread may call any member. A usage_error means that nothing has changed.
class runtime {
public:
  /// On the machine that PLACID_MACHINE names.
  runtime();
  explicit runtime(const runtime_options& options);
  explicit runtime(const machine& where, const runtime_options& options = {});
  explicit runtime(std::shared_ptr<detail::engine> core);

  runtime(runtime&&) noexcept = default;
  runtime& operator=(runtime&& other) noexcept;
  runtime(const runtime&) = delete;
  runtime& operator=(const runtime&) = delete;

  /// Finishes queued work, makes adopted memory current, and passes the failures that no call has
  /// thrown to runtime_options::on_unreported. Inside a body, it leaves that to another thread.
  ~runtime();

  [[nodiscard]] int device_count() const;
  [[nodiscard]] std::string describe() const;
  [[nodiscard]] statistics stats() const;
  /// Since the runtime was made, by the machine's virtual clock if it has one. It does not wait.
  [[nodiscard]] double seconds() const;

  /// A grid of rank 1; of the host alone if there is no device.
  [[nodiscard]] exec_place_grid all_devices() const;
  /// As many disjoint green contexts as the device's GPU has room for, each of at least this many
  /// multiprocessors. Throws usage_error if that is none, or device_error.
  [[nodiscard]] std::vector<green_context> split_device(int ordinal, int multiprocessors) const;

  /// An array that owns no memory until it is used. No extents gives a scalar.
  template <class T, class... I>
    requires detail::extent_list<I...>
  [[nodiscard]] logical_data<T, sizeof...(I)> create(I... extents) {
    return create<T>(row_major, extents...);
  }

  template <class T, detail::dense_layout Layout, class... I>
    requires detail::extent_list<I...>
  [[nodiscard]] logical_data<T, sizeof...(I)> create(Layout layout, I... extents) {
    return logical_data<T, sizeof...(I)>(make_array(detail::describe_array<T>(layout, extents...)));
  }

  /// With these indices, which need not start at zero.
  template <class T, detail::dense_layout Layout, int N>
  [[nodiscard]] logical_data<T, N> create(Layout layout, const box<N>& bounds) {
    return logical_data<T, N>(make_array(detail::describe_array<T>(layout, bounds)));
  }

  template <class T, int N>
  [[nodiscard]] logical_data<T, N> create(const box<N>& bounds) {
    return create<T>(row_major, bounds);
  }

  /// Uses the caller's memory, host or device, as one copy. Work that the caller enqueued on it
  /// must have finished, or be named with logical_data::after. It is current again after wait() or
  /// detach(), and when the handle that this returns or the runtime is destroyed.
  template <class T, class Layout, class... I>
    requires(!std::is_integral_v<Layout> && detail::extent_list<I...>)
  [[nodiscard]] logical_data<T, sizeof...(I)> adopt(T* memory, Layout layout, I... extents) {
    return adopt_as<sizeof...(I)>(memory, detail::describe_array<T>(layout, extents...));
  }

  /// `memory` is the cell at the box's lower bounds.
  template <class T, class Layout, int N>
  [[nodiscard]] logical_data<T, N> adopt(T* memory, Layout layout, const box<N>& bounds) {
    return adopt_as<N>(memory, detail::describe_array<T>(layout, bounds));
  }

  template <class T, int N>
  [[nodiscard]] logical_data<T, N> adopt(T* memory, const box<N>& bounds) {
    return adopt(memory, row_major, bounds);
  }

  /// A view, an mdspan or anything else that has array_traits, with its own indices and strides. A
  /// temporary is refused if its memory would be gone.
  template <detail::lasting_array Array>
  [[nodiscard]] auto adopt(Array&& array) {
    const auto cells = detail::traits_of_array<Array>::to_view(std::forward<Array>(array));
    strided<decltype(cells)::rank> layout;
    for (int d = 0; d < decltype(cells)::rank; ++d) layout.strides[d] = cells.stride(d);
    return adopt(cells.data(), layout, cells.bounds());
  }

  template <class T>
  [[nodiscard]] logical_data<T> adopt(device_buffer<T>& elements) {
    return adopt(elements.data(), row_major, elements.size());
  }

  template <class T>
  [[nodiscard]] auto adopt(const device_buffer<T>& elements) {
    return adopt(elements.data(), row_major, elements.size());
  }
  /// Its memory would be gone.
  template <class T>
  void adopt(const device_buffer<T>&& elements) = delete;

  template <class T, class... Shape>
  [[nodiscard]] auto adopt(const pointer<T>& memory, const Shape&... shape) {
    return adopt(memory.get(), shape...);
  }

  template <class T, class... I>
    requires detail::extent_list<I...>
  [[nodiscard]] logical_data<T, sizeof...(I)> adopt(T* const& memory, I... extents) {
    return adopt(memory, row_major, extents...);
  }

  template <class T, std::size_t Size, class... I>
    requires(sizeof...(I) > 0 && detail::extent_list<I...>)
  [[nodiscard]] logical_data<T, sizeof...(I)> adopt(T (&memory)[Size], I... extents) {
    return adopt(&memory[0], row_major, extents...);
  }

  /// A vector, array or span. A temporary container is refused: its memory would be gone. So is any
  /// other type with data() and size(), whose elements may have gaps, unless it has array_traits.
  template <class Range>
    requires std::ranges::borrowed_range<Range> && std::ranges::contiguous_range<Range> &&
             (!detail::described_array<Range>)
  [[nodiscard]] auto adopt(Range&& elements) {
    return adopt(std::data(elements), row_major, std::size(elements));
  }

  [[nodiscard]] logical_token token() { return logical_token(make_array({})); }

  /// task([place,] [task_name,] [task_priority,] accesses..., body). The body takes (views...) on
  /// the host or (stream, views...) on a device, or is an `either`. It may run at once or later,
  /// on any thread, so it captures by value.
  ///
  /// Given a grid, with an optional partitioner and box, the body runs once for each part. If there
  /// is a box, it may take its part before the views.
  template <class... Arguments>
  void task(Arguments&&... arguments) {
    using namespace detail;
    static_assert(!(is_reduction<std::remove_cvref_t<Arguments>> || ...), "only a loop can reduce");
    static_assert(box_count<Arguments...> <= 1, "a task takes at most one box");
    constexpr views_of<Arguments...> views;
    call_builder<sizeof...(Arguments)> call;
    auto body = split<void>(call, std::forward<Arguments>(arguments)...);
    if constexpr (box_count<Arguments...> > 0 ||
                  (std::is_same_v<std::remove_cvref_t<Arguments>, exec_place_grid> || ...)) {
      auto each = offer_piece<loop_rank<Arguments...>>(std::move(body), views);
      call.divide_into_parts();
      submit(call.finish(forms_of_grid_task<decltype(each)>(views), &each));
    } else {
      submit(call.finish(forms_of_task<decltype(body)>(views), &body));
    }
  }

  /// parallel_for([place | [partitioner,] grid,] [task_name,] [task_priority,] box, accesses...,
  /// body). The body takes (indices..., views...), and no iteration may read what another writes.
  template <bool ForGpus = detail::compiled_for_gpus, class... Arguments>
    requires(detail::patch_list_count<Arguments...> == 0)
  void parallel_for(Arguments&&... arguments) {
    static_assert(detail::box_count<Arguments...> == 1, "a loop takes one box");
    constexpr int rank = detail::loop_rank<Arguments...>;
    static_assert(rank > 0, "a loop's box has rank 1 to 4; use single() for scalars");
    const auto slots = std::tuple_cat(detail::slots_for(arguments)...);
    detail::call_builder<sizeof...(Arguments)> call;
    auto body = split<std::bool_constant<ForGpus>>(call, std::forward<Arguments>(arguments)...);
    if constexpr (detail::suits_loop<rank, decltype(body), decltype(slots)>) {
      detail::submit_loop<ForGpus, rank, may_scatter<std::remove_cvref_t<Arguments>...>()>(
          call, std::move(body), slots, submitter{*this});
    }
  }

  /// The same over a std::vector of boxes, the *patches*. The body takes (patch's number,
  /// indices..., views...). A std::vector of accesses has one for each patch, and the body gets the
  /// view of that one. A grid's places take the patches in order, evenly or as blocked_at says.
  template <bool ForGpus = detail::compiled_for_gpus, class... Arguments>
    requires(detail::patch_list_count<Arguments...> > 0)
  void parallel_for(Arguments&&... arguments) {
    static_assert(detail::patch_list_count<Arguments...> + detail::box_count<Arguments...> == 1,
                  "a loop takes one box, or one list of boxes");
    constexpr int rank = (detail::patch_rank<std::remove_cvref_t<Arguments>> + ...);
    const auto slots = std::tuple_cat(detail::patch_slots_for(arguments)...);
    detail::patch_call_builder<sizeof...(Arguments)> call;
    auto body = split<std::bool_constant<ForGpus>>(call, std::forward<Arguments>(arguments)...);
    detail::submit_patch_loop<ForGpus, rank>(*this, call, std::move(body), slots);
  }

  /// A parallel_for in which a team of threads runs each iteration. It also takes a team_size and
  /// any shared<T>(n), and the body takes (team, indices..., views...).
  template <bool ForGpus = detail::compiled_for_gpus, class... Arguments>
  void team_for(Arguments&&... arguments) {
    static_assert(detail::box_count<Arguments...> == 1, "a loop takes one box");
    static_assert((0 + ... + int{std::is_same_v<std::remove_cvref_t<Arguments>, team_size>}) == 1,
                  "team_for takes one team_size");
    constexpr int rank = detail::loop_rank<Arguments...>;
    static_assert(rank > 0, "a loop's box has rank 1 to 4");
    const auto slots = std::tuple_cat(detail::slots_for(arguments)...);
    detail::team_call_builder<std::remove_cvref_t<Arguments>...> call;
    auto body = split<std::bool_constant<ForGpus>>(call, std::forward<Arguments>(arguments)...);
    check_team(call.so_far().team);
    if constexpr (detail::suits_loop<rank, decltype(body), decltype(slots), team>) {
      detail::submit_team_loop<ForGpus, rank, may_scatter<std::remove_cvref_t<Arguments>...>()>(
          call, std::move(body), slots, submitter{*this});
    }
  }

  /// A loop of one iteration, whose body takes (views...).
  template <bool ForGpus = detail::compiled_for_gpus, class... Arguments>
  void single(Arguments&&... arguments) {
    static_assert(detail::box_count<Arguments...> == 0, "single() takes no box");
    const auto slots = std::tuple_cat(detail::slots_for(arguments)...);
    detail::call_builder<sizeof...(Arguments)> call;
    auto body = split<std::bool_constant<ForGpus>>(call, std::forward<Arguments>(arguments)...);
    if constexpr (detail::suits_loop<0, decltype(body), decltype(slots)>) {
      detail::submit_loop<ForGpus, 1, false>(
          call, detail::single_iteration<decltype(body)>{std::move(body)}, slots, submitter{*this});
    }
  }

  // The scans, sort and select take arrays of rank 1, after an optional place or grid. They do not
  // wait.

  /// inclusive_scan(in.read(), out.write(), op). The two may be one array.
  template <bool ForGpus = detail::compiled_for_gpus, class... Arguments>
  void inclusive_scan(const Arguments&... arguments) {
    run_algorithm<detail::scan_algorithm<ForGpus, true>>(arguments...);
  }

  /// The same, starting from the identity. With an operator of your own, give the first value last.
  template <bool ForGpus = detail::compiled_for_gpus, class... Arguments>
  void exclusive_scan(const Arguments&... arguments) {
    run_algorithm<detail::scan_algorithm<ForGpus, false>>(arguments...);
  }

  /// sort(keys.rw()) or sort(keys.rw(), values.rw()): ascending and stable.
  template <bool ForGpus = detail::compiled_for_gpus, class... Arguments>
  void sort(const Arguments&... arguments) {
    run_algorithm<detail::sort_algorithm<ForGpus>>(arguments...);
  }

  /// select(in.read(), out.write(), count.write(), predicate) puts the elements that pass at the
  /// front of `out`, in order.
  template <bool ForGpus = detail::compiled_for_gpus, class... Arguments>
  void select(const Arguments&... arguments) {
    run_algorithm<detail::select_algorithm<ForGpus>>(arguments...);
  }

  /// redistribute([offsets,] grid, keys.read(), arrays.rw()...) sends each element to the place
  /// that its key names, and returns the new offsets, as blocked_at takes them. It waits once.
  template <bool ForGpus = detail::compiled_for_gpus, class... Arguments>
  [[nodiscard]] std::vector<index_t> redistribute(const Arguments&... arguments) {
    return detail::redistribute_algorithm<ForGpus>::run(*this, arguments...);
  }

  /// Without a place it takes no memory and moves nothing: each place writes the value when it
  /// first needs the cells.
  template <class T, int N>
  void fill(const data_access<T, N>& to, const std::type_identity_t<T>& value) {
    static_assert(!std::is_const_v<T>, "fill needs write() or rw()");
    submit_built_in(detail::call_kind::fill, to, nullptr,
                    std::as_bytes(std::span(std::addressof(value), 1)));
  }

  /// The regions have equal shapes, and may overlap. Without a place it runs where the cells are.
  template <class T, int N>
  void copy(const data_access<const T, N>& from, const data_access<T, N>& to) {
    submit_built_in(detail::call_kind::copy, from, &to);
  }

  /// copy([place | [blocked_at,] grid,] list, sources, [targets]) makes all the copies of a
  /// copy_list between two std::vectors of arrays, or within one. Each runs at the place that a
  /// loop over as many patches would give its target.
  template <class... Arguments>
    requires(detail::is_copy_list<Arguments> || ...)
  void copy(const Arguments&... arguments) {
    detail::call_builder<1> call;
    detail::copy_listed(*this, call, arguments...);
  }

  /// Starts bringing the cells to the access's place, by default device 0, and leaves other copies
  /// valid. For a write() it only takes the memory.
  template <class T, int N>
  void prefetch(const data_access<T, N>& access) {
    static_assert(!std::is_void_v<T>, "a token has no data to prefetch");
    submit_built_in(detail::call_kind::prefetch, access);
  }

  /// Moves every written cell to a place, and frees the runtime's other copies.
  template <class T, int N>
  void migrate(const logical_data<T, N>& array, const data_place& place) {
    static_assert(!std::is_void_v<T>, "a token has no data to migrate");
    submit_built_in(detail::call_kind::migrate, array.read().at(place));
  }

  /// Frees the runtime's copies without saving them. The array is then as if never written.
  template <class T, int N>
  void discard(const logical_data<T, N>& array) {
    static_assert(!std::is_void_v<T>, "a token has no data to discard");
    submit_built_in(detail::call_kind::discard, array.write());
  }

  /// Limits the bytes in use at a place, or at each place of a composite, for later tasks, and
  /// evicts what no longer fits. At the host it limits only pinned memory.
  void set_budget(const data_place& place, std::size_t bytes);
  /// Returns idle memory to the driver. Freed memory that queued work still uses follows when that
  /// has finished.
  void trim();

  /// Calls `tasks` once, and keeps what this thread submits meanwhile, without running it. Handles
  /// and captures are frozen, so it throws usage_error if `tasks` leaves handles swapped.
  template <class Tasks>
  [[nodiscard]] recording record(Tasks&& tasks) {
    return recording(record_calls(detail::erase_tasks(tasks)));
  }

  /// Records `tasks`, then runs them while the flag is nonzero, testing first. It waits for the
  /// last test, and returns the rounds that ran. Inside a recording it is recorded, and returns 0.
  template <class T, class Tasks>
  index_t repeat_while(const logical_data<T, 0>& flag, index_t max_rounds, Tasks&& tasks) {
    static_assert((std::is_arithmetic_v<T> || std::is_enum_v<T>)&&sizeof(T) <= 8,
                  "a flag is a number of at most 8 bytes");
    return repeat(detail::loop_flag::of(flag.read(), sizeof(T), std::is_floating_point_v<T>),
                  max_rounds, detail::erase_tasks(tasks));
  }

  template <class T, class Tasks>
  index_t repeat_while(const logical_data<T, 0>& flag, Tasks&& tasks) {
    return repeat_while(flag, std::numeric_limits<index_t>::max(), tasks);
  }

  /// Calls `tasks`. What this thread submits meanwhile runs as if launched on the stream: after
  /// what that has now, and before what it gets next. It returns when all device work is enqueued,
  /// so it waits for host tasks. A null stream is CUDA's default one.
  ///
  /// If the stream is being captured, the tasks join its graph instead, and their data is held for
  /// that until release_captured(). Host tasks, waits and eviction are then a usage_error.
  template <class Tasks>
  void run_on(stream order, Tasks&& tasks) {
    run_tasks_on(order, detail::erase_tasks(tasks));
  }

  /// Waits for the stream, which has had the last launch of any captured graph, and lets their data
  /// go. The graphs must not be launched again.
  void release_captured(stream last);

  /// What the stream gets next follows everything submitted. It waits until that is enqueued.
  void fence(stream order);

  /// Waits for everything submitted, and hands adopted memory back: it is current, and the caller
  /// may change it until the next call that names its array. Then it throws the earliest failure
  /// that no wait has thrown.
  void wait();
  /// The same, but no data moves.
  void wait(tasks_only_t only);

  /// Waits for that region alone to be on the host. Throws task_error if it is spoiled.
  template <class T, int N, detail::index_checking Checks = detail::checks_of_build>
  [[nodiscard]] guard<T, N> acquire(const data_access<T, N>& access) {
    return make_guard(access, nullptr, Checks == detail::index_checking::always);
  }

  /// The region is ready for what the stream gets next, on its device unless the access names a
  /// place. It waits only until the work before it is enqueued. Later tasks follow what the stream
  /// has when the guard is released, so the stream must outlive it.
  template <class T, int N>
  [[nodiscard]] guard<T, N> acquire(const data_access<T, N>& access, stream order) {
    return make_guard(access, &order, false);
  }

  template <class T>
  std::remove_const_t<T> get(const logical_data<T, 0>& scalar) {
    std::array<std::byte, sizeof(T)> value{};
    read_value(scalar.read(), value);
    return detail::element_at<std::remove_const_t<T>>(value.data());
  }

private:
  friend class data_place;
  friend struct detail::untyped_runtime;
  friend struct detail::runtime_core;

  template <class T, int N>
  guard<T, N> make_guard(const data_access<T, N>& access, const stream* order,
                         bool is_always_checked) {
    static_assert(!std::is_void_v<T>, "a token has no data to acquire");
    std::array<std::byte, sizeof(view<T, N>)> packed{};
    detail::guard_pointer held = acquire_cells(access, packed.data(), order);
    auto [cells] = detail::unpack_views<view<T, N>>(packed.data());
    if (is_always_checked)
      detail::view_tuning::tail_of(cells).checked_by = detail::checker::host_code;
    return {cells, std::move(held)};
  }

  template <int N, class T>
  logical_data<T, N> adopt_as(T* memory, detail::array_description array) {
    array.adopted = true;
    array.memory = memory;
    array.is_const = std::is_const_v<T>;
    return logical_data<T, N>(make_array(array));
  }

  /// Adds all but the last argument to `call`, and returns the last. For a loop, Loop tells whether
  /// it is compiled for GPUs; for a task it is void.
  template <class Loop, class Call, class First, class... Rest>
  static auto split(Call& call, First&& first, Rest&&... rest) {
    if constexpr (sizeof...(Rest) == 0) {
      std::decay_t<First> body(std::forward<First>(first));
      detail::require_callable(body, "the body");
      return body;
    } else {
      if constexpr (!std::is_void_v<Loop> &&
                    std::is_base_of_v<detail::access_data, std::remove_cvref_t<First>>) {
        call.add(first, detail::combiner_for<Loop::value>(first));
      } else {
        call.add(first);
      }
      return split<Loop>(call, std::forward<Rest>(rest)...);
    }
  }

  template <class Algorithm, class First, class... Rest>
  void run_algorithm(const First& first, const Rest&... rest) {
    if constexpr (std::is_base_of_v<exec_place, First>) {
      Algorithm::run(*this, first, rest...);
    } else {
      Algorithm::run(*this, std::nullopt, first, rest...);
    }
  }

  /// Whether a partitioner that may deal more than blocks comes before the body.
  template <class First, class... Rest>
  static constexpr bool may_scatter() {
    if constexpr (sizeof...(Rest) == 0) {
      return false;
    } else {
      return (detail::partitioning<First> && !std::is_same_v<First, blocked> &&
              !std::is_same_v<First, blocked_at>) ||
             may_scatter<Rest...>();
    }
  }

  struct submitter {
    runtime& owner;
    void operator()(const detail::call_view& call) const { owner.submit(call); }
  };

  [[nodiscard]] detail::engine& core() const;
  /// What the destructor does, but it returns the failures that no call has thrown. Later calls
  /// throw usage_error.
  std::vector<std::exception_ptr> close();
  /// Waits for everything, but reports nothing and hands nothing back.
  void finish_tasks();
  /// The CUDA ordinal of a device's GPU; -1 if it is simulated.
  [[nodiscard]] int gpu_of(int device) const;
  /// Makes the call with that device's context current.
  void with_device_current(int device, const std::function<void()>& call) const;
  std::shared_ptr<detail::array_handle> make_array(const detail::array_description& array);
  /// Throws usage_error unless every device could run such a team.
  void check_team(const detail::team_shape& shape) const;
  void submit(const detail::call_view& call);
  /// As built_in_call takes them.
  void submit_built_in(detail::call_kind kind, const detail::access_data& first,
                       const detail::access_data* target = nullptr,
                       std::span<const std::byte> element = {});
  std::shared_ptr<const detail::call_list> record_calls(const std::function<void()>& tasks);
  index_t repeat(const detail::loop_flag& flag, index_t most, const std::function<void()>& tasks);
  detail::guard_pointer acquire_cells(const detail::access_data& access, std::byte* packed_view,
                                      const stream* order);
  void run_tasks_on(stream order, const std::function<void()>& tasks);
  void read_value(const detail::access_data& scalar, std::span<std::byte> value);

  std::shared_ptr<detail::engine> core_;
};

}  // namespace placid
