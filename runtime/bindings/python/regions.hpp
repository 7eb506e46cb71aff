// Regions that follow the part of a call that each place runs.
#pragma once

#include "bindings/python/objects.hpp"

namespace placid::binding {

struct relative_object {
  detail::relative_rule rule;
  nb::object function{};
  std::vector<array_object> indices{};  // of via() or segments()
};

/// `cells` is a Relative or a function.
void set_relative_region(access_object& access, nb::handle cells);

/// Lets the access's arrays catch up, and completes `own`, its copy for a call over a box of this
/// rank.
void prepare_for_call(const access_object& given, int rank, detail::access_data& own);

/// A function of the caller's that the runtime calls with its lock held.
class locked_callback {
public:
  explicit locked_callback(nb::handle function) : function_(share(function)) {
    kept_functions::note(function_, function);
  }

  /// Returns use(function), with the GIL. What that raises becomes a usage_error about `what`.
  template <class Use>
  auto call(const char* what, Use use) const {
    const running_python gil;
    try {
      return use(nb::handle(function_.get()));
    } catch (const nb::python_error& raised) {
      refuse(what, raised);
    }
  }

private:
  [[noreturn]] static void refuse(const char* what, const nb::python_error& raised);

  std::shared_ptr<PyObject> function_;
  std::shared_ptr<counted> hazard_ = std::make_shared<counted>(&gil_hazards);
};

}  // namespace placid::binding
