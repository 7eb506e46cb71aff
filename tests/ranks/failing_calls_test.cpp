// Fails each call of MPI, and each of one rank's driver. No rank may hang, or get a wrong value.
#include <unistd.h>

#include <cstdio>
#include <map>
#include <mutex>

#include "base/scope_exit.hpp"
#include "execute/driver_faults.hpp"
#include "ranks/fixtures.hpp"
#include "ranks/kernels.hpp"
#include "support/files.hpp"

namespace placid::testing {
namespace {

/// Has messages with and without a payload of their own, and agreements.
void blend_rows(runtime& rt) {
  const words u = rt.create<word>(8, 600);
  const words v = rt.create<word>(8, 600);
  const number_cells first{1};
  const blend next{1, 0, false, u.bounds()};
  rt.parallel_for(rt.all_devices(), u.bounds(), u.overwrite(piece), first);
  rt.parallel_for(rt.all_devices(), u.bounds(), u.read(halo(1)), v.overwrite(piece), next);
  {
    const auto cells = rt.acquire(v.read());
    const auto before = [&](index_t i, index_t j) { return first.at(i, j); };
    for (index_t row = 0; row < 8; ++row) EXPECT_EQ(cells(row, 599), next.at(row, 599, before));
  }
  rt.wait();
}

class failing_calls : public ::testing::Test {
protected:
  failing_calls() {
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
  }

  void SetUp() override {
    if (size == 1) GTEST_SKIP() << "it takes two ranks";
  }

  static void make_every_mpi_call() {
    EXPECT_THROW(mpi::runtime(MPI_COMM_WORLD, machine::host(), {.backlog = 0}), usage_error);
    mpi::runtime rt(MPI_COMM_WORLD, machine::host());
    blend_rows(rt);
  }

  [[nodiscard]] bool is_last() const { return rank == size - 1; }

  int rank = 0;
  int size = 1;
};

/// A job takes too long to start for each call. So the process forks at each, and the call fails
/// only in the child, whose next call must be MPI_Abort.
class forked_failures {
public:
  int answer(std::string_view call) {
    if (getpid() != parent_) _exit(call == "MPI_Abort" ? aborted : 1);
    const std::scoped_lock held(lock_);
    // How often it polls depends on timing.
    const bool is_poll = call == "MPI_Improbe" || call == "MPI_Testsome";
    if (is_poll && failed[call] == 4) return MPI_SUCCESS;
    const pid_t child = fork();
    if (child == 0) {
      alarm(30);
      if (std::freopen(log_.c_str(), "w", stderr) == nullptr) _exit(1);
      (void)std::setvbuf(stderr, nullptr, _IONBF, 0);
      close(STDOUT_FILENO);  // or it would print the parent's buffer again
      return MPI_ERR_OTHER;
    }
    int status = 0;
    EXPECT_EQ(waitpid(child, &status, 0), child);
    SCOPED_TRACE(std::string(call) + " number " + std::to_string(failed[call]++));
    EXPECT_TRUE(::testing::ExitedWithCode(aborted)(status)) << status;
    EXPECT_EQ(text_of_file(log_), "Placid: ending all ranks, since " + std::string(call) +
                                      " failed: " + cause() + '\n');
    return MPI_SUCCESS;
  }

  std::map<std::string_view, int> failed;

private:
  static constexpr int aborted = 77;

  static std::string cause() {
    std::array<char, MPI_MAX_ERROR_STRING + 1> text{};
    int length = 0;
    MPI_Error_string(MPI_ERR_OTHER, text.data(), &length);
    return text.data();
  }

  const pid_t parent_ = getpid();
  const temporary_folder folder_;
  const std::string log_ = folder_ / "stderr";
  std::mutex lock_;
};

TEST_F(failing_calls, of_mpi_each_in_turn_are_named_and_end_the_job) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "a child could inherit a lock of the sanitizer's allocator";
#endif
  if (!is_last()) return make_every_mpi_call();
  forked_failures children;
  const watched_mpi failing([&](std::string_view call) { return children.answer(call); });
  make_every_mpi_call();
  EXPECT_EQ(children.failed.size(), 23U) << ::testing::PrintToString(children.failed);
}

class failing_mpi_call : public failing_calls, public ::testing::WithParamInterface<std::string> {};
INSTANTIATE_TEST_SUITE_P(DISABLED_once, failing_mpi_call,
                         ::testing::Values<std::string>("MPI_Comm_dup", "MPI_Irecv"), name_machine);

/// CTest runs each in a job of its own, and reads what that prints.
TEST_P(failing_mpi_call, ends_all_ranks) {
  const watched_mpi failing([this](std::string_view call) {
    return is_last() && call == GetParam() ? MPI_ERR_OTHER : MPI_SUCCESS;
  });
  make_every_mpi_call();
  FAIL() << "this rank went on";
}

TEST_F(failing_calls, to_find_a_tag_on_one_rank_fail_the_messages_of_all) {
  most_tag = 4;
  const detail::scope_exit restore([] { most_tag = 0; });
  runtime rt(machine::host());
  mpi::communicator post(rt);
  const auto x = rt.create<word>(1000);
  const auto program = [&] {
    rt.fill(x.write(), 1);
    for (int i = 0; i <= most_tag && is_last(); ++i) post.send(x.read(), 0, 1);
    post.receive(x.write(), size - 1, 2);
    rt.wait();
  };
  EXPECT_THAT(program, throws<error>("no tag left on rank " + std::to_string(size - 1)));
}

TEST_F(failing_calls, of_one_ranks_driver_each_in_turn_give_all_an_error_or_the_right_values) {
  const environment_variable direct("PLACID_MPI_DIRECT", "on");
  const machine own = machine::parse("sim:memory=16M,seed=404");
  driver_call_counts counts{};
  const auto run = [&](const driver_fault& fault) {
    // MPI may use the context until its end.
    const failing_driver driver(own, is_last() ? fault : driver_fault{}, 1);
    int has_thrown = 0;
    try {
      mpi::runtime rt(MPI_COMM_WORLD, own, {.on_unreported = [](const error& /*failure*/) {}});
      blend_rows(rt);
    } catch (const error& problem) {
      EXPECT_THAT(problem.what(), ::testing::ContainsRegex("CUDA_ERROR|a device has faulted"));
      has_thrown = 1;
    }
    if (fault.call.empty()) counts = driver.counts();
    std::array sums{has_thrown, driver.has_failed() ? 1 : 0};
    MPI_Allreduce(MPI_IN_PLACE, sums.data(), 2, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    EXPECT_THAT(sums[0], ::testing::AnyOf(0, size * sums[1])) << "ranks have thrown";
    return sums[1] == 1;
  };
  run({});
  MPI_Bcast(counts.data(), static_cast<int>(counts.size()), MPI_INT, size - 1, MPI_COMM_WORLD);
  EXPECT_THAT(fail_counted_calls(counts, 6, run),
              ::testing::IsSupersetOf({"retain_context", "allocate", "launch", "copy", "look_up"}));
}

}  // namespace
}  // namespace placid::testing
