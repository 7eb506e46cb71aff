// The blocking MPI calls, all of which are made as a runtime or communicator starts.
#include "ranks/messages/process.hpp"

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <numeric>
#include <placid/error.hpp>
#include <thread>

#include "base/scope_exit.hpp"
#include "base/spin.hpp"
#include "base/text.hpp"
#include "places/topology.hpp"
#include "ranks/messages/remote_error.hpp"

namespace placid::detail::across {

namespace {

bool is_finalized() {
  int answer = 0;
  MPI_Finalized(&answer);
  return answer != 0;
}

void require_mpi() {
  static std::mutex starting;
  const std::scoped_lock held(starting);
  if (is_finalized()) throw usage_error("MPI_Finalize has been called");
  int is_started = 0;
  int level = 0;
  MPI_Initialized(&is_started);
  if (is_started == 0) {
    const int code = MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &level);
    if (code != MPI_SUCCESS) throw error(concat("MPI_Init_thread failed with the code ", code));
    static const pid_t starter = getpid();  // and not a forked child of it
    (void)std::atexit([] {
      if (getpid() == starter && !is_finalized()) MPI_Finalize();
    });
  }
  check_mpi(MPI_Query_thread(&level), "MPI_Query_thread");
  if (level < MPI_THREAD_MULTIPLE) {
    throw usage_error(
        "Placid calls MPI from a thread of its own, so MPI must be started by MPI_Init_thread with "
        "MPI_THREAD_MULTIPLE, and grant that");
  }
}

int rank_in(MPI_Comm ranks) {
  int rank = 0;
  check_mpi(MPI_Comm_rank(ranks, &rank), "MPI_Comm_rank");
  return rank;
}

int size_of(MPI_Comm ranks) {
  int size = 1;
  check_mpi(MPI_Comm_size(ranks, &size), "MPI_Comm_size");
  return size;
}

void free_communicator(MPI_Comm ranks) {
  check_mpi(MPI_Comm_free(&ranks), "MPI_Comm_free");
}

/// The UUIDs of the GPUs that this rank sees, unless its machine says which it uses.
std::vector<std::string> gpus_to_deal(const machine& wanted) {
  const bool has_own_gpus = wanted.type == machine::kind::simulated && wanted.node.gpus == 0;
  if (has_own_gpus || !wanted.gpus.empty()) return {};
  const topology whole(wanted);
  if (whole.gpu_driver() == nullptr) return {};
  std::vector<std::string> uuids;
  for (const gpu_info& each : whole.gpu_driver()->info().gpus) uuids.push_back(each.uuid);
  return uuids;
}

}  // namespace

void end_all_ranks(const char* reason) {
  (void)std::fprintf(stderr, "Placid: ending all ranks, since %s\n", reason);
  (void)std::fflush(stdout);
  MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
  std::_Exit(EXIT_FAILURE);  // MPI_Abort is only a best attempt
}

void check_mpi(int code, const char* call) {
  if (code == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING + 1> text{};
  int length = 0;
  MPI_Error_string(code, text.data(), &length);
  end_all_ranks(concat(call, " failed: ", text.data()).c_str());
}

own_communicator::own_communicator(MPI_Comm given) {
  require_mpi();
  if (given == MPI_COMM_NULL) throw usage_error("the communicator is MPI_COMM_NULL");
  int joins_groups = 0;
  check_mpi(MPI_Comm_test_inter(given, &joins_groups), "MPI_Comm_test_inter");
  if (joins_groups != 0) throw usage_error("an inter-communicator cannot be used; merge it first");
  check_mpi(MPI_Comm_dup(given, &handle_), "MPI_Comm_dup");
  check_mpi(MPI_Comm_set_errhandler(handle_, MPI_ERRORS_RETURN), "MPI_Comm_set_errhandler");
  rank_ = rank_in(handle_);
  size_ = size_of(handle_);
}

own_communicator::own_communicator(own_communicator&& other) noexcept
    : handle_(std::exchange(other.handle_, MPI_COMM_NULL)),
      rank_(other.rank_),
      size_(other.size_) {}

own_communicator::~own_communicator() {
  if (handle_ != MPI_COMM_NULL && !is_finalized()) free_communicator(handle_);
}

std::vector<int> own_communicator::gather(int own) const {
  std::vector<int> all(size_);
  check_mpi(MPI_Allgather(&own, 1, MPI_INT, all.data(), 1, MPI_INT, handle_), "MPI_Allgather");
  return all;
}

void own_communicator::collectively(const std::function<void()>& action) const {
  std::exception_ptr own;
  std::string text;
  try {
    action();
  } catch (const std::exception& problem) {
    own = std::current_exception();
    text = concat("rank ", rank_, " could not start: ", problem.what());
  }
  const std::vector<int> lengths = gather(static_cast<int>(text.size()));
  const auto first = std::ranges::find_if(lengths, [](int length) { return length > 0; });
  if (first == lengths.end()) return;
  text.resize(*first);
  check_mpi(
      MPI_Bcast(text.data(), *first, MPI_CHAR, static_cast<int>(first - lengths.begin()), handle_),
      "MPI_Bcast");
  own ? std::rethrow_exception(own) : throw usage_error(text);
}

std::vector<int> deal_gpus(int gpus, int turn, int ranks) {
  const int first = turn * gpus / ranks;
  std::vector<int> own(std::max((turn + 1) * gpus / ranks - first, 1));
  std::iota(own.begin(), own.end(), first);
  return own;
}

machine share_of_node(const own_communicator& all, const machine* wanted) {
  machine own;
  std::vector<std::string> visible;
  all.collectively([&] {
    own = wanted != nullptr ? *wanted : machine::from_environment();
    visible = gpus_to_deal(own);
  });
  MPI_Comm node = MPI_COMM_NULL;
  check_mpi(MPI_Comm_split_type(all.get(), MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node),
            "MPI_Comm_split_type");
  const scope_exit free_node([&] { free_communicator(node); });
  own.ranks_on_node = std::max(own.ranks_on_node, size_of(node));

  // A launcher may have given ranks different GPUs under the same ordinals, so UUIDs decide.
  const std::size_t hash =
      std::hash<std::string>{}(std::accumulate(visible.begin(), visible.end(), std::string()));
  MPI_Comm sharers = MPI_COMM_NULL;
  check_mpi(MPI_Comm_split(node, static_cast<int>(hash >> 33U), 0, &sharers), "MPI_Comm_split");
  const int count = size_of(sharers);
  const int turn = rank_in(sharers);
  free_communicator(sharers);
  if (!visible.empty()) own.gpus = deal_gpus(static_cast<int>(visible.size()), turn, count);
  return own;
}

int share_of_cores(int ranks_on_node) {
  return std::clamp(static_cast<int>(std::thread::hardware_concurrency()) / ranks_on_node, 1,
                    allowed_cores());
}

/// MPI_Finalize first deletes the attributes of MPI_COMM_SELF, with all of MPI still usable.
before_finalize::before_finalize(std::function<void()> action) : action_(std::move(action)) {
  const auto on_delete = [](MPI_Comm /*self*/, int /*key*/, void* value, void* /*state*/) {
    if (const auto once = std::exchange(static_cast<before_finalize*>(value)->action_, {})) once();
    return MPI_SUCCESS;
  };
  check_mpi(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_delete, &key_, nullptr),
            "MPI_Comm_create_keyval");
  check_mpi(MPI_Comm_set_attr(MPI_COMM_SELF, key_, this), "MPI_Comm_set_attr");
}

before_finalize::~before_finalize() {
  if (!std::exchange(action_, {})) return;
  check_mpi(MPI_Comm_delete_attr(MPI_COMM_SELF, key_), "MPI_Comm_delete_attr");
  check_mpi(MPI_Comm_free_keyval(&key_), "MPI_Comm_free_keyval");
}

}  // namespace placid::detail::across
