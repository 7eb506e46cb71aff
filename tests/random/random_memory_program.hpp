// Adds tight budgets, refused allocations, and the calls that move and resize data.
#pragma once

#include <memory>

#include "places/raw_memory.hpp"
#include "random/random_grid_program.hpp"

namespace placid::testing {

/// Device 0's memory, refused now and then. This injects faults on a real GPU too.
class unreliable_memory : public data_place_extension {
public:
  unreliable_memory(detail::topology devices, std::shared_ptr<refusals> plan)
      : devices_(std::move(devices)), plan_(std::move(plan)) {}

  [[nodiscard]] std::string to_string() const override { return "unreliable"; }
  [[nodiscard]] int get_device_ordinal() const override { return 0; }
  void* allocate(std::size_t bytes, stream order) const override {
    return plan_->is_due() ? nullptr
                           : allocate_raw(devices_, detail::place_id::device(0), bytes, order);
  }
  void deallocate(void* pointer, std::size_t /*bytes*/, stream order) const override {
    deallocate_raw(devices_, detail::place_id::device(0), pointer, order);
  }

private:
  detail::topology devices_;
  std::shared_ptr<refusals> plan_;
};

template <int N>
class random_memory_program : public random_grid_program<N> {
protected:
  using base = random_program<N>;
  using array = typename base::array;
  using base::below;
  using base::chance;
  using base::rt_;

public:
  random_memory_program(stage& shared, int thread, bool is_tight = true)
      : random_grid_program<N>(shared, thread), thread_(thread) {
    if (!is_tight) return;
    this->counts_bytes_ = false;
    shared.has_budgets = true;
    if (rt_.device_count() == 0) return;
    for (int i = 0; i < rt_.device_count(); ++i) set_budget(data_place::device(i));
    if (chance(2)) {
      this->extension_ = data_place::from_extension(
          std::make_shared<unreliable_memory>(shared.devices, shared.refused));
    }
    // No number is drawn, so that a seed gives the same program on a GPU and in simulation.
    shared.refuses_pages = shared.setup.seed / 2 % 2 == 1;
  }

  void run() {
    base::run([this](array& from, array& to) { return try_step(from, to); });
  }

protected:
  bool try_step(array& from, array& to) {
    if (!this->stage_.has_budgets || !chance(4)) return this->try_grid_step(from, to);
    step(to);
    return true;
  }

private:
  /// From half an array to under three.
  void set_budget(const data_place& place) {
    const index_t one = this->is_large_ ? 5'800'000 : 1500;
    const auto bytes = static_cast<std::size_t>(one / 2 + below(one * 9 / 4));
    rt_.set_budget(place, bytes);
    budgets_[place] = bytes;
    check_budgets();
  }

  void check_budgets() {
    if (!this->stage_.has_one_program() || this->stage_.has_broken) return;
    const statistics now = rt_.stats();
    for (const auto& [place, bytes] : budgets_)
      EXPECT_LE(place.is_host() ? now.bytes_pinned() : now.bytes_in_use(place), bytes)
          << place.to_string();
  }

  void step(array& chosen) {
    const data_place place = this->random_memory(this->random_or_automatic());
    const box<N> all = chosen.model.bounds();
    const index_t kind = below(20);
    if (kind < 4) {
      const box<N> cells = this->random_box(chosen);
      this->expect_outcome(chosen.model.is_written(cells), false,
                           [&] { rt_.prefetch(chosen.data.read(cells).at(place)); });
    } else if (kind < 8) {
      rt_.migrate(chosen.data, place);
    } else if (kind < 9 && chosen.own.empty()) {
      rt_.discard(chosen.data);
      chosen.model = model_array<N>(all);
    } else if (kind < 14 && chosen.own.empty()) {
      const index_t most = 2 * this->usual_extent();
      const index_t length = 1 + below(most);
      chosen.data.resize(length);
      chosen.model.resize(chosen.slowest, length);
    } else if (kind < 16 && !place.is_composite() && !place.is_device_auto()) {
      // It could stop another thread's replay in mid-round, which the interpreter cannot follow.
      if (this->stage_.has_one_program()) set_budget(place);
    } else if (kind < 17) {
      rt_.trim();
    } else if (kind < 18) {
      check_budgets();
    } else {
      this->wait();
      // Other threads have not waited, and none of their tasks may meet two series.
      const index_t first = below(4) + (this->stage_.has_one_program() ? 0 : 32);
      if (thread_ == 0) this->stage_.refused->begin_series(first, 1 + below(3));
    }
  }

  int thread_;
  std::unordered_map<data_place, std::size_t> budgets_;
};

}  // namespace placid::testing
