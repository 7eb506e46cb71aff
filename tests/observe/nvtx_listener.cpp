// A profiler, as NVTX loads one. It prints each range as <domain: text>.
#include <nvtx3/nvToolsExt.h>

#include <cstdio>
#include <string>

namespace {

thread_local std::string open_range;

nvtxDomainHandle_t make_domain(const char* name) {
  return reinterpret_cast<nvtxDomainHandle_t>(new std::string(name));
}

int push_range(nvtxDomainHandle_t domain, const nvtxEventAttributes_t* range) {
  open_range = *reinterpret_cast<const std::string*>(domain) + ": " + range->message.ascii;
  return 0;
}

int pop_range(nvtxDomainHandle_t /*domain*/) {
  return std::printf("<%s>\n", open_range.c_str());
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): NVTX's name
extern "C" int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t find_table) {
  const auto* calls = static_cast<const NvtxExportTableCallbacks*>(find_table(NVTX_ETID_CALLBACKS));
  NvtxFunctionTable table = nullptr;
  unsigned size = 0;
  if (calls->GetModuleFunctionTable(NVTX_CB_MODULE_CORE2, &table, &size) == 0) return 0;
  *table[NVTX_CBID_CORE2_DomainCreateA] = reinterpret_cast<NvtxFunctionPointer>(&make_domain);
  *table[NVTX_CBID_CORE2_DomainRangePushEx] = reinterpret_cast<NvtxFunctionPointer>(&push_range);
  *table[NVTX_CBID_CORE2_DomainRangePop] = reinterpret_cast<NvtxFunctionPointer>(&pop_range);
  return 1;
}
