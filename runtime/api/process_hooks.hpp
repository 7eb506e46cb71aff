// What fork() and exit() do to the engines that exist.
#pragma once

#include <exception>

namespace placid::detail {

class engine;

/// In a forked child, every listed engine refuses calls and is never destroyed. At exit, one that
/// is still open finishes its tasks, and a failure that nobody has heard of fails the process.
void list_engine(engine& made);
void unlist_engine(engine& gone);

/// Prints a failure that no call has reported.
void print_unreported(const std::exception& failure);
/// The process will not exit with status 0.
void fail_exit_status();
/// Prints a failure that has no caller left to hear of it, and fails the exit status.
void fail_process_for(const std::exception& failure);

}  // namespace placid::detail
