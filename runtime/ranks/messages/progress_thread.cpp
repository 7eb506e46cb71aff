// Polls MPI while messages are in flight. It yields between polls, since a rank often has one core.
#include "ranks/messages/progress_thread.hpp"

#include <placid/error.hpp>

#include "base/text.hpp"

namespace placid::detail::across {

namespace {

using std::chrono::milliseconds;

constexpr milliseconds eager_for(10);
constexpr milliseconds inquires_every(50);

}  // namespace

progress_thread::progress_thread(own_communicator over, call_hash_log& calls,
                                 const topology& machine, bool direct)
    : gpu_driver_(direct ? machine.gpu_driver() : nullptr),
      gpu_(gpu_driver_ != nullptr ? machine.location_of(place_id::device(0)) : 0) {
  if (direct) {
    over.collectively([this] {
      // Never released: MPI keeps streams in this context until it is finalized.
      if (gpu_driver_ != nullptr)
        gpu_driver_->check(gpu_driver_->retain_context(gpu_), "open the GPU");
    });
  }
  protocol_.emplace(std::move(over), calls, !direct, [this](const remote_error& cause) {
    broken_ = cause;
    is_broken_ = true;
  });
  thread_ = std::thread([this] {
    try {
      run();
    } catch (const std::exception& problem) {
      // A message may be half sent or half taken, so the protocol cannot go on.
      end_all_ranks(concat("a message could not be handled: ", problem.what()).c_str());
    }
  });
}

void progress_thread::post(std::function<void(protocol&)> step) {
  const std::scoped_lock held(lock_);
  steps_.push_back(std::move(step));
  posted_.notify_one();
}

void progress_thread::throw_if_broken() {
  if (!is_broken_) return;
  was_break_thrown_ = true;
  broken_.raise();
}

/// Runs the posted steps, and returns whether there were any.
bool progress_thread::take_steps() {
  std::unique_lock held(lock_);
  posted_.wait(held, [this] { return !steps_.empty() || !protocol_->is_idle() || is_closing_; });
  const auto taken = std::exchange(steps_, {});
  held.unlock();
  for (const auto& step : taken) step(*protocol_);
  return !taken.empty();
}

void progress_thread::rest(clock::duration quiet) {
  if (quiet < eager_for) return std::this_thread::yield();
  std::unique_lock held(lock_);
  posted_.wait_for(held, std::min<clock::duration>(quiet / 32, milliseconds(1)),
                   [this] { return !steps_.empty(); });
}

void progress_thread::run() {
  std::optional<context_scope> current;
  if (gpu_driver_ != nullptr) current.emplace(*gpu_driver_, gpu_);
  clock::time_point last_move = clock::now();
  clock::time_point last_inquiry = last_move;
  while (true) {
    bool moved = take_steps();
    if (protocol_->is_closed()) {
      const std::scoped_lock held(lock_);
      if (is_closing_ && steps_.empty()) return;
      continue;
    }
    moved |= protocol_->poll();
    const clock::time_point now = clock::now();
    if (moved) last_move = now;
    if (now - std::max(last_move, last_inquiry) > inquires_every) {
      protocol_->inquire();
      last_inquiry = now;
    }
    if (!moved) rest(now - last_move);
  }
}

bool progress_thread::close(bool own) {
  if (!thread_.joinable()) return own;
  post([this](protocol& link) {
    link.begin_closing();
    const std::scoped_lock held(lock_);
    is_closing_ = true;
  });
  thread_.join();
  const bool any = protocol_->on_any_rank(own);
  protocol_.reset();
  return any;
}

}  // namespace placid::detail::across
