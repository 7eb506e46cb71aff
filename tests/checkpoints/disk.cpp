// These definitions take the place of the C library's, for HDF5 too.
#include "checkpoints/disk.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdarg>
#include <cstdio>
#include <memory>
#include <mutex>

namespace placid::testing {

namespace {

struct disk_watch {
  std::function<int(std::string_view)> answer;
  std::string folder;
};

/// Most of these calls are no test's business, and some come in forked children. They take no lock.
std::atomic<bool> is_disk_watched = false;
std::mutex disk_watch_lock;
std::shared_ptr<const disk_watch> current_disk_watch;

std::string path_of_file(const char* path) {
  return path;
}

std::string path_of_file(int descriptor) {
  std::error_code ignored;
  return std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(descriptor), ignored);
}

template <class File>
int answer_for(std::string_view call, File file) {
  thread_local bool is_asking = false;  // finding a path makes calls too
  if (!is_disk_watched || is_asking) return 0;
  std::unique_lock held(disk_watch_lock);
  const std::shared_ptr<const disk_watch> watch = current_disk_watch;
  held.unlock();
  if (!watch) return 0;
  const int before = errno;
  is_asking = true;
  const bool is_seen = watch->folder.empty()
                           ? call == "ftruncate" || call == "pwrite" || call == "pread" ||
                                 call == "fsync" || call == "rename"
                           : path_of_file(file).starts_with(watch->folder);
  is_asking = false;
  errno = before;
  return is_seen ? watch->answer(call) : 0;
}

int refusal_with(int code) {
  errno = code;
  return -1;
}

template <class File, class... Arguments>
int unless_refused(std::string_view call, File file, long number, Arguments... arguments) {
  const int code = answer_for(call, file);
  return code > 0 ? refusal_with(code) : static_cast<int>(syscall(number, arguments...));
}

template <class Bytes>
ssize_t move_bytes(std::string_view call, long number, int file, Bytes* bytes, std::size_t count,
                   off_t offset = 0) {
  const int code = answer_for(call, file);
  if (code > 0) return refusal_with(code);
  return syscall(number, file, bytes, code == 0 ? count : (count + 1) / 2, offset);
}

int open_file(int folder, const char* path, int flags, std::va_list more) {
  const bool creates = (flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE;
  const mode_t mode = creates ? va_arg(more, mode_t) : 0;
  return unless_refused("open", path, SYS_openat, folder, path, flags, mode);
}

}  // namespace

watched_disk::watched_disk(std::function<int(std::string_view)> answer, const std::string& folder) {
  auto watch = std::make_shared<const disk_watch>(
      disk_watch{std::move(answer), folder.empty() ? "" : std::filesystem::canonical(folder)});
  const std::scoped_lock held(disk_watch_lock);
  current_disk_watch = std::move(watch);
  is_disk_watched = true;
}

watched_disk::~watched_disk() {
  is_disk_watched = false;
  const std::scoped_lock held(disk_watch_lock);
  current_disk_watch.reset();
}

}  // namespace placid::testing

using placid::testing::answer_for;
using placid::testing::move_bytes;
using placid::testing::open_file;
using placid::testing::refusal_with;
using placid::testing::unless_refused;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the library's are reserved
extern "C" {

// NOLINTNEXTLINE(cert-dcl50-cpp, modernize-avoid-variadic-functions)
int open(const char* path, int flags, ...) {
  std::va_list more;
  va_start(more, flags);
  const int file = open_file(AT_FDCWD, path, flags, more);
  va_end(more);
  return file;
}

// NOLINTNEXTLINE(cert-dcl50-cpp, modernize-avoid-variadic-functions)
int openat(int folder, const char* path, int flags, ...) {
  std::va_list more;
  va_start(more, flags);
  const int file = open_file(folder, path, flags, more);
  va_end(more);
  return file;
}

/// As in Linux, the descriptor is closed even if the call fails.
int close(int file) {
  const int code = answer_for("close", file);
  const auto closed = static_cast<int>(syscall(SYS_close, file));
  return code > 0 ? refusal_with(code) : closed;
}

int access(const char* path, int mode) noexcept {
  return unless_refused("access", path, SYS_faccessat, AT_FDCWD, path, mode);
}

int stat(const char* path, struct stat* found) noexcept {
  return unless_refused("stat", path, SYS_newfstatat, AT_FDCWD, path, found, 0);
}

int lstat(const char* path, struct stat* found) noexcept {
  return unless_refused("lstat", path, SYS_newfstatat, AT_FDCWD, path, found, AT_SYMLINK_NOFOLLOW);
}

int fstat(int file, struct stat* found) noexcept {
  return unless_refused("fstat", file, SYS_fstat, file, found);
}

int fchmod(int file, mode_t mode) noexcept {
  return unless_refused("fchmod", file, SYS_fchmod, file, mode);
}

int flock(int file, int operation) noexcept {
  return unless_refused("flock", file, SYS_flock, file, operation);
}

off_t lseek(int file, off_t offset, int from) noexcept {
  const int code = answer_for("lseek", file);
  return code > 0 ? refusal_with(code) : syscall(SYS_lseek, file, offset, from);
}

int ftruncate(int file, off_t size) noexcept {
  return unless_refused("ftruncate", file, SYS_ftruncate, file, size);
}

ssize_t write(int file, const void* bytes, std::size_t count) {
  return move_bytes("write", SYS_write, file, bytes, count);
}

ssize_t pwrite(int file, const void* bytes, std::size_t count, off_t offset) {
  return move_bytes("pwrite", SYS_pwrite64, file, bytes, count, offset);
}

ssize_t pread(int file, void* bytes, std::size_t count, off_t offset) {
  return move_bytes("pread", SYS_pread64, file, bytes, count, offset);
}

ssize_t pread64(int file, void* bytes, std::size_t count, off64_t offset) {
  return pread(file, bytes, count, offset);
}

int fsync(int file) {
  return unless_refused("fsync", file, SYS_fsync, file);
}

int rename(const char* from, const char* to) noexcept {
  return unless_refused("rename", from, SYS_renameat, AT_FDCWD, from, AT_FDCWD, to);
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
