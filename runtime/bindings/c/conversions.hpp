// From the C interface's handles and structures to the library's values, and from errors to codes.
#pragma once

#include <memory>
#include <string>

#include "bindings/c/handles.hpp"
#include "bindings/untyped.hpp"

namespace placid::detail::c {

struct runtime_entry {
  static constexpr const char* noun = "runtime";
  static constexpr std::uint64_t tag = 0xA1;
  untyped_runtime rt;
};

struct array_entry {
  static constexpr const char* noun = "array";
  static constexpr std::uint64_t tag = 0xA2;

  array_entry(std::shared_ptr<array_handle> made, std::size_t bytes, int dimensions,
              bool is_read_only)
      : handle(std::move(made), array_reference::role::owner),
        element_bytes(bytes),
        rank(dimensions),
        is_const(is_read_only) {}

  [[nodiscard]] const std::shared_ptr<array_handle>& array() const { return handle.get(); }
  [[nodiscard]] std::string name() const { return name_of(array().get()); }

  array_reference handle;
  std::size_t element_bytes;  // none for a token
  int rank;
  bool is_const;
  int kind = PLACID_UNKNOWN_KIND;
};

struct grid_entry {
  static constexpr const char* noun = "grid";
  static constexpr std::uint64_t tag = 0xA3;
  exec_place_grid grid;
  partitioner split;
};

inline untyped_runtime& runtime_of(placid_runtime handle) {
  return handle_table<placid_runtime, runtime_entry>::instance()[handle].rt;
}
inline auto& arrays() {
  return handle_table<placid_array, array_entry>::instance();
}
inline auto& grids() {
  return handle_table<placid_grid, grid_entry>::instance();
}

// All of these throw usage_error.

[[noreturn]] void refuse_null(const char* what);

template <class T>
T& given(T* pointer, const char* what) {
  if (pointer == nullptr) refuse_null(what);
  return *pointer;
}

region region_of(const placid_box& box);
data_place data_place_of(placid_place place, placid_grid grid = nullptr);
exec_place exec_place_of(placid_place place);
/// `array` is its entry, or null for scratch.
access_data access_of(const placid_access& access, const array_entry* array);
/// For calls that take no scratch and no token.
const array_entry& data_of(placid_array array, const char* call);

/// Such as "a real of 4 bytes".
std::string describe_element(int kind, std::size_t bytes);
/// Whether elements of these two kinds may be of one type.
inline bool are_alike(int one, int other) {
  return one == other || one == PLACID_UNKNOWN_KIND || other == PLACID_UNKNOWN_KIND;
}

std::string& last_error();

/// What a callback returned, on its way out through the library.
struct callback_failure : std::runtime_error {
  explicit callback_failure(placid_status returned);

  placid_status status;
};

template <class Callback, class Argument>
void call_back(Callback callback, Argument argument) {
  last_error().clear();
  if (const placid_status status = callback(argument); status != PLACID_OK)
    throw callback_failure(status);
}

placid_status report_current_exception() noexcept;

template <class Action>
placid_status guarded(Action action) noexcept {
  try {
    action();
    return PLACID_OK;
  } catch (...) {
    return report_current_exception();
  }
}

/// Sets *made to what make() returns, or to null.
template <class Handle, class Make>
placid_status making(Handle* made, Make make) noexcept {
  return guarded([&] {
    given(made, "the place for the new handle") = nullptr;
    *made = handle_table<Handle, decltype(make())>::instance().add(make());
  });
}

template <class Entry, class Handle>
placid_status destroying(Handle handle) noexcept {
  return guarded([&] {
    if (handle != nullptr) handle_table<Handle, Entry>::instance().take(handle);
  });
}

}  // namespace placid::detail::c
