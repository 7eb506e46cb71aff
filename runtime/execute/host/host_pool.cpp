// The ready queue and the threads that serve it.
#include "execute/host/host_pool.hpp"

#include <algorithm>

namespace placid::detail {

namespace {

constexpr std::chrono::milliseconds stall_time(1);
constexpr std::chrono::microseconds nap_time(20);
constexpr std::uint64_t least_batch = 8;

/// Shows ThreadSanitizer that a worker starts after it was called for: see arena.
std::atomic<unsigned> workers_called{0};

template <class Function>
void call(void* function) {
  (*static_cast<Function*>(function))();
}

}  // namespace

void host_pool::shared_loop::run_parts() {
  try {
    for (std::size_t i = next++; i < count; i = next++) part(i);
  } catch (...) {
    next = count;
    if (!failed.exchange(true)) problem = std::current_exception();
  }
}

void host_pool::publish_queue() {
  queued_.store(ready_.size() + loops_.size(), std::memory_order_relaxed);
  // An empty queue leaves the last value, which errs towards queueing and saves a store.
  if (!ready_.empty() && ready_.top().priority != top_priority_.load(std::memory_order_relaxed)) {
    top_priority_.store(ready_.top().priority, std::memory_order_relaxed);
  }
}

bool host_pool::stand_in_is_wanted() const {
  return !last_slot_taken_ && queued() > static_cast<std::size_t>(idle_workers_) &&
         (lent_cores_ > 0 || (threads() == 1 && !stand_in_naps_));
}

void host_pool::wake_and_unlock(held_lock& held) {
  const int unserved = static_cast<int>(std::min<std::size_t>(queued(), threads())) - idle_workers_;
  const int wanted = std::max(std::min(unserved, threads() - 1 - workers_), 0);
  workers_ += wanted;
  idle_workers_ += wanted;
  const bool rouse =
      queued() > 0 && (std::exchange(stand_in_asleep_, false) || stand_in_is_wanted());
  if (rouse && !stand_in_.joinable()) stand_in_ = std::thread([this] { stand_in(); });
  held.unlock();
  for (int i = 0; i < wanted; ++i) {
    workers_called.fetch_add(1, std::memory_order_release);
    arena_.enqueue([](void* pool) { static_cast<host_pool*>(pool)->work(); }, this);
  }
  if (rouse) wake_stand_in_.notify_one();
}

void host_pool::push(operation& ready) {
  held_lock held(lock_);
  ready_.emplace(ready);
  publish_queue();
  wake_and_unlock(held);
}

std::uint64_t host_pool::run_chain(operation* next, const std::function<bool()>* done) {
  std::uint64_t length = 0;
  do {
    next = run_(*next);
    ++length;
  } while (next != nullptr && (done == nullptr || !(*done)()));
  if (next != nullptr) push(*next);
  return length;
}

void host_pool::run_one(held_lock& held, const std::function<bool()>* done) {
  ++taken_;
  if (!loops_.empty()) {
    shared_loop& loop = *loops_.back();
    loops_.pop_back();
    ++loop.helpers;
    publish_queue();
    held.unlock();
    loop.run_parts();
    --loop.helpers;
    held.lock();
  } else {
    operation* next = ready_.top().op;
    ready_.pop();
    publish_queue();
    held.unlock();
    const std::uint64_t length = run_chain(next, done);
    held.lock();
    batch_ += length;
  }
}

/// One idle worker watches the queue, and the others wait to take its place. If all watched, each
/// push would bring them all to the lock, in the way of the next push.
bool host_pool::await_work(held_lock& held) {
  held.unlock();
  backoff pace(backoff::duration(100));
  std::unique_lock watching(lookout_, std::defer_lock);
  while ((lookout_.looks_taken() || !watching.try_lock()) && !pace.tired()) pace.pause();
  while (queued() == 0 && !stopping_ && !pace.tired()) pace.pause();
  held.lock();
  return !stopping_ && !pace.tired();
}

void host_pool::work() {
  (void)workers_called.load(std::memory_order_acquire);
  held_lock held(lock_);
  for (bool gave_up = false; !gave_up || queued() > 0;) {
    --idle_workers_;
    while (queued() > 0) run_one(held, nullptr);
    ++idle_workers_;
    gave_up = !await_work(held);
  }
  --idle_workers_;
  --workers_;
}

void host_pool::run_in_last_slot(held_lock& held, const std::function<bool()>& done,
                                 operation* first) {
  last_slot_taken_ = true;
  held.unlock();
  auto serve = [&] {
    if (first != nullptr) run_chain(first, &done);
    held_lock inside(lock_);
    for (bool ran = first != nullptr; queued() > 0 && !(ran && done()); ran = true) {
      run_one(inside, &done);
    }
  };
  arena_.join(&call<decltype(serve)>, &serve);
  held.lock();
  last_slot_taken_ = false;
}

bool host_pool::help(const std::function<bool()>& done, operation* first) {
  if (first == nullptr && queued() == 0) return false;
  held_lock held(lock_);
  if (last_slot_taken_) {
    held.unlock();
    if (first != nullptr) push(*first);
    return false;
  }
  run_in_last_slot(held, done, first);
  wake_and_unlock(held);
  return true;
}

/// As the only thread, the stand-in outruns a submitter of short tasks, which would then wake it
/// for every few. So after a batch it lets the next one gather, unless a caller lends its core. It
/// does not poll: on a busy core, each yield would cost a whole time slice.
void host_pool::nap(held_lock& held) {
  stand_in_naps_ = true;
  wake_stand_in_.wait_for(held, nap_time);
  stand_in_naps_ = false;
}

void host_pool::stand_in() {
  held_lock held(lock_);
  bool stalled = false;
  for (std::uint64_t seen = 0; !stopping_;) {
    if (stand_in_is_wanted() || (stalled && queued() > 0 && !last_slot_taken_)) {
      seen = taken_;
      run_in_last_slot(held, [] { return true; });
      stalled = stalled && taken_ <= seen + 1;  // nobody else took work meanwhile
    } else if (threads() == 1 && std::exchange(batch_, 0) >= least_batch) {
      nap(held);
    } else if (queued() == 0 && taken_ == seen) {
      stand_in_asleep_ = true;
      stalled = false;
      wake_stand_in_.wait(held, [this] { return !stand_in_asleep_ || stopping_; });
    } else {
      seen = taken_;
      stalled =
          wake_stand_in_.wait_for(held, stall_time) == std::cv_status::timeout && taken_ == seen;
    }
  }
}

void host_pool::for_each(std::size_t count, const std::function<void(std::size_t)>& part) {
  if (count == 1) return part(0);
  shared_loop loop{count, part};
  held_lock held(lock_);
  loops_.insert(loops_.end(), std::min<std::size_t>(count, threads()) - 1, &loop);
  publish_queue();
  wake_and_unlock(held);

  loop.run_parts();

  held.lock();
  std::erase(loops_, &loop);
  publish_queue();
  held.unlock();
  for (backoff pace; loop.helpers > 0;) pace.pause();
  if (loop.problem) std::rethrow_exception(loop.problem);
}

host_pool::lent_core::lent_core(host_pool& pool) : pool_(pool) {
  held_lock held(pool.lock_);
  ++pool.lent_cores_;
  pool.wake_and_unlock(held);
}

host_pool::lent_core::~lent_core() {
  const held_lock held(pool_.lock_);
  --pool_.lent_cores_;
}

void host_pool::stop() {
  held_lock held(lock_);
  stopping_ = true;
  held.unlock();
  wake_stand_in_.notify_one();
  if (stand_in_.joinable()) stand_in_.join();
  // A worker may be counted and not yet enqueued.
  for (held.lock(); workers_ > 0; held.lock()) {
    held.unlock();
    arena_.drain();
  }
  held.unlock();
  arena_.drain();
}

}  // namespace placid::detail
