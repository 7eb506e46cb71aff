// All that the layers above `places` may ask about a simulated machine.
#pragma once

#include <placid/detail/call_view.hpp>

namespace placid::detail {

/// The simulator sits under the driver's interface, so most code cannot tell it from CUDA. These
/// are the differences that remain. A real machine has none of them.
class simulation_traits {
public:
  simulation_traits() = default;
  simulation_traits(bool is_simulated, bool skips_bodies, bool replays_as_gpus)
      : is_simulated_(is_simulated),
        skips_bodies_(skips_bodies),
        plans_every_round_(is_simulated && !replays_as_gpus) {}

  /// A device's work is run by a host thread, long after it was issued. It can throw there, cannot
  /// be a CUDA kernel, and can be what a holder of the engine's lock is waiting for.
  [[nodiscard]] bool runs_devices_on_host() const { return is_simulated_; }
  /// Whether a device runs this body's host form.
  [[nodiscard]] bool runs_host_form(const task_forms& forms) const {
    return is_simulated_ && forms.portable;
  }
  [[nodiscard]] bool suits_devices(const task_forms& forms) const {
    return forms.device != nullptr || runs_host_form(forms);
  }
  /// The driver finds races from the bytes that each operation says it touches.
  [[nodiscard]] bool checks_accesses() const { return is_simulated_; }
  /// Indices are checked even if the user has not asked for that with observation::check.
  [[nodiscard]] bool checks_indices(bool is_asked_for) const {
    return is_asked_for || is_simulated_;
  }
  /// A simulated kernel can throw in any round of a recording, and only planning tells what that
  /// spoils. Stream bodies are then called in every round too.
  [[nodiscard]] bool plans_every_round() const { return plans_every_round_; }
  /// Nothing runs and no memory has values, since only a virtual clock's prediction is wanted.
  [[nodiscard]] bool skips_bodies() const { return skips_bodies_; }

private:
  bool is_simulated_ = false;
  bool skips_bodies_ = false;
  bool plans_every_round_ = false;
};

}  // namespace placid::detail
