// Options and body forms for tasks.
#pragma once

#include <placid/detail/callable.hpp>
#include <string_view>

namespace placid {

/// Labels a task in errors. The text is copied during the call.
struct task_name {
  std::string_view text;

  explicit task_name(std::string_view name) : text(name) {}
};

/// Among tasks that are ready, higher goes first; the default is 0. On a device, a positive
/// priority also selects the high-priority streams.
struct task_priority {
  int value;

  explicit task_priority(int priority) : value(priority) {}
};

/// A task with a stream body for GPUs, and a host body for the host and simulated devices.
template <class DeviceBody, class HostBody>
struct either {
  DeviceBody device;
  HostBody host;

  void require_callable(const char* what) const {
    detail::require_callable(device, what);
    detail::require_callable(host, what);
  }
};

template <class DeviceBody, class HostBody>
either(DeviceBody, HostBody) -> either<DeviceBody, HostBody>;

}  // namespace placid
