// Puts the library's messages into Python's terms.
#pragma once

#include <array>
#include <string>
#include <string_view>
#include <utility>

namespace placid::binding {

inline std::string in_python_terms(std::string message) {
  constexpr auto python_for = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"its body takes no stream; give it one, or use either{...}",
       "a NumPy body runs on the host; use with_cupy(), with_torch() or a kernel"},
      {"its body takes a stream; use either{...}", "its body is for GPUs; add or_on_host()"},
      {"either{...}", "or_on_host()"},
      {"a loop runs on a GPU only if nvcc compiled it",
       "this package was built without nvcc, so it scans and sorts only on the host"},
      {"an mpi::runtime", "a placid.mpi.Runtime"},
      {"hdf5::", "placid.hdf5."},
      {"device_auto()", R"(place="auto")"},
      {"blocked{}", "blocked()"},
      {"cyclic{}", "cyclic()"},
  });
  for (const auto& [cpp, python] : python_for) {
    for (std::size_t at = message.find(cpp); at != std::string::npos; at = message.find(cpp, at))
      message.replace(at, cpp.size(), python);
  }
  return message;
}

}  // namespace placid::binding
