// A stream of the caller's own, for code that must also run on simulated devices.
#pragma once

#include <memory>
#include <placid/machine.hpp>
#include <placid/places.hpp>

namespace placid {

/// A non-blocking stream, by default on the machine that PLACID_MACHINE names. Where that has no
/// device, it is no stream, and every call that is given it has finished when it returns.
class owned_stream {
public:
  explicit owned_stream(int device = 0);
  explicit owned_stream(const machine& where, int device = 0);
  owned_stream(owned_stream&& other) noexcept;
  owned_stream& operator=(owned_stream&& other) noexcept;
  /// Work that is on it goes on.
  ~owned_stream();

  [[nodiscard]] stream get() const;
  operator stream() const { return get(); }
  /// Waits for its work. Throws device_error.
  void synchronize() const;

private:
  struct state;

  std::shared_ptr<state> state_;  // never shared, but quicker to compile than a unique_ptr
};

}  // namespace placid
