// The virtual clock: plays the planned operations out on a model of the machine.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <queue>
#include <vector>

#include "clock/cost_model.hpp"
#include "clock/run_clock.hpp"

namespace placid::detail {

/// The time is that of the submitting thread. It moves when an operation is planned, and when that
/// thread would wait. To the planner an operation is unfinished until this has finished it too, so
/// a full backlog and a wait for memory take virtual time. Used only under the engine's lock.
///
/// Operations are issued to streams as the executor would issue them, and keep their order there. A
/// device runs one kernel at a time, urgent ones first.
class timeline final : public run_clock, public graph_observer {
public:
  timeline(const topology& machine, executor& runner, int threads);

  [[nodiscard]] double now() const override { return now_; }
  bool skip(double seconds) override;
  void drain_to(std::size_t most) override;
  [[nodiscard]] bool allows_unplanned_work() const override { return false; }
  [[nodiscard]] std::size_t unstated() const override { return costs_.unstated(); }

  void note(operation& op, std::span<operation* const> predecessors) override;

private:
  struct processor;

  struct node {
    operation* op = nullptr;
    processor* at = nullptr;  // null for what needs only links, or nothing
    double seconds = 0;
    std::vector<node*> successors{};
    std::vector<op_ref> predecessors{};
    std::uint32_t unresolved = 0;  // predecessors that keep it from being issued
    std::uint32_t unfinished = 0;  // and from starting, with the one before it on its stream
    node* next_on_stream = nullptr;
    node** stream = nullptr;  // the last node there; null until it is issued
  };

  struct waiting {
    ready_operation order;
    node* which;

    friend bool operator<(const waiting& a, const waiting& b) { return a.order < b.order; }
  };

  /// A device, or the host's threads.
  struct processor {
    int idle = 1;
    std::priority_queue<waiting> ready{};
  };

  struct device {
    processor kernels;
    std::array<node*, device_lanes::lane_count> streams{};
    std::array<std::size_t, device_lanes::groups.size()> turns{};
    /// When each is next free: the link to the host, then those to peers.
    std::array<double, 2> inward{};
    std::array<double, 2> outward{};
  };

  struct ending {
    double time;
    serial_number serial;
    node* which;

    friend bool operator<(const ending& a, const ending& b) {
      return a.time != b.time ? a.time > b.time : a.serial > b.serial;
    }
  };

  static bool needs_results(const operation& op);
  processor* processor_of(const operation& op);
  node** choose_stream(const node& next);
  void issue(node& first);
  void start(node& ready);
  double reserve_links(const node& copy);
  void dispatch(processor& at);
  void finish_next();
  track track_of(const node& done);

  cost_model costs_;
  cost_sampler& timings_;
  std::vector<device> devices_;
  processor host_;
  std::deque<node> nodes_;
  std::vector<std::uint32_t> unused_;
  std::vector<node*> issuable_;
  std::priority_queue<ending> endings_;
  std::vector<double> threads_free_;  // for an observer: when each of the host's threads is
  double now_ = 0;
};

}  // namespace placid::detail
