// Loops on a flag inside another, and side by side.
#include "placid_gpu_work.cuh"

namespace bench::nested {

using namespace placid;

constexpr int outer_rounds = 200;
constexpr int inner_rounds = 5;

struct count_down {
  PLACID_FUNCTION void operator()(view<int, 0> left) const { --left(); }
};

/// One thread takes several microseconds over it.
struct work_a_little {
  PLACID_FUNCTION void operator()(view<double, 0> rounds) const {
    double spent = 0;
    while (spent < 512) spent += rounds() >= 0 ? 1 : 2;
    rounds() += spent / 512;
  }
};

class two_loops {
public:
  explicit two_loops(runtime& rt) : rt_(rt) { rt.fill(done_.write(), 0.0); }

  /// `loop` stands for repeat_while.
  template <class Loop>
  void run(Loop loop) const {
    rt_.fill(outer_.write(), outer_rounds);
    loop(outer_, [&] {
      rt_.fill(inner_.write(), inner_rounds);
      loop(inner_, [&] {
        rt_.single(done_.rw(), work_a_little{});
        rt_.single(inner_.rw(), count_down{});
      });
      rt_.single(outer_.rw(), count_down{});
    });
  }
  void run_on_device() const {
    run([this](const auto& flag, auto round) { rt_.repeat_while(flag, round); });
  }
  void run_by_get() const {
    run([this](const auto& flag, auto round) {
      while (rt_.get(flag) != 0) round();
    });
  }

  /// Of an inner round.
  double time(const std::function<void()>& batch) const {
    int batches = 0;
    const double seconds = median_time(outer_rounds * inner_rounds, [&] {
      ++batches;
      batch();
    });
    require(rt_.get(done_) == batches * outer_rounds * inner_rounds, "the rounds");
    return seconds;
  }

private:
  runtime& rt_;
  logical_data<int, 0> outer_ = rt_.create<int>();
  logical_data<int, 0> inner_ = rt_.create<int>();
  logical_data<double, 0> done_ = rt_.create<double>();
};

double time_one(bool asks_host) {
  runtime rt(machine::cuda(1));
  const two_loops loops(rt);
  return loops.time([&] { asks_host ? loops.run_by_get() : loops.run_on_device(); });
}

double time_four(bool is_recorded) {
  runtime rt(machine::cuda(1));
  const std::array all{two_loops(rt), two_loops(rt), two_loops(rt), two_loops(rt)};
  const auto each = [&] {
    for (const two_loops& one : all) one.run_on_device();
  };
  const recording together = rt.record(each);
  return all.front().time([&] { is_recorded ? together.replay() : each(); });
}

}  // namespace bench::nested

void bench::add_nested_loop_cases() {
  add_case("nested_loops/placid", [] { return nested::time_one(false); });
  add_case("nested_loops/get", [] { return nested::time_one(true); });
  add_case("four_nests/placid", [] { return nested::time_four(true); });
  add_case("four_nests/in_turn", [] { return nested::time_four(false); });
}
