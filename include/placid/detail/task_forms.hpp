// The forms of host tasks, stream tasks and `either`.
#pragma once

#include <new>
#include <placid/detail/arguments.hpp>
#include <placid/detail/task_call.hpp>
#include <placid/kernel_task.hpp>
#include <placid/task.hpp>
#include <tuple>
#include <type_traits>
#include <utility>

namespace placid::detail {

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
          .is_trivial = std::is_trivially_copyable_v<Body>,
          .checks_indices = checks_indices};
}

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

template <class Body, class... Views>
struct task_runner {
  static void on_host(void* stored, const std::byte* packed, index_t /*begin*/, index_t /*end*/) {
    auto views = unpack_views<Views...>(packed);
    auto& body = *static_cast<Body*>(stored);
    if constexpr (is_either<Body>) {
      std::apply(body.host, views);
    } else {
      std::apply(body, views);
    }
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
      made.device = &on_device;
      made.portable = true;
      made.is_const = std::is_invocable_v<const decltype(Body::host)&, Views&...> &&
                      std::is_invocable_v<const decltype(Body::device)&, stream&, Views&...>;
    } else if constexpr (!only_launches<Body> && std::is_invocable_v<Body&, Views&...>) {
      made.host = &on_host;
      made.is_const = std::is_invocable_v<const Body&, Views&...>;
    } else {
      static_assert(std::is_invocable_v<Body&, stream&, Views&...>,
                    "a task's body takes an optional stream, then one view for each access: "
                    "view<const T, N> for a read, and nothing for a token");
      made.device = &on_device;
      made.is_const = std::is_invocable_v<const Body&, stream&, Views&...>;
    }
    return made;
  }
};

template <class Body, class... Views>
const task_forms& forms_of_task(view_types<Views...> /*views*/) {
  static constexpr task_forms forms = task_runner<Body, Views...>::forms();
  return forms;
}

}  // namespace placid::detail
