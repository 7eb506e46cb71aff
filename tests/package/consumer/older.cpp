// C++17 code that uses only the C interface.
#include <placid/placid.h>

#ifndef __clang_analyzer__
static_assert(__cplusplus == 201703L, "placid::c must leave the standard alone");
#endif

extern "C" const char* older_version() {
  return placid_version();
}
