// This process among the others: MPI's own lifetime, and the ranks that share a node.
#pragma once

#include <mpi.h>

#include <functional>
#include <placid/machine.hpp>
#include <vector>

#include "base/immovable.hpp"

namespace placid::detail::across {

/// Prints the reason, and ends every process of the job.
[[noreturn]] void end_all_ranks(const char* reason);

/// Ends all ranks unless the code is MPI_SUCCESS. MPI promises nothing after an error, so the
/// others could not be told, and would wait for ever.
void check_mpi(int code, const char* call);

/// A duplicate of the caller's communicator, whose errors are returned.
class own_communicator {
public:
  /// Starts MPI if nobody has, and then ends it at exit. Throws usage_error if it cannot be used.
  explicit own_communicator(MPI_Comm given);
  own_communicator(own_communicator&& other) noexcept;
  own_communicator& operator=(own_communicator&&) = delete;
  ~own_communicator();

  [[nodiscard]] MPI_Comm get() const { return handle_; }
  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int size() const { return size_; }

  /// Every rank's value, by rank.
  [[nodiscard]] std::vector<int> gather(int own) const;
  /// If the action throws on any rank, this does on all.
  void collectively(const std::function<void()>& action) const;

private:
  MPI_Comm handle_ = MPI_COMM_NULL;
  int rank_ = 0;
  int size_ = 1;
};

/// Collective. Returns `wanted`, or PLACID_MACHINE's machine if that is null, with this rank's
/// share of its node. It keeps any GPUs that it names.
machine share_of_node(const own_communicator& all, const machine* wanted);
int share_of_cores(int ranks_on_node);

/// The GPUs of rank number `turn` out of `ranks`: consecutive ones, or a shared one if too few.
std::vector<int> deal_gpus(int gpus, int turn, int ranks);

/// Calls `action` as MPI_Finalize begins, if that is within this object's life.
class before_finalize : immovable {
public:
  explicit before_finalize(std::function<void()> action);
  ~before_finalize();

private:
  std::function<void()> action_;
  int key_ = MPI_KEYVAL_INVALID;
};

}  // namespace placid::detail::across
