// Intercepts calls through MPI's profiling interface.
#include "ranks/strict_mpi.hpp"

#include <gtest/gtest.h>
#include <mpi.h>

#include "driver/simulated/simulated_driver.hpp"

namespace placid::testing {

namespace {

std::atomic<const strict_mpi*> current = nullptr;

std::function<int(std::string_view)> mpi_answer;

int answer_to(std::string_view call) {
  return mpi_answer ? mpi_answer(call) : MPI_SUCCESS;
}

template <class Call, class... Arguments>
int unless_failed(std::string_view name, Call call, Arguments... arguments) {
  const int code = answer_to(name);
  return code != MPI_SUCCESS ? code : call(arguments...);
}

void check_buffer(const void* buffer) {
  if (const strict_mpi* rules = current) rules->check(buffer);
}

}  // namespace

int most_tag = 0;

watched_mpi::watched_mpi(std::function<int(std::string_view)> answer) {
  mpi_answer = std::move(answer);
}

watched_mpi::~watched_mpi() {
  mpi_answer = nullptr;
}

strict_mpi::strict_mpi(const machine& simulated, bool takes_device_memory)
    : machine_(simulated), takes_device_memory_(takes_device_memory) {
  current = this;
}

strict_mpi::~strict_mpi() {
  current = nullptr;
}

void strict_mpi::check(const void* buffer) const {
  auto& driver = static_cast<detail::simulated_driver&>(*machine_.gpu_driver());
  const auto* address = static_cast<const std::byte*>(buffer);
  EXPECT_FALSE(driver.is_mapped(address)) << "MPI was given mapped pages";
  detail::memory_info found;
  if (driver.inspect(address, 1, &found) != detail::result::success ||
      found.kind != detail::memory_kind::device)
    return;
  EXPECT_TRUE(takes_device_memory_) << "MPI was given device memory";
  EXPECT_EQ(found.gpu, driver.current_gpu()) << "MPI was given another GPU's memory";
  ++device_buffers_;
}

}  // namespace placid::testing

using placid::testing::unless_failed;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): each MPI has names of its own
int MPI_Issend(const void* buffer, int count, MPI_Datatype type, int peer, int tag, MPI_Comm ranks,
               MPI_Request* request) {
  placid::testing::check_buffer(buffer);
  return unless_failed("MPI_Issend", PMPI_Issend, buffer, count, type, peer, tag, ranks, request);
}

int MPI_Irecv(void* buffer, int count, MPI_Datatype type, int peer, int tag, MPI_Comm ranks,
              MPI_Request* request) {
  placid::testing::check_buffer(buffer);
  return unless_failed("MPI_Irecv", PMPI_Irecv, buffer, count, type, peer, tag, ranks, request);
}

int MPI_Comm_get_attr(MPI_Comm ranks, int key, void* value, int* is_known) {
  const int code =
      unless_failed("MPI_Comm_get_attr", PMPI_Comm_get_attr, ranks, key, value, is_known);
  if (key == MPI_TAG_UB && placid::testing::most_tag != 0)
    *static_cast<int**>(value) = &placid::testing::most_tag;
  return code;
}

/// It fails as it does when a message is lost: the cause is in a status.
int MPI_Testsome(int count, MPI_Request* requests, int* finished, int* which,
                 MPI_Status* statuses) {
  const int code = placid::testing::answer_to("MPI_Testsome");
  if (code == MPI_SUCCESS) return PMPI_Testsome(count, requests, finished, which, statuses);
  *finished = 1;
  *which = 0;
  if (statuses != MPI_STATUSES_IGNORE) statuses->MPI_ERROR = code;
  return MPI_ERR_IN_STATUS;
}

int MPI_Abort(MPI_Comm ranks, int status) {
  return unless_failed("MPI_Abort", PMPI_Abort, ranks, status);
}

int MPI_Allgather(const void* own, int count, MPI_Datatype type, void* all, int each,
                  MPI_Datatype each_type, MPI_Comm ranks) {
  return unless_failed("MPI_Allgather", PMPI_Allgather, own, count, type, all, each, each_type,
                       ranks);
}

int MPI_Bcast(void* buffer, int count, MPI_Datatype type, int root, MPI_Comm ranks) {
  return unless_failed("MPI_Bcast", PMPI_Bcast, buffer, count, type, root, ranks);
}

int MPI_Comm_create_keyval(MPI_Comm_copy_attr_function* on_copy,
                           MPI_Comm_delete_attr_function* on_delete, int* key, void* state) {
  return unless_failed("MPI_Comm_create_keyval", PMPI_Comm_create_keyval, on_copy, on_delete, key,
                       state);
}

int MPI_Comm_delete_attr(MPI_Comm ranks, int key) {
  return unless_failed("MPI_Comm_delete_attr", PMPI_Comm_delete_attr, ranks, key);
}

int MPI_Comm_dup(MPI_Comm ranks, MPI_Comm* made) {
  return unless_failed("MPI_Comm_dup", PMPI_Comm_dup, ranks, made);
}

int MPI_Comm_free(MPI_Comm* ranks) {
  return unless_failed("MPI_Comm_free", PMPI_Comm_free, ranks);
}

int MPI_Comm_free_keyval(int* key) {
  return unless_failed("MPI_Comm_free_keyval", PMPI_Comm_free_keyval, key);
}

int MPI_Comm_rank(MPI_Comm ranks, int* rank) {
  return unless_failed("MPI_Comm_rank", PMPI_Comm_rank, ranks, rank);
}

int MPI_Comm_set_attr(MPI_Comm ranks, int key, void* value) {
  return unless_failed("MPI_Comm_set_attr", PMPI_Comm_set_attr, ranks, key, value);
}

int MPI_Comm_set_errhandler(MPI_Comm ranks, MPI_Errhandler handler) {
  return unless_failed("MPI_Comm_set_errhandler", PMPI_Comm_set_errhandler, ranks, handler);
}

int MPI_Comm_size(MPI_Comm ranks, int* size) {
  return unless_failed("MPI_Comm_size", PMPI_Comm_size, ranks, size);
}

int MPI_Comm_split(MPI_Comm ranks, int colour, int key, MPI_Comm* made) {
  return unless_failed("MPI_Comm_split", PMPI_Comm_split, ranks, colour, key, made);
}

int MPI_Comm_split_type(MPI_Comm ranks, int type, int key, MPI_Info hints, MPI_Comm* made) {
  return unless_failed("MPI_Comm_split_type", PMPI_Comm_split_type, ranks, type, key, hints, made);
}

int MPI_Comm_test_inter(MPI_Comm ranks, int* joins_groups) {
  return unless_failed("MPI_Comm_test_inter", PMPI_Comm_test_inter, ranks, joins_groups);
}

int MPI_Get_count(const MPI_Status* status, MPI_Datatype type, int* count) {
  return unless_failed("MPI_Get_count", PMPI_Get_count, status, type, count);
}

int MPI_Ibarrier(MPI_Comm ranks, MPI_Request* request) {
  return unless_failed("MPI_Ibarrier", PMPI_Ibarrier, ranks, request);
}

int MPI_Improbe(int peer, int tag, MPI_Comm ranks, int* is_there, MPI_Message* message,
                MPI_Status* status) {
  return unless_failed("MPI_Improbe", PMPI_Improbe, peer, tag, ranks, is_there, message, status);
}

int MPI_Mrecv(void* buffer, int count, MPI_Datatype type, MPI_Message* message,
              MPI_Status* status) {
  return unless_failed("MPI_Mrecv", PMPI_Mrecv, buffer, count, type, message, status);
}

int MPI_Query_thread(int* level) {
  return unless_failed("MPI_Query_thread", PMPI_Query_thread, level);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
