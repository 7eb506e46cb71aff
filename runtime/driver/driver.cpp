// What every driver shares.
#include "driver/driver.hpp"

#include "base/text.hpp"
#include "driver/graph_driver.hpp"

namespace placid::detail {

void driver::raise(result code, std::string_view action) const {
  const std::string message = concat("could not ", action, ": ", explain(code));
  if (code == result::out_of_memory) throw out_of_memory(message);
  throw driver_failure(message, code);
}

result launch_alone(driver& gpu, stream_handle order, const graph_work& work) {
  if (work.type == graph_work::kind::kernel) return gpu.launch(order, work.kernel);
  if (work.type == graph_work::kind::copy) return gpu.copy_strided(order, work.shape);
  if (work.type == graph_work::kind::fill) return gpu.fill(order, work.shape, work.pattern);
  return result::success;
}

}  // namespace placid::detail
