// Gives the library access to the private members of a public stream.
#pragma once

#include <placid/stream.hpp>

#include "driver/driver.hpp"

namespace placid::detail {

struct stream_internals {
  static stream make(stream_handle handle, lane* owner) {
    stream made(handle);
    made.lane_ = owner;
    return made;
  }

  static stream borrow(stream_handle handle, const driver& owner) {
    stream made(handle);
    made.is_simulated_ = owner.info().simulated;
    return made;
  }

  /// Unlike the conversion, this works on simulated devices too.
  static stream_handle handle(const stream& order) { return order.handle_; }
  static bool is_simulated(const stream& order) { return order.is_simulated_; }
  static lane* owner(const stream& order) { return order.lane_; }
};

}  // namespace placid::detail
