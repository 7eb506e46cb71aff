// Keeps a Python closure from owning the adopted arrays that it names.
#pragma once

#include "bindings/python/objects.hpp"

namespace placid::binding {

/// The function, or an equal one whose closure has copies of its adopted Arrays. Their memory is
/// then handed back when the caller's own Arrays end, though a task still holds the function.
nb::object without_owners(nb::object function);

}  // namespace placid::binding
