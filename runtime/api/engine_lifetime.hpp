// The start and the end of the engine behind a runtime.
#pragma once

#include <functional>

#include "engine/session.hpp"

namespace placid::detail {

std::shared_ptr<engine> make_engine(topology machine, const runtime_options& options);
/// Finishes its work, and stops its threads. The failures that no call has reported go to
/// `unreported`, or else to the options' handler.
void close(engine& core, std::vector<std::exception_ptr>* unreported = nullptr) noexcept;
/// Visits the failures that no call has reported. They then count as reported.
void for_each_unreported(engine& core, const std::function<void(const error&)>& visit);

/// statistics.cpp: the counters as they stand.
statistics statistics_of(const session& locked);

}  // namespace placid::detail
