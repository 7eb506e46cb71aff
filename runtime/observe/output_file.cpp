// Chooses a name that nobody else is using, and writes there.
#include "observe/output_file.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <mutex>
#include <placid/error.hpp>
#include <system_error>
#include <utility>

#include "base/text.hpp"

namespace placid::detail {

namespace {

/// Such as ".rank3", from the variables of Open MPI, MPICH, torchrun and Slurm.
std::string rank_suffix() {
  for (const auto& [rank, size] :
       {std::pair("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
        std::pair("PMI_RANK", "PMI_SIZE"), std::pair("RANK", "WORLD_SIZE"),
        std::pair("SLURM_PROCID", "SLURM_STEP_NUM_TASKS")}) {
    const char* own = std::getenv(rank);
    const char* all = std::getenv(size);
    if (own != nullptr && all != nullptr)
      return std::string_view(all) == "1" ? "" : concat(".rank", own);
  }
  return "";
}

/// The highest number that this process has used with a name, after raising it to `least`.
std::size_t last_number(const std::string& path, std::size_t least) {
  struct registry {
    std::mutex lock;
    std::map<std::string, std::size_t> numbers;
  };
  static auto* const used = new registry;  // never destroyed: static objects may still call
  const std::scoped_lock held(used->lock);
  std::size_t& last = used->numbers[path];
  return last = std::max(last, least);
}

std::string last_system_error() {
  return std::system_category().message(errno);
}

}  // namespace

output_file::output_file(const std::string& path, std::string what) : what_(std::move(what)) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  wanted_ = fs::absolute(path, ignored).lexically_normal();
  const fs::file_status found = fs::status(path, ignored);
  is_regular_ = !fs::exists(found) || fs::is_regular_file(found);
  is_regular_ &= fs::path(path).has_filename() && !path.starts_with("/dev/std");
  for (number_ = last_number(wanted_, 0) + 1;; ++number_) {
    const std::string suffix = rank_suffix() + (number_ > 1 ? concat('.', number_) : "");
    const fs::path given(path);
    path_ = is_regular_ ? (given.parent_path() / given.stem()).string() + suffix +
                              given.extension().string()
                        : path;
    descriptor_ =
        open(path_.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | (is_regular_ ? 0 : O_APPEND), 0666);
    if (descriptor_ < 0) refuse();
    // Some network file systems have no locks, and that is no reason to refuse.
    if (!is_regular_ || flock(descriptor_, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) return;
    close(descriptor_);
  }
}

void output_file::refuse() const {
  throw usage_error(
      concat("cannot write ", what_, " to ", in_quotes(path_), ": ", last_system_error()));
}

output_file::~output_file() {
  // A network file system may report a lost write only now.
  if (close(descriptor_) != 0 && has_written_) give_up();
}

void output_file::clear() {
  if (!is_regular_) return;
  if (ftruncate(descriptor_, 0) != 0) refuse();
  last_number(wanted_, number_);
}

bool output_file::write_all(std::string_view text) const {
  while (!text.empty()) {
    const ssize_t written = write(descriptor_, text.data(), text.size());
    if (written < 0 && errno != EINTR) return false;
    text.remove_prefix(std::max<ssize_t>(written, 0));
  }
  return true;
}

void output_file::replace(std::string_view text, bool is_last) {
  if (has_failed_) return;
  if (is_regular_ && (ftruncate(descriptor_, 0) != 0 || lseek(descriptor_, 0, SEEK_SET) < 0))
    return give_up();
  if (is_regular_ || is_last) append(text);
}

void output_file::append(std::string_view text, std::string_view for_now) {
  if (has_failed_) return;
  has_written_ = true;
  if (!write_all(text) || (is_regular_ && (!write_all(for_now) ||
                                           lseek(descriptor_, -std::ssize(for_now), SEEK_CUR) < 0)))
    give_up();
}

void output_file::give_up() {
  if (std::exchange(has_failed_, true)) return;
  const std::string reason = last_system_error();
  (void)std::fputs(
      concat("Placid: ", what_, " in ", in_quotes(path_), " is cut short: ", reason, '\n').c_str(),
      stderr);
}

}  // namespace placid::detail
