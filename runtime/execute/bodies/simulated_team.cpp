// Gives the threads their turns, and checks that they meet at the same barriers.
#include "execute/bodies/simulated_team.hpp"

#include <algorithm>
#include <cstring>
#include <placid/error.hpp>

namespace placid::detail {

namespace {

/// Unwinds a thread once another has failed. It is no std::exception, so that bodies let it pass.
struct team_has_failed {};

}  // namespace

/// The threads run in an order such as 4, 2, 0, 1, 3. So a missing barrier shows, whether thread 0
/// writes for the others, reads from them, or each thread reads from its neighbour.
simulated_team::simulated_team(int size, std::span<std::byte> shared)
    : shared_(shared), barriers_(size) {
  for (int rank = 0; rank < size; ++rank)
    turns_.insert(rank % 2 == 0 ? turns_.begin() : turns_.end(), rank);
}

/// As a number, shared memory then reads NaN or -1.
void simulated_team::begin_iteration() {
  std::ranges::fill(shared_, std::byte{0xFF});
  std::ranges::reverse(turns_);
}

void simulated_team::pass_barrier() {
  std::swap(given_, shown_);
  ++barriers_passed_;
  if (!failure_ && std::ranges::count(barriers_, barriers_.front()) < std::ssize(barriers_)) {
    failure_ = std::make_exception_ptr(
        usage_error("the threads of a team must all make the same calls of sync(), reduce() and "
                    "exclusive_scan(), but some made others, or returned early"));
  }
  if (barriers_.front() == ends_iteration) begin_iteration();
}

/// Notes where the running thread has stopped, and gives the next its turn.
fiber& simulated_team::next_after(std::size_t barrier) {
  if (watch_ != nullptr) watch_->end_turn();
  barriers_[running()] = barrier;
  if (std::ranges::count(barriers_, has_finished) == std::ssize(barriers_)) return caller_;
  do {
    turn_ = (turn_ + 1) % turns_.size();
    if (turn_ == 0) pass_barrier();
  } while (barriers_[running()] == has_finished);
  return begin_turn();
}

fiber& simulated_team::begin_turn() {
  if (watch_ != nullptr) watch_->begin_thread(running(), barriers_passed_);
  return threads_[running()];
}

void simulated_team::wait_at(std::size_t barrier) {
  fiber& own = threads_[running()];
  own.switch_to(next_after(barrier));
  if (failure_) throw team_has_failed{};
}

void simulated_team::run(const std::function<void(team)>& each) {
  const auto size = static_cast<int>(turns_.size());
  for (int rank = 0; rank < size; ++rank) {
    threads_.emplace_back([this, &each, rank, size]() -> fiber& {
      try {
        if (!failure_) each(team_internals::make(rank, size, this));
      } catch (...) {
        if (!failure_) failure_ = std::current_exception();
      }
      return next_after(has_finished);
    });
  }
  begin_iteration();
  caller_.switch_to(begin_turn());
  if (failure_) std::rethrow_exception(failure_);
}

const std::byte* simulated_team::meet(const void* value, std::size_t bytes, bool scans) {
  given_.resize(std::max(given_.size(), turns_.size() * bytes));
  if (bytes > 0) std::memcpy(&given_[running() * bytes], value, bytes);
  wait_at(2 * bytes + (scans ? 1 : 0));
  return shown_.data();
}

const std::byte* meet(simulated_team& threads, const void* value, std::size_t bytes, bool scans) {
  return threads.meet(value, bytes, scans);
}

void end_iteration(simulated_team& threads) {
  threads.end_iteration();
}

}  // namespace placid::detail
