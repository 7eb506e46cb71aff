// These definitions take the place of the C library's, for HDF5 too.
#include "checkpoints/disk.hpp"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <memory>
#include <mutex>

namespace placid::testing {

namespace {

using disk_answer = std::function<int(std::string_view)>;

std::mutex answer_lock;
std::shared_ptr<const disk_answer> current_answer;

template <class... Arguments>
long unless_refused(std::string_view call, long number, Arguments... arguments) {
  std::unique_lock held(answer_lock);
  const std::shared_ptr<const disk_answer> answer = current_answer;
  held.unlock();
  const int code = answer ? (*answer)(call) : 0;
  if (code == 0) return syscall(number, arguments...);
  errno = code;
  return -1;
}

}  // namespace

watched_disk::watched_disk(disk_answer answer) {
  const std::scoped_lock held(answer_lock);
  current_answer = std::make_shared<const disk_answer>(std::move(answer));
}

watched_disk::~watched_disk() {
  const std::scoped_lock held(answer_lock);
  current_answer.reset();
}

}  // namespace placid::testing

using placid::testing::unless_refused;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the library's are reserved
extern "C" {

int ftruncate(int file, off_t size) noexcept {
  return static_cast<int>(unless_refused("ftruncate", SYS_ftruncate, file, size));
}

ssize_t pwrite(int file, const void* bytes, std::size_t count, off_t offset) {
  return unless_refused("pwrite", SYS_pwrite64, file, bytes, count, offset);
}

ssize_t pread(int file, void* bytes, std::size_t count, off_t offset) {
  return unless_refused("pread", SYS_pread64, file, bytes, count, offset);
}

ssize_t pread64(int file, void* bytes, std::size_t count, off64_t offset) {
  return pread(file, bytes, count, offset);
}

int fsync(int file) {
  return static_cast<int>(unless_refused("fsync", SYS_fsync, file));
}

int rename(const char* from, const char* to) noexcept {
  return static_cast<int>(unless_refused("rename", SYS_renameat, AT_FDCWD, from, AT_FDCWD, to));
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
