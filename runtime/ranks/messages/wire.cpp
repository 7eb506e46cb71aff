// Cuts messages into chunks that an int can count, and tests their requests.
#include "ranks/messages/wire.hpp"

#include <algorithm>
#include <utility>

namespace placid::detail::across {

namespace {

/// Calls start(address, count) for each chunk. They share a tag, and MPI keeps their order.
template <class Byte, class Start>
void for_each_chunk(std::span<Byte> bytes, Start start) {
  constexpr std::size_t most = std::size_t{1} << 30;
  for (std::size_t done = 0; done < bytes.size(); done += most)
    start(bytes.data() + done, static_cast<int>(std::min(most, bytes.size() - done)));
}

}  // namespace

wire::wire(own_communicator over) : communicator_(std::move(over)) {
  int* bound = nullptr;
  int is_known = 0;
  check_mpi(MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, &bound, &is_known), "MPI_Comm_get_attr");
  if (is_known != 0) most_tag_ = *bound;
}

MPI_Request* wire::add(const std::shared_ptr<callback>& done) {
  callbacks_.push_back(done);
  return &requests_.emplace_back(MPI_REQUEST_NULL);
}

void wire::send(int peer, int tag, std::span<const std::byte> bytes, callback done) {
  const auto shared = std::make_shared<callback>(std::move(done));
  for_each_chunk(bytes, [&](const std::byte* first, int count) {
    check_mpi(MPI_Issend(first, count, MPI_BYTE, peer, tag, communicator_.get(), add(shared)),
              "MPI_Issend");
  });
}

void wire::receive(int peer, int tag, std::span<std::byte> into, callback done) {
  const auto shared = std::make_shared<callback>(std::move(done));
  for_each_chunk(into, [&](std::byte* first, int count) {
    check_mpi(MPI_Irecv(first, count, MPI_BYTE, peer, tag, communicator_.get(), add(shared)),
              "MPI_Irecv");
  });
}

void wire::barrier(callback done) {
  check_mpi(MPI_Ibarrier(communicator_.get(), add(std::make_shared<callback>(std::move(done)))),
            "MPI_Ibarrier");
}

bool wire::poll() {
  if (requests_.empty()) return false;
  finished_.resize(requests_.size());
  statuses_.resize(requests_.size());
  int count = 0;
  const int code = MPI_Testsome(static_cast<int>(requests_.size()), requests_.data(), &count,
                                finished_.data(), statuses_.data());
  // That code says only that the cause is in a status.
  for (int i = 0; code == MPI_ERR_IN_STATUS && i < count; ++i)
    check_mpi(statuses_[i].MPI_ERROR, "MPI_Testsome");
  check_mpi(code, "MPI_Testsome");
  if (count <= 0) return false;
  std::vector<std::shared_ptr<callback>> over;
  for (const int which : std::span(finished_).first(count)) {
    std::shared_ptr<callback> done = std::move(callbacks_[which]);
    if (done.use_count() == 1) over.push_back(std::move(done));
  }
  std::erase(requests_, MPI_REQUEST_NULL);
  std::erase(callbacks_, nullptr);
  for (const auto& done : over) (*done)();
  return true;
}

std::optional<wire::incoming> wire::take_header() {
  int is_there = 0;
  MPI_Message message = MPI_MESSAGE_NULL;
  MPI_Status status;
  check_mpi(
      MPI_Improbe(MPI_ANY_SOURCE, header_tag, communicator_.get(), &is_there, &message, &status),
      "MPI_Improbe");
  if (is_there == 0) return std::nullopt;
  int count = 0;
  check_mpi(MPI_Get_count(&status, MPI_BYTE, &count), "MPI_Get_count");
  incoming found{status.MPI_SOURCE, std::vector<std::byte>(count)};
  check_mpi(MPI_Mrecv(found.bytes.data(), count, MPI_BYTE, &message, MPI_STATUS_IGNORE),
            "MPI_Mrecv");
  return found;
}

}  // namespace placid::detail::across
