// The order is what survives a crash: write, flush the file, rename it, and flush its folder.
#include "hdf5/partial_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <placid/error.hpp>
#include <system_error>

#include "base/scope_exit.hpp"
#include "base/text.hpp"

namespace placid::detail {

namespace fs = std::filesystem;

namespace {

constexpr int stamp_digits = 16;
constexpr std::string_view partial_suffix = ".partial";

template <class Result>
Result or_throw(Result result) {
  if (result < 0) throw std::system_error(errno, std::generic_category());
  return result;
}

/// Some file systems have no permissions, and that is no reason to refuse.
void set_permissions(int descriptor, fs::perms wanted) {
  const int result = fchmod(descriptor, static_cast<mode_t>(wanted));
  if (errno != EPERM && errno != EACCES && errno != ENOTSUP && errno != ENOSYS && errno != EINVAL)
    or_throw(result);
}

bool is_partial_of(std::string_view name, const std::string& target) {
  return name.size() == target.size() + 1 + stamp_digits + partial_suffix.size() &&
         name.starts_with(target + '.') && name.ends_with(partial_suffix) &&
         name.substr(target.size() + 1, stamp_digits).find_first_not_of("0123456789abcdef") ==
             std::string_view::npos;
}

}  // namespace

fs::path target_of(const fs::path& given) {
  if (!given.has_filename()) throw usage_error("that is not the name of a file");
  fs::path found = fs::weakly_canonical(fs::absolute(given));
  // That leaves a link whose target is still to be made.
  return fs::is_symlink(found) ? target_of(found.parent_path() / fs::read_symlink(found)) : found;
}

partial_file::partial_file(fs::path target, std::uint64_t stamp)
    : target_(std::move(target)),
      path_(concat(target_.string(), '.', std::hex, std::setw(stamp_digits), std::setfill('0'),
                   stamp, partial_suffix)) {}

void partial_file::remove_leftovers() const {
  std::error_code ignored;
  for (const fs::directory_entry& each : fs::directory_iterator(target_.parent_path())) {
    if (is_partial_of(each.path().filename().string(), target_.filename().string()))
      fs::remove(each, ignored);
  }
}

void partial_file::create(std::uint64_t size) {
  const fs::file_status older = fs::status(target_);
  if (fs::exists(older)) {
    if (!fs::is_regular_file(older)) throw usage_error("it is not a regular file");
    or_throw(access(target_.c_str(), W_OK));  // a rename would not respect that
  }
  remove_leftovers();
  descriptor_ = or_throw(open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  is_owned_ = true;
  if (fs::exists(older)) set_permissions(descriptor_, older.permissions());
  or_throw(ftruncate(descriptor_, static_cast<off_t>(size)));
}

void partial_file::write(std::uint64_t offset, std::span<const std::byte> bytes) {
  if (descriptor_ < 0) descriptor_ = or_throw(open(path_.c_str(), O_WRONLY | O_CLOEXEC));
  while (!bytes.empty()) {
    const ssize_t written =
        pwrite(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (written < 0 && errno == EINTR) continue;
    offset += or_throw(written);
    bytes = bytes.subspan(written);
  }
}

void partial_file::flush() {
  if (descriptor_ < 0) return;
  or_throw(fsync(descriptor_));
  or_throw(close(std::exchange(descriptor_, -1)));
}

void partial_file::replace_target() {
  const int folder = or_throw(open(target_.parent_path().c_str(), O_RDONLY | O_CLOEXEC));
  const scope_exit done([folder] { close(folder); });
  or_throw(std::rename(path_.c_str(), target_.c_str()));
  is_owned_ = false;
  // Some file systems cannot flush a folder.
  if (fsync(folder) < 0 && errno != EINVAL) {
    const std::string cause = std::generic_category().message(errno);
    throw usage_error("the new file is in place, but its folder could not be flushed: " + cause);
  }
}

void partial_file::abandon() noexcept {
  if (descriptor_ >= 0) close(std::exchange(descriptor_, -1));
  if (std::exchange(is_owned_, false)) unlink(path_.c_str());
}

}  // namespace placid::detail
