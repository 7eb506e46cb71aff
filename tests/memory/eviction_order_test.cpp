// The shortcuts that keep the choice of victims quick change no choice.
#include <gtest/gtest.h>

#include <deque>
#include <random>

#include "residency/eviction_index.hpp"

namespace placid::testing {
namespace {

/// The records of one account, in which each array has at most one copy.
class victim_records {
public:
  static constexpr std::size_t count = 48;

  victim_records(detail::place_id place, bool searches_afresh)
      : place_(place), searches_afresh_(searches_afresh) {
    for (std::size_t i = 0; i < count; ++i) {
      arrays_.emplace_back(shape_, detail::label({}));
      copies_.push_back({place, detail::memory_kind::device, shape_.dense(shape_.bounds)});
    }
    index_.press(place.index());
  }

  void begin_attempt() { index_.begin(); }
  [[nodiscard]] bool has(std::size_t array) const { return copies_[array].whole != nullptr; }
  void add(std::size_t array) {
    index_.add(arrays_[array], copies_[array], place_.index(), detail::evictable::form::block,
               {0, 8}, shape_.bounds);
  }
  void use(std::size_t array, bool writes) { index_.touch(copies_[array], shape_.bounds, writes); }

  /// Returns the array whose copy went, or `count` if all must stay.
  std::size_t evict(std::uint64_t lead) {
    // A search with another lead makes the next one start from the top.
    if (searches_afresh_) index_.choose(place_.index(), lead + 1);
    detail::evictable* victim = index_.choose(place_.index(), lead);
    if (victim == nullptr) return count;
    std::size_t array = 0;
    while (&arrays_[array] != victim->array) ++array;
    detail::eviction_index::remember(*victim);
    index_.remove(*victim);
    return array;
  }

private:
  const detail::array_shape shape_{{}, {0, 1, 2, 3}, 0, 8};
  const detail::place_id place_;
  const bool searches_afresh_;
  std::deque<detail::array_state> arrays_;
  std::deque<detail::instance> copies_;
  detail::eviction_index index_;
};

// A copy that is added at the host may be the very next victim. One at a device may not.
TEST(eviction_order, gives_a_task_with_many_victims_those_that_fresh_searches_would) {
  for (const detail::place_id place : {detail::place_id::host(), detail::place_id::device(0)}) {
    std::mt19937 random(static_cast<unsigned>(place.index()));
    victim_records resumed(place, false);
    victim_records fresh(place, true);
    std::size_t victims = 0;
    for (int attempt = 0; attempt < 1000; ++attempt) {
      resumed.begin_attempt();
      fresh.begin_attempt();
      const std::uint64_t lead = random() % 3;
      for (auto actions = random() % 60; actions > 0; --actions) {
        const std::size_t array = random() % victim_records::count;
        const auto action = random() % 4;
        if (action == 0) {
          const std::size_t expected = fresh.evict(lead);
          ASSERT_EQ(resumed.evict(lead), expected) << place.name() << ", attempt " << attempt;
          victims += expected < victim_records::count ? 1 : 0;
          continue;
        }
        for (victim_records* each : {&resumed, &fresh})
          each->has(array) ? each->use(array, action == 1) : each->add(array);
      }
    }
    EXPECT_GT(victims, 5000U);
  }
}

TEST(eviction_order, finds_the_next_use_of_a_box_that_a_search_of_every_use_would) {
  struct pending_use {
    std::uint64_t position;
    detail::place_id place;
    detail::region cells;
  };
  std::mt19937 random(7);
  const auto below = [&](index_t end) { return static_cast<index_t>(random()) % end; };
  const detail::region bounds{{-500, -500, 0, 0}, {500, 500, 1, 1}};
  const auto any_box = [&] {
    detail::region made = bounds;
    for (const int d : {0, 1}) {
      made.lo[d] = below(1100) - 600;  // a periodic region passes the array's edge
      made.hi[d] = made.lo[d] + 1 + below(index_t{1} << below(9));
    }
    return made;
  };
  const auto any_place = [&] { return detail::place_id::device(static_cast<int>(below(2))); };

  detail::upcoming_uses indexed(bounds);
  std::deque<pending_use> all;
  std::uint64_t horizon = 1;
  int far_answers = 0;
  for (int round = 0; round < 200; ++round) {
    for (index_t added = below(400); added > 0; --added) {
      horizon += below(4) == 0 ? 1 : 0;
      const pending_use& made = all.emplace_back(pending_use{horizon, any_place(), any_box()});
      indexed.add(made.position, made.place, made.cells);
    }
    for (int search = 0; search < 50 && !all.empty(); ++search) {
      const pending_use wanted{all.front().position + below(3), any_place(), any_box()};
      const auto found = std::ranges::find_if(all, [&](const pending_use& each) {
        return each.position >= wanted.position && each.place == wanted.place &&
               overlap(each.cells, wanted.cells);
      });
      ASSERT_EQ(indexed.first_of(wanted.place, wanted.cells, wanted.position),
                found != all.end() ? found->position : 0);
      far_answers += found != all.end() && found - all.begin() > 100 ? 1 : 0;
    }
    for (index_t removed = below(500); removed > 0 && !all.empty(); --removed) {
      all.pop_front();
      indexed.remove_first();
    }
  }
  EXPECT_GT(far_answers, 100);
}

}  // namespace
}  // namespace placid::testing
