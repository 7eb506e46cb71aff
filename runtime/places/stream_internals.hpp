// Gives the library access to the private members of a public stream.
#pragma once

#include <placid/stream.hpp>

#include "driver/driver.hpp"

namespace placid::detail {

class lane;

struct stream_internals {
  static stream make(stream_handle handle, lane* owner) {
    stream made(handle);
    made.owner_ = owner;
    return made;
  }

  static stream borrow(stream_handle handle, const driver& owner) {
    stream made(handle);
    if (owner.info().simulated) made.owner_ = &simulator_;
    return made;
  }

  /// Unlike the conversion, this works on simulated devices too.
  static stream_handle handle(const stream& order) { return order.handle_; }
  /// Whether borrow() made it for a simulated device.
  static bool is_simulated(const stream& order) { return order.owner_ == &simulator_; }
  static lane* owner(const stream& order) {
    return is_simulated(order) ? nullptr : static_cast<lane*>(order.owner_);
  }

private:
  static inline char simulator_ = 0;  // its address owns the borrowed streams of simulated devices
};

}  // namespace placid::detail
