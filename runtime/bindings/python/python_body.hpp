// A Python function as the body of a task.
#pragma once

#include "bindings/python/raw_launch.hpp"

namespace placid::binding {

/// A placid.Body. Either form may be null.
struct forms_object {
  nb::object device;
  nb::object host;
  bool is_raw = false;  // `device` is a RawLaunch, and no function
};

/// Its copies, for the parts of a grid and the rounds of a recording, each run once.
class python_body {
public:
  /// Each argument is an access or a plain value. With a `rank`, a form may first take its piece.
  python_body(const runtime_object& owner, forms_object forms, const nb::args& arguments, int rank);

  void run_on_host(const std::byte* views);
  void run_on_device(const std::byte* views, stream order);

  detail::region piece;

private:
  struct shared_state;

  void run(const std::byte* views, CUstream_st* order, int gpu);

  std::shared_ptr<shared_state> state_;
};

}  // namespace placid::binding
