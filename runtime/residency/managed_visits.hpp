// Managed memory visits the device that uses it, and counts against that device's limit.
#pragma once

#include "residency/instance_store.hpp"

namespace placid::detail {

/// Plans the moves that bring a bound request's pages to its user. If it `is_exact`, no more pages
/// come than it needs.
void bring_managed(instance_store& store, const request& wanted, bool is_exact);
/// Takes a visit off its device's account. If it `goes_home`, the pages are moved to the host.
/// Otherwise they are left to the driver.
void end_visit(instance_store& store, evictable& visit, bool goes_home);

}  // namespace placid::detail
