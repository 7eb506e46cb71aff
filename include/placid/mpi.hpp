// Placid across MPI ranks. Link placid::mpi.
#pragma once

#include <mpi.h>

#include <memory>
#include <placid/detail/collective.hpp>
#include <placid/placid.hpp>

namespace placid::detail::across {
class communicator_state;
}

/// Whatever takes a communicator is collective, and duplicates it. MPI must have been started with
/// MPI_THREAD_MULTIPLE. If it has not been started, Placid does that, and ends it at exit.
namespace placid::mpi {

/// The machine with only this rank's share of its node's GPUs, unless it names some.
[[nodiscard]] machine machine_for(MPI_Comm ranks, const machine& wanted);
/// The same for that of PLACID_MACHINE.
[[nodiscard]] machine machine_for(MPI_Comm ranks);

/// The host or a device of one rank, for the tasks of an mpi::runtime.
[[nodiscard]] exec_place on_rank(int rank, const exec_place& place = exec_place::host());
/// -1 if the place names none.
[[nodiscard]] int rank_of(const exec_place& place);

/// One program over all ranks. Each makes the same calls in the same order, from outside any task.
/// all_devices() has every rank's. A task at a place that names no rank runs on each of them.
///
/// wait(), get(), acquire(), detach() and its end are collective. If the ranks' calls differ, those
/// throw a usage_error that names the first difference, and so does every later call.
class runtime : public placid::runtime {
public:
  /// On machine_for(ranks). Unless the options say, the ranks of a node divide its cores.
  explicit runtime(MPI_Comm ranks = MPI_COMM_WORLD, const runtime_options& options = {});
  runtime(MPI_Comm ranks, const machine& wanted, const runtime_options& options = {});

  [[nodiscard]] int rank() const;
  [[nodiscard]] int size() const;
  /// The bytes of cells that this rank's submissions so far send to others.
  [[nodiscard]] std::size_t bytes_sent() const;
};

/// Messages as tasks of an ordinary runtime, for a program that has its own decomposition. Any
/// thread may call. A region's cells travel in their array's order, row-major or column-major. If
/// they are spoiled, or the two sides' sizes differ, the receiving task fails.
class communicator {
public:
  communicator(placid::runtime& tasks, MPI_Comm ranks = MPI_COMM_WORLD);
  communicator(communicator&& other) noexcept;
  communicator& operator=(communicator&& other) noexcept;
  /// Collective. It waits for its messages.
  ~communicator();

  [[nodiscard]] int rank() const;
  [[nodiscard]] int size() const;
  [[nodiscard]] std::size_t bytes_sent() const;

  /// Sends and receives with one peer and tag meet in the order submitted. With MPI_PROC_NULL they
  /// do nothing.
  template <class T, int N>
  void send(const data_access<const T, N>& cells, int to, int tag = 0) {
    submit_send(cells, to, tag);
  }

  template <class T, int N>
  void receive(const data_access<T, N>& cells, int from, int tag = 0) {
    static_assert(is_writable<T>, "receive needs write() or rw() of an array");
    submit_receive(cells, from, tag);
  }

  // All ranks submit these in the same order.

  /// It reads the cells at the root, and writes them elsewhere.
  template <class T, int N>
  void broadcast(const data_access<T, N>& cells, int root) {
    static_assert(is_writable<T>, "broadcast needs write() or rw() of an array");
    submit_broadcast(cells, root);
  }

  /// Combines each cell over the ranks, and gives all of them the same bits. The operator is one of
  /// `op`, or any T(T, T) that is associative and commutative. It runs on the host.
  template <class T, int N, class Operator>
  void all_reduce(const data_access<T, N>& cells, Operator combine) {
    static_assert(is_writable<T>, "all_reduce needs rw() of an array");
    submit_all_reduce(
        cells, code_of(combine),
        [combine](const std::byte* low, const std::byte* high, std::span<std::byte> into) {
          detail::combine_bytes<T>(combine, low, high, into);
        });
  }

private:
  template <class T>
  static constexpr bool is_writable = !std::is_const_v<T> && !std::is_void_v<T>;

  template <detail::operator_code Code>
  static int code_of(detail::built_in_operator<Code> /*combine*/) {
    return static_cast<int>(Code);
  }
  template <class Operator>
  static int code_of(const Operator& /*combine*/) {
    return -1;
  }

  [[nodiscard]] detail::across::communicator_state& core() const;
  void submit_send(const detail::access_data& cells, int to, int tag);
  void submit_receive(const detail::access_data& cells, int from, int tag);
  void submit_broadcast(const detail::access_data& cells, int root);
  void submit_all_reduce(const detail::access_data& cells, int code, detail::byte_combiner combine);

  std::unique_ptr<detail::across::communicator_state> core_;
};

}  // namespace placid::mpi
