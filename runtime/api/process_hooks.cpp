// The list of engines, and the handlers that fork() and exit() call.
#include "api/process_hooks.hpp"

#include <dlfcn.h>
#include <pthread.h>

#include <cstdio>
#include <cstdlib>
#include <unordered_set>

#include "api/engine_lifetime.hpp"
#include "caller/waits.hpp"

namespace placid::detail {

namespace {

struct process_state {
  std::mutex lock;
  std::unordered_set<engine*> engines;
  std::atomic<bool> must_fail{false};
  int exit_status = 0;

  static process_state& instance() {
    static auto* const kept = new process_state;  // never destroyed: static objects may still call
    return *kept;
  }
};

std::vector<std::shared_ptr<engine>> own_engines() {
  process_state& process = process_state::instance();
  std::vector<std::shared_ptr<engine>> found;
  const std::scoped_lock held(process.lock);
  for (engine* each : process.engines) {
    if (auto alive = each->weak_from_this().lock()) found.push_back(std::move(alive));
  }
  return found;
}

void inherit_engines() {
  process_state& process = process_state::instance();
  for (engine* each : std::exchange(process.engines, {})) each->inherit();
  process.must_fail = false;
  process.lock.unlock();
}

/// It runs early in the exit, while the driver and the threads can still do work. A program that
/// is failing anyway is not held up.
void finish_engines(int status, void* /*argument*/) {
  process_state::instance().exit_status = status;
  if (status != 0) return;
  for (const std::shared_ptr<engine>& each : own_engines()) {
    if (each->is_locked_by_this_thread() || !each->may_wait()) continue;
    session locked(*each);
    if (!locked->is_closing) wait_for_everything(locked);
  }
}

/// It is destroyed after the program's own static objects, which may still wait or end a runtime.
struct last_check : immovable {
  ~last_check() {
    for (const std::shared_ptr<engine>& each : own_engines())
      for_each_unreported(*each, &fail_process_for);
    const process_state& process = process_state::instance();
    // The C library goes on with the remaining handlers, and so flushes the program's files.
    if (process.must_fail && process.exit_status == 0) std::exit(EXIT_FAILURE);
  }
};

[[gnu::init_priority(101)]] const last_check at_exit;

void install_handlers() {
  // Unlike a static object, this exit handler would outlive a library that is unloaded.
  if (Dl_info self{}; dladdr(&at_exit, &self) != 0)
    (void)dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
  on_exit(&finish_engines, nullptr);
  pthread_atfork([] { process_state::instance().lock.lock(); },
                 [] { process_state::instance().lock.unlock(); }, &inherit_engines);
}

}  // namespace

void list_engine(engine& made) {
  static std::once_flag installed;
  std::call_once(installed, &install_handlers);
  process_state& process = process_state::instance();
  const std::scoped_lock held(process.lock);
  process.engines.insert(&made);
}

void unlist_engine(engine& gone) {
  process_state& process = process_state::instance();
  const std::scoped_lock held(process.lock);
  process.engines.erase(&gone);
}

void print_unreported(const std::exception& failure) {
  (void)std::fprintf(stderr, "Placid: no call reported that %s\n", failure.what());
}

void fail_exit_status() {
  process_state::instance().must_fail = true;
}

void fail_process_for(const std::exception& failure) {
  print_unreported(failure);
  fail_exit_status();
}

}  // namespace placid::detail
