// Converts exceptions to remote errors, and back.
#include "ranks/messages/remote_error.hpp"

#include <placid/error.hpp>

#include "base/text.hpp"
#include "execute/failure_log.hpp"

namespace placid::detail::across {

remote_error remote_error::of(const std::exception_ptr& cause, const std::string& message,
                              int rank) {
  std::string text = concat("on rank ", rank, ", ", message);
  try {
    std::rethrow_exception(cause);
  } catch (const out_of_memory&) {
    return {kind::memory, std::move(text)};
  } catch (const device_error&) {
    return {kind::device, std::move(text)};
  } catch (...) {
    return {kind::task, std::move(text)};
  }
}

std::exception_ptr remote_error::cause() const {
  if (type == kind::memory) return std::make_exception_ptr(out_of_memory(text));
  if (type == kind::device) return std::make_exception_ptr(device_error(text));
  if (type == kind::usage) return std::make_exception_ptr(usage_error(text));
  return std::make_exception_ptr(std::runtime_error(text));
}

void remote_error::raise() const {
  if (type == kind::usage) throw usage_error(text);
  failure{text, cause()}.raise(text);
}

}  // namespace placid::detail::across
