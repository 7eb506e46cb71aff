// The forms of host tasks, stream tasks and `either`.
#pragma once

#include <functional>
#include <new>
#include <placid/detail/arguments.hpp>
#include <placid/detail/call_view.hpp>
#include <placid/detail/loop_layout.hpp>
#include <placid/kernel_task.hpp>
#include <placid/task.hpp>
#include <tuple>
#include <type_traits>
#include <utility>

namespace placid::detail {

template <class Body>
void copy_body(void* to, const void* from) {
  new (to) Body(*static_cast<const Body*>(from));
}

/// Forms that can keep a Body but not yet run it.
template <class Body>
constexpr task_forms storage_forms() {
  return {.bytes = sizeof(Body),
          .alignment = alignof(Body),
          .move = [](void* to, void* from) { new (to) Body(std::move(*static_cast<Body*>(from))); },
          .make_part = nullptr,
          .destroy = [](void* body) { static_cast<Body*>(body)->~Body(); },
          .host = nullptr,
          .device = nullptr,
          .portable = false,
          .iteration_cost = nullptr,
          .checks = checks_of_build};
}

/// In an `either`, it leaves a body that runs on the host and on simulated devices, as a loop does
/// that nvcc has not compiled.
struct no_gpu_form {};

template <class Body>
inline constexpr bool is_either = false;

template <class DeviceBody, class HostBody>
inline constexpr bool is_either<either<DeviceBody, HostBody>> = true;

template <class Body>
inline constexpr bool only_launches = false;

template <class Describe>
inline constexpr bool only_launches<kernel_task<Describe>> = true;

template <class DeviceBody, class HostBody>
inline constexpr bool only_launches<either<DeviceBody, HostBody>> = only_launches<DeviceBody>;

/// A lambda that holds a vector of unique_ptrs claims to be copyable too, and then copying it does
/// not compile. So only a copy that cannot throw is taken at its word.
template <class Body>
inline constexpr bool is_surely_copyable =
    std::is_nothrow_copy_constructible_v<Body> || is_std_function<Body>;

template <class DeviceBody, class HostBody>
inline constexpr bool is_surely_copyable<either<DeviceBody, HostBody>> =
    std::conjunction_v<std::bool_constant<is_surely_copyable<DeviceBody>>,
                       std::bool_constant<is_surely_copyable<HostBody>>>;

/// A std::function is called as const, even if what it holds is mutable.
template <class Body, class... Arguments>
inline constexpr bool is_const_call =
    std::is_invocable_v<const Body&, Arguments&...> && !is_std_function<Body>;

template <class Body, class... Views>
struct task_runner {
  template <bool Checked>
  PLACID_INLINES_BODY static void call_on_host(Body& body, Views... views) {
    if constexpr (!Checked) ((views = view_tuning::unchecked(views)), ...);
    if constexpr (is_either<Body>) {
      body.host(views...);
    } else {
      body(views...);
    }
  }

  [[gnu::noinline]] static void call_checked(Body& body, const std::byte* packed) {
    std::apply([&](const Views&... views) { call_on_host<true>(body, views...); },
               unpack_views<Views...>(packed));
  }

  static void on_host(void* stored, const std::byte* packed, index_t /*begin*/, index_t /*end*/) {
    auto& body = *static_cast<Body*>(stored);
    const auto call = [&](const Views&... views) {
      if ((view_tuning::is_checked(views) || ...)) return call_checked(body, packed);
      call_on_host<false>(body, views...);
    };
    std::apply(call, unpack_views<Views...>(packed));
  }

  static void on_device(void* stored, const std::byte* packed, stream order) {
    auto arguments = std::tuple_cat(std::tuple(order), unpack_views<Views...>(packed));
    auto& body = *static_cast<Body*>(stored);
    if constexpr (is_either<Body>) {
      std::apply(body.device, arguments);
    } else {
      std::apply(body, arguments);
    }
  }

  static constexpr task_forms forms() {
    task_forms made = storage_forms<Body>();
    if constexpr (only_launches<Body>) made.replay = replay_form::launches;
    if constexpr (is_either<Body>) {
      made.host = &on_host;
      made.portable = true;
      made.is_const = is_const_call<decltype(Body::host), Views...>;
      if constexpr (!std::is_same_v<decltype(Body::device), no_gpu_form>) {
        made.device = &on_device;
        made.is_const &= is_const_call<decltype(Body::device), stream, Views...>;
      }
    } else if constexpr (!only_launches<Body> && std::is_invocable_v<Body&, Views&...>) {
      made.host = &on_host;
      made.is_const = is_const_call<Body, Views...>;
    } else {
      static_assert(std::is_invocable_v<Body&, stream&, Views&...>,
                    "a task's body takes an optional stream, then one view for each access: "
                    "view<const T, N> for a read, and nothing for a token");
      made.device = &on_device;
      made.is_const = is_const_call<Body, stream, Views...>;
    }
    if constexpr (is_surely_copyable<Body>) made.copy = &copy_body<Body>;
    return made;
  }
};

template <class Body, class... Views>
const task_forms& forms_of_task(view_types<Views...> /*views*/) {
  static constexpr task_forms forms = task_runner<Body, Views...>::forms();
  return forms;
}

}  // namespace placid::detail
