// The one file that reads NVTX's headers.
#include "execute/timing/profiler_range.hpp"

#ifdef WITH_NVTX
#include <nvtx3/nvToolsExt.h>

#include "execute/failure_log.hpp"

namespace placid::detail {

namespace {

/// Null without a profiler.
nvtxDomainHandle_t placid_domain() {
  static auto* const made = nvtxDomainCreateA("Placid");
  return made;
}

}  // namespace

bool profiler_range::is_built_in() {
  return true;
}

bool profiler_range::has_listener() {
  return placid_domain() != nullptr;
}

profiler_range::profiler_range(const operation& op) : is_open_(has_listener()) {
  if (!is_open_) return;
  std::string text = op.name.empty() ? describe(op) : op.name;
  if (op.name.empty() && text.ends_with(',')) text.pop_back();
  nvtxEventAttributes_t range{};
  range.version = NVTX_VERSION;
  range.size = NVTX_EVENT_ATTRIB_STRUCT_SIZE;
  range.messageType = NVTX_MESSAGE_TYPE_ASCII;
  range.message.ascii = text.c_str();
  nvtxDomainRangePushEx(placid_domain(), &range);
}

profiler_range::~profiler_range() {
  if (is_open_) nvtxDomainRangePop(placid_domain());
}

}  // namespace placid::detail

#else

namespace placid::detail {

bool profiler_range::is_built_in() {
  return false;
}

bool profiler_range::has_listener() {
  return false;
}

profiler_range::profiler_range(const operation& /*op*/) {}
profiler_range::~profiler_range() = default;

}  // namespace placid::detail

#endif
