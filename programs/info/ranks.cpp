// Sends known patterns between ranks, and runs loops over all of them.
#include "ranks.hpp"

#include <cstdlib>
#include <iostream>
#include <placid/mpi.hpp>

#include "base/text.hpp"
#include "known_answers.hpp"
#include "places/settings.hpp"

namespace info {

namespace {

using namespace placid;
using detail::concat;

/// In a large job, a rank tries its nearest neighbours and then every second distance, fourth, ...
int next_distance(int distance) {
  return distance < 8 ? distance + 1 : 2 * distance;
}

/// Each rank sends from a device to the rank that is `distance` after it. Returns the speed.
double pass_on(runtime& rt, mpi::communicator& post, int distance, index_t rows) {
  constexpr index_t columns = 1024;
  const data_place place = rt.all_devices()[0].affine_data_place();
  const int source = (post.rank() + post.size() - distance) % post.size();
  const auto sent = rt.create<word>(rows, columns);
  const auto received = rt.create<word>(rows, columns);
  {
    const auto cells = rt.acquire(sent.overwrite());
    for (index_t i = 0; i < cells.size(); ++i)
      cells(i / columns, i % columns) = pattern_at(i + post.rank());
  }
  double least = std::numeric_limits<double>::infinity();
  for (int round = 0; round < 3; ++round) {
    rt.migrate(sent, place);
    rt.wait();
    const double start = rt.seconds();
    post.send(sent.read().at(place), (post.rank() + distance) % post.size());
    post.receive(received.overwrite().at(place), source);
    rt.prefetch(received.read().at(place));
    rt.wait();
    least = std::min(least, rt.seconds() - start);
  }
  require_cells(rt, received,
                [&](index_t i, index_t j) { return pattern_at(i * columns + j + source); });
  return static_cast<double>(sent.size() * sizeof(word)) / least;
}

void check_messages(watchdog& timer, const machine& own, const runtime_options& options,
                    findings& found) {
  runtime rt(own, options);
  mpi::communicator post(rt);
  const auto rows = static_cast<index_t>(found.driver ? found.driver->page_bytes / 1024 : 2048);
  for (int distance = 1; distance < post.size(); distance = next_distance(distance)) {
    const std::string from = concat("rank ", (post.rank() + post.size() - distance) % post.size());
    const std::string to = concat("rank ", post.rank());
    found.checks.push_back(run_check(timer, concat(from, " -> ", to), [&] {
      found.speeds.push_back({from, to, pass_on(rt, post, distance, rows)});
    }));
  }
}

}  // namespace

std::optional<int> join_ranks() {
  if (std::getenv("PMIX_RANK") == nullptr && std::getenv("PMI_RANK") == nullptr)
    return std::nullopt;
  int level = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &level);
  (void)std::atexit([] { MPI_Finalize(); });
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  return rank;
}

machine share_of_machine() {
  return mpi::machine_for(MPI_COMM_WORLD);
}

void check_ranks(watchdog& timer, const std::optional<machine>& own, findings& found) {
  bool can_run = own && found.errors.empty();
  timer.pause();
  MPI_Allreduce(MPI_IN_PLACE, &can_run, 1, MPI_CXX_BOOL, MPI_LAND, MPI_COMM_WORLD);
  timer.begin("joining the ranks");
  if (!can_run || !own) {
    found.checks.push_back({"ranks", check_result::outcome::skipped, "a rank has an error"});
    return;
  }
  const bool is_direct = detail::environment_switch("PLACID_MPI_DIRECT", false);
  if (is_direct && found.rank == 0)
    std::cerr << "placid-info: passing device memory to MPI. If that crashes, "
                 "PLACID_MPI_DIRECT=off avoids it.\n";
  const runtime_options options{.on_unreported = [](const error& /*follows_the_first*/) {}};
  const std::size_t first = found.checks.size();
  check_messages(timer, *own, options, found);
  const bool has_loops = loops_run_on_gpus() || !found.driver || found.driver->simulated;
  for (const auto& [name, body] : {std::pair("halos across ranks", &check_halos),
                                   {"a reduction across ranks", &check_reduction}}) {
    mpi::runtime all(MPI_COMM_WORLD, has_loops ? *own : machine::host(), options);
    found.checks.push_back(run_check(timer, name, [&all, body = body] { body(all); }));
  }
  for (check_result& each : std::span(found.checks).subspan(first)) {
    if (each.found == check_result::outcome::failed && is_direct)
      each.why += "; try PLACID_MPI_DIRECT=off";
  }
}

std::vector<std::string> gather(const std::string& own) {
  int rank = 0;
  int size = 1;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  if (rank > 0) {
    MPI_Send(own.data(), static_cast<int>(own.size()), MPI_CHAR, 0, 0, MPI_COMM_WORLD);
    return {};
  }
  std::vector<std::string> all{own};
  for (int other = 1; other < size; ++other) {
    MPI_Status status;
    MPI_Probe(other, 0, MPI_COMM_WORLD, &status);
    int length = 0;
    MPI_Get_count(&status, MPI_CHAR, &length);
    MPI_Recv(all.emplace_back(length, 0).data(), length, MPI_CHAR, other, 0, MPI_COMM_WORLD,
             MPI_STATUS_IGNORE);
  }
  return all;
}

}  // namespace info
