// The version that the library was built as.
#include <placid/version.h>

const char* placid_version(void) {
  return PLACID_VERSION;
}
