// A runtime's counters.
#include <nanobind/stl/string.h>

#include "bindings/python/objects.hpp"

namespace placid::binding {

using namespace nb::literals;

void define_statistics(nb::module_& module, runtime_class& runtimes) {
  nb::class_<statistics> type(module, "Statistics",
                              "A runtime's counters, for all that has been submitted.");
  const auto define_for_place = [&](const char* name, auto count, const char* meaning) {
    type.def(
        name,
        [count](const statistics& self, nb::handle place) {
          return (self.*count)(data_place_from(place));
        },
        "place"_a, meaning);
  };
  define_for_place("bytes_in_use", &statistics::bytes_in_use, "What the runtime's copies occupy.");
  define_for_place("peak_bytes", &statistics::peak_bytes, "The most that has been in use.");
  define_for_place("bytes_held", &statistics::bytes_held, "What has been taken from the driver.");
  define_for_place("evictions", &statistics::evictions, "How many copies have been evicted.");
  type.def("tasks", &statistics::tasks, "Tasks, loops, fills and copies.")
      .def("tasks_replayed", &statistics::tasks_replayed,
           "Those that ran as part of a graph, or without being planned again.")
      .def(
          "tasks_placed",
          [](const statistics& self, nb::handle place) {
            return self.tasks_placed(exec_place_from(place));
          },
          "place"_a, R"(The calls for which "auto" has chosen this place.)")
      .def(
          "bytes_copied",
          [](const statistics& self, nb::handle source, nb::handle target) {
            return source.is_none() && target.is_none()
                       ? self.bytes_copied()
                       : self.bytes_copied(data_place_from(source), data_place_from(target));
          },
          "source"_a = nb::none(), "target"_a = nb::none(),
          "What has moved between all places, or from one to another.")
      .def("bytes_pinned", &statistics::bytes_pinned, "The pinned memory in use at the host.")
      .def("report", &statistics::report, "A summary on one screen. It needs PLACID_REPORT=1.");
  runtimes.def(
      "stats",
      [](const runtime_object& self) {
        const unlocked outside;
        return self.rt->stats();
      },
      "The counters as they are now.");
}

}  // namespace placid::binding
