// Makes each call in this process alone.
#pragma once

#include "call/recorder.hpp"
#include "caller/acquire.hpp"
#include "caller/array_lifetimes.hpp"
#include "caller/caller_streams.hpp"
#include "caller/hand_back.hpp"
#include "caller/index_reader.hpp"
#include "caller/nested_calls.hpp"
#include "caller/waits.hpp"
#include "record/stream_capture.hpp"
#include "submit/submit.hpp"

namespace placid::detail {

class local_front : public front {
public:
  explicit local_front(engine& core) : core_(core), captures_(core) {}

  [[nodiscard]] bool has_ranks() const override { return false; }
  [[nodiscard]] rank_position position() const override { return {}; }
  [[nodiscard]] std::string describe() const override { return core_.machine.describe(); }
  [[nodiscard]] exec_place_grid all_devices() const override { return devices_; }

  void submit(const call_view& call, const submit_context& context) override {
    const auto pass_on = [&] {
      call.is_indirect ? submit_indirect(core_, call, context)
                       : detail::submit(core_, call, context);
    };
    nested_ ? nested_->check(call, pass_on) : pass_on();
  }
  call_places check_for_recording(const call_view& call) override {
    session locked(core_);
    return check_call(locked, call, {.is_timeless = true});
  }
  void run_on(stream order, const std::function<void()>& tasks) override {
    const caller_stream found = find_stream(core_.machine, order);
    const call_list* outer = recorder::of(core_);
    if (outer != nullptr && outer->capture_of == found.given && found.is_capturing) return tasks();
    require_not_recording(core_, "run_on()");
    core_.require_may_wait("run_on()");
    found.is_capturing ? captures_.capture(found, tasks) : run_between(core_, found, tasks);
  }
  void release_captured(stream last) override {
    require_not_recording(core_, "release_captured()");
    core_.require_may_wait("release_captured()");
    if (wait_for_stream(core_, last, "release_captured()")) captures_.release();
  }

  std::shared_ptr<array_handle> make_array(const array_description& description) override {
    return detail::make_array(core_, description);
  }
  void resize(array_handle& array, index_t length) override {
    detail::resize(core_, array, length);
  }
  void follow_producer(array_handle& array, stream producer) override {
    detail::follow_producer(core_, array, producer);
  }
  void detach(array_handle& array, const stream* order) override {
    const scope_exit waited([this] { note_wait(); });
    detail::detach(core_, array, order);
  }

  void wait(bool hands_back) override {
    const scope_exit waited([this] { note_wait(); });
    detail::wait(core_, hands_back);
  }
  void hand_back(array_handle& array) override { detail::hand_back(core_, array); }
  guard_pointer acquire(const access_data& access, std::byte* packed_view,
                        const stream* order) override {
    const scope_exit waited([this] { note_wait(); });
    return detail::acquire(core_, access, packed_view, order);
  }
  void read_value(const access_data& scalar, std::span<std::byte> value) override {
    const scope_exit waited([this] { note_wait(); });
    detail::read_value(core_, scalar, value);
  }

  void agree(const std::string& /*call*/, std::span<std::uint64_t> /*least*/,
             const std::function<void()>& local) override {
    local();
  }

  [[nodiscard]] bool has_parts_elsewhere(const array_handle& /*array*/) const override {
    return false;
  }
  void close() noexcept override { captures_.release(); }

private:
  static exec_place_grid line_of(int devices) {
    std::vector<exec_place> places(std::max(devices, 1));
    for (int i = 0; i < devices; ++i) places[i] = exec_place::device(i);
    return exec_place_grid(std::move(places));
  }

  void note_wait() {
    if (nested_) nested_->note_wait();
  }

  engine& core_;
  /// Always the same object, so that two calls on it are quickly seen to have one grid.
  const exec_place_grid devices_ = line_of(core_.machine.device_count());
  stream_capture captures_;
  const std::unique_ptr<nested_calls> nested_ =
      core_.observed.check ? std::make_unique<nested_calls>(core_) : nullptr;
};

}  // namespace placid::detail
