/* Placid's version, for C and C++. The build reads it from here. */
#ifndef PLACID_VERSION_H
#define PLACID_VERSION_H

/* NOLINTBEGIN(modernize-*): this is C, and the preprocessor must be able to compare them */
#define PLACID_VERSION_MAJOR 0
#define PLACID_VERSION_MINOR 2
#define PLACID_VERSION_PATCH 0
#define PLACID_VERSION "0.2.0"

#ifdef __cplusplus
extern "C" {
#endif

/* That of the library which the program runs with, such as "0.2.0". */
const char* placid_version(void);

#ifdef __cplusplus
}

namespace placid {
inline const char* version() {
  return placid_version();
}
}  // namespace placid
#endif
/* NOLINTEND(modernize-*) */

#endif
