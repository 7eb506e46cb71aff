// Sorts the arguments of a submission, and derives the views that its body receives.
#pragma once

#include <array>
#include <cstddef>
#include <cstring>
#include <memory>
#include <new>
#include <optional>
#include <placid/access.hpp>
#include <placid/detail/call_view.hpp>
#include <placid/logical_data.hpp>
#include <placid/task.hpp>
#include <placid/view.hpp>
#include <span>
#include <tuple>
#include <type_traits>
#include <vector>

namespace placid::detail {

template <class... Views>
struct view_types {};

template <class... A, class... B>
view_types<A..., B...> operator+(view_types<A...>, view_types<B...>);

template <class T, class View>
using unless_token = std::conditional_t<std::is_void_v<T>, view_types<>, view_types<View>>;

template <class Argument>
struct views_for {
  using type = view_types<>;
};

template <class T, int N>
struct views_for<data_access<T, N>> {
  using type = unless_token<T, view<T, N>>;
};

template <class T, int N>
struct views_for<std::vector<data_access<T, N>>> {
  using type = unless_token<T, std::span<const view<T, N>>>;
};

template <class T, int N>
struct views_for<accumulation<T, N>> {
  using type = view_types<view<T, N>>;
};

/// The views that a body receives for these arguments.
template <class... Arguments>
using views_of =
    decltype((view_types<>{} + ... + typename views_for<std::remove_cvref_t<Arguments>>::type{}));

/// The address, the origin, then lo, hi, the strides, and a word for the operator and the index
/// record.
constexpr std::size_t view_bytes(int rank) {
  return (3 + 3 * static_cast<std::size_t>(rank > 1 ? rank : 1)) * sizeof(index_t);
}

/// Unpacks the views that the library laid out.
class view_reader {
public:
  explicit view_reader(const std::byte* views) : next_(views) {}

  template <class T, int N>
  view<T, N> take(std::type_identity<view<T, N>> /*which*/) {
    static_assert(sizeof(view<T, N>) == view_bytes(N));
    view<T, N> taken;
    std::memcpy(static_cast<void*>(&taken), next_, sizeof taken);
    next_ += sizeof taken;
    return taken;
  }

  template <class View>
  std::span<const View> take(std::type_identity<std::span<const View>> /*which*/) {
    std::size_t count = 0;
    std::memcpy(&count, next_, sizeof count);
    const auto* first = reinterpret_cast<const View*>(next_ + sizeof count);
    next_ += sizeof count + count * sizeof(View);
    return {first, count};
  }

private:
  const std::byte* next_;
};

template <class... Views>
[[gnu::always_inline]] inline std::tuple<Views...> unpack_views(const std::byte* views) {
  [[maybe_unused]] view_reader reader(views);
  return std::tuple<Views...>{reader.take(std::type_identity<Views>{})...};  // left to right
}

template <class Argument>
concept partitioning = std::is_base_of_v<partitioner, Argument> || partition_function<Argument>;

/// Without one, a call runs where it does by default.
using optional_place = std::optional<exec_place>;

/// Collects everything before the body, in any order, into a call_view.
template <std::size_t Capacity>
class call_builder {
public:
  call_builder() = default;
  call_builder(const call_builder&) = delete;
  call_builder& operator=(const call_builder&) = delete;

  void add(const exec_place& place) {
    call_.place = place;
    call_.is_automatic = place.is_device_auto();
  }
  void add(const optional_place& place) {
    if (place) add(*place);
  }
  void add(const task_name& name) { call_.name = name.text; }
  void add(const task_priority& priority) { call_.priority = priority.value; }

  void add(const access_data& access, const combiner* finisher = nullptr) {
    call_.note_region_of(access);
    call_.has_parts |= finisher != nullptr && access.mode == access_mode::overwrite;
    append({&access, 1, false, finisher});
  }

  template <class T, int N>
  void add(const std::vector<data_access<T, N>>& list) {
    static_assert(sizeof(data_access<T, N>) == sizeof(access_data));
    for (const access_data& access : list) call_.note_region_of(access);
    append({list.data(), list.size(), !std::is_void_v<T>, nullptr});
  }

  template <int N>
  void add(const box<N>& range) {
    call_.range = to_region(range);
    call_.rank = N;
  }

  template <partitioning Split>
  void add(const Split& split) {
    if constexpr (std::is_base_of_v<partitioner, Split>) {
      call_.split = &split;
    } else {
      split_ = std::make_shared<const partitioner>(split);
      call_.split = split_.get();
    }
  }

  template <class T, int N>
  void add(const logical_data<T, N>& /*array*/) {
    static_assert(N < 0, "give an access and not the array itself: x.read(), x.write() or x.rw()");
  }

  void make_loop(int rank) {
    call_.kind = call_kind::loop;
    call_.rank = rank;
  }
  void divide_into_parts() { call_.has_parts = true; }
  [[nodiscard]] const call_view& so_far() const { return call_; }
  team_shape& shape_of_team() { return call_.team; }

  const call_view& finish(const task_forms& forms, void* body) {
    call_.forms = &forms;
    call_.body = body;
    return call_;
  }

private:
  void append(const argument& next) {
    arguments_[call_.arguments.size()] = next;
    call_.arguments = {arguments_.data(), call_.arguments.size() + 1};
  }

  call_view call_;
  std::array<argument, Capacity> arguments_;
  std::shared_ptr<const partitioner> split_;  // quicker to compile than a unique_ptr
};

template <class Argument>
inline constexpr bool is_reduction = false;

template <class T, class Operator>
inline constexpr bool is_reduction<reduction<T, Operator>> = true;

template <class Argument>
inline constexpr int box_rank = -1;

template <int N>
inline constexpr int box_rank<box<N>> = N;

template <class... Arguments>
inline constexpr int box_count =
    (0 + ... + (box_rank<std::remove_cvref_t<Arguments>> >= 0 ? 1 : 0));

/// The rank of the one box among the arguments.
template <class... Arguments>
inline constexpr int loop_rank = (-1 + ... + (box_rank<std::remove_cvref_t<Arguments>> + 1));

}  // namespace placid::detail
