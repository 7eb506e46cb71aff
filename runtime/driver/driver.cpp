// What every driver shares: the names and severity of result codes, and calls made of several.
#include "driver/driver.hpp"

#include <algorithm>

#include "base/scope_exit.hpp"
#include "base/text.hpp"
#include "driver/graph_driver.hpp"

namespace placid::detail {

namespace {

struct known_code {
  int code;
  const char* name;
  bool sticky;
};

constexpr auto known_codes = std::to_array<known_code>({
    {1, "INVALID_VALUE", false},
    {2, "OUT_OF_MEMORY", false},
    {3, "NOT_INITIALIZED", false},
    {4, "DEINITIALIZED", true},
    {34, "STUB_LIBRARY", false},
    {46, "DEVICE_UNAVAILABLE", false},
    {100, "NO_DEVICE", false},
    {101, "INVALID_DEVICE", false},
    {201, "INVALID_CONTEXT", false},
    {209, "NO_BINARY_FOR_GPU", false},
    {214, "ECC_UNCORRECTABLE", true},
    {218, "INVALID_PTX", false},
    {220, "NVLINK_UNCORRECTABLE", true},
    {222, "UNSUPPORTED_PTX_VERSION", false},
    {226, "CONTAINED", true},
    {400, "INVALID_HANDLE", false},
    {700, "ILLEGAL_ADDRESS", true},
    {701, "LAUNCH_OUT_OF_RESOURCES", false},
    {702, "LAUNCH_TIMEOUT", true},
    {709, "CONTEXT_IS_DESTROYED", true},
    {710, "ASSERT", true},
    {711, "TOO_MANY_PEERS", false},
    {714, "HARDWARE_STACK_ERROR", true},
    {715, "ILLEGAL_INSTRUCTION", true},
    {716, "MISALIGNED_ADDRESS", true},
    {717, "INVALID_ADDRESS_SPACE", true},
    {718, "INVALID_PC", true},
    {719, "LAUNCH_FAILED", true},
    {721, "TENSOR_MEMORY_LEAK", true},
    {801, "NOT_SUPPORTED", false},
    {803, "SYSTEM_DRIVER_MISMATCH", false},
    {810, "MPS_CLIENT_TERMINATED", true},
    {911, "EXTERNAL_DEVICE", true},
    {999, "UNKNOWN", false},
});

const known_code* find(result code) {
  const auto* found = std::ranges::find(known_codes, static_cast<int>(code), &known_code::code);
  return found == known_codes.end() ? nullptr : found;
}

}  // namespace

bool is_sticky(result code) {
  const known_code* known = find(code);
  return known != nullptr && known->sticky;
}

std::string name_of(result code) {
  const known_code* known = find(code);
  if (known == nullptr) return concat("CUDA error ", static_cast<int>(code));
  return concat("CUDA_ERROR_", known->name, " (", known->code, ')');
}

void driver::raise(result code, std::string_view action) const {
  const std::string message =
      concat("could not ", action, ": ", explain(code),
             code == result::unsupported_ptx ? "; the driver is older than the toolkit, so compile "
                                               "for this GPU, as with nvcc -arch=native"
                                             : "");
  if (code == result::out_of_memory) throw out_of_memory(message);
  throw driver_failure(message, code);
}

void driver::map_new_pages(std::byte* address, std::size_t bytes, int location,
                           std::span<const int> users, std::string_view action) {
  pages_handle pages = 0;
  check(create_pages(location, bytes, &pages), action);
  const scope_exit release([&] { (void)release_pages(pages); });  // the mapping keeps them
  check(map(address, bytes, pages), action);
  scope_exit undo([&] { (void)unmap(address, bytes); });
  check(grant(address, bytes, users), action);
  undo.dismiss();
}

result launch_alone(driver& gpu, stream_handle order, const graph_work& work) {
  if (work.type == graph_work::kind::kernel) return gpu.launch(order, work.kernel);
  if (work.type == graph_work::kind::copy) return gpu.copy_strided(order, work.shapes);
  if (work.type == graph_work::kind::fill) return gpu.fill(order, work.shapes, work.pattern);
  return result::success;
}

}  // namespace placid::detail
