// Adds recordings, loops on a flag, and phases that simply repeat.
#pragma once

#include "base/scope_exit.hpp"
#include "random/random_memory_program.hpp"

namespace placid::testing {

/// A phase is some steps, which come again whenever the generator is wound back. They are recorded
/// without the interpreter, and then interpreted without the runtime.
template <int N>
class random_replay_program : public random_memory_program<N> {
protected:
  using base = random_program<N>;
  using array = typename base::array;
  using base::below;
  using base::chance;
  using base::rt_;

public:
  random_replay_program(stage& shared, int thread)
      : random_memory_program<N>(shared, thread,
                                 shared.setup.seed % 5 < (shared.setup.is_automatic ? 3 : 1)) {}

  void run() {
    base::run([this](array& from, array& to) {
      if (!chance(this->is_large_ ? 10 : 40)) return this->try_step(from, to);
      run_phase();
      return true;
    });
  }

protected:
  /// The phase lasts as long as the result.
  [[nodiscard]] auto begin_phase() {
    for (const auto& each : this->arrays_) {
      if (!each->model.is_written(each->model.bounds())) this->fill(*each, each->model.bounds());
    }
    this->prefers_devices_ = !chance(3);
    this->is_in_phase_ = true;
    return detail::scope_exit([this] { this->prefers_devices_ = this->is_in_phase_ = false; });
  }

  void take_steps(const std::mt19937_64& start, typename base::acting how) {
    this->random_ = start;
    this->acting_ = how;
    const detail::scope_exit restore([this] { this->acting_ = base::acting::both; });
    for (index_t left = 1 + below(5); left > 0; --left) {
      array& from = *this->arrays_[below(3)];
      array& to = *this->arrays_[below(3)];
      // A step over a grid first heals what is spoiled, so it would not come again the same.
      if (!this->has_failures_ && this->try_grid_step(from, to)) continue;
      const index_t kind = below(6);
      if (kind == 0) this->fill(to);
      if (kind == 1) this->copy(from, to);
      if (kind > 1) this->compute(from, to);
    }
  }

private:
  /// Returns the rounds that it ran.
  template <class Steps>
  index_t replay(index_t rounds, bool nests, Steps steps) {
    const recording inner = rt_.record(steps);
    if (!nests) {
      inner.replay(rounds);
      return rounds;
    }
    const auto both = [&] {
      inner.replay(2);
      steps();
    };
    rt_.record(both).replay(rounds / 3);
    return rounds / 3 * 3;
  }

  void run_phase() {
    const auto ending = begin_phase();
    const index_t kind = below(this->counts_bytes_ ? 3 : 4);
    index_t rounds = 1 + below(this->is_large_ ? 3 : this->has_failures_ || chance(3) ? 8 : 150);

    const std::mt19937_64 start = this->random_;
    const auto steps = [&] { take_steps(start, base::acting::runtime); };
    if (kind == 1 || kind == 2) rounds = replay(rounds, kind == 2, steps);
    if (kind == 3) {
      const auto left = rt_.template create<word>();
      rt_.fill(left.write(), rounds);
      const auto inner = rt_.template create<word>();
      // The steps may be an inner loop, of up to two rounds.
      const index_t inner_rounds = this->has_failures_ || rounds % 2 == 0 ? 1 : rounds % 3;
      const auto round = [&] {
        if (this->has_failures_ || rounds % 2 == 0) return steps();
        rt_.fill(inner.write(), inner_rounds);
        rt_.repeat_while(inner, [&] {
          steps();
          count_down(rt_, inner);
        });
      };
      EXPECT_EQ(rt_.repeat_while(left, [&] { round(), count_down(rt_, left); }), rounds);
      rounds *= inner_rounds;
    }
    for (; rounds > 0; --rounds)
      take_steps(start, kind == 0 ? base::acting::both : base::acting::interpreter);
    this->check_total();
  }
};

}  // namespace placid::testing
