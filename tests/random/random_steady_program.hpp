// Adds phases that are submitted as fast as a real program's, so that they run from the cache.
#pragma once

#include "random/random_replay_program.hpp"

namespace placid::testing {

/// A *burst* is some rounds of one phase, whose captures may change. The interpreter follows only
/// after the burst. Between bursts come other steps, which leave the cells in other ways.
template <int N>
class random_steady_program : public random_replay_program<N> {
  using base = random_program<N>;
  using array = typename base::array;
  using acting = typename base::acting;
  using base::below;
  using base::chance;
  using base::rt_;

public:
  using random_replay_program<N>::random_replay_program;

  void run() {
    base::run([this](array& from, array& to) {
      if (!chance(this->is_large_ ? 12 : 50)) return this->try_step(from, to);
      run_bursts();
      return true;
    });
  }

private:
  void run_burst(const std::mt19937_64& phase, std::mt19937_64& choices) {
    const word rounds = 3 + choices() % (this->is_large_ ? 2 : 12);
    const word change = choices() % 2;
    const word rounds_in_step = 1 + choices() % 4;
    // If a budget refuses a call, it does so here.
    this->take_steps(phase, acting::both);
    for (const acting who : {acting::runtime, acting::interpreter}) {
      for (word round = 0; round < rounds * rounds_in_step; ++round) {
        this->added_to_captures_ = change * round;
        if (who == acting::runtime && round % rounds_in_step == 0) (void)rt_.stats();
        this->take_steps(phase, who);
      }
    }
  }

  void run_bursts() {
    const auto ending = this->begin_phase();
    this->has_temporaries_ = chance(2);
    const detail::scope_exit restore([this] { this->has_temporaries_ = false; });
    std::mt19937_64 choices(this->random_());
    const std::mt19937_64 phase = this->random_;
    for (int burst = 0; burst < 3; ++burst) {
      run_burst(phase, choices);
      if (choices() % 2 == 0) this->take_steps(std::mt19937_64(choices()), acting::both);
    }
    this->check_total();
  }
};

}  // namespace placid::testing
