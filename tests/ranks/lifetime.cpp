// Programs that start and end MPI in each way. The argument says which; it prints what it met.
#include <iostream>
#include <placid/mpi.hpp>
#include <string_view>

using namespace placid;

int main(int argc, char** argv) try {
  const std::string_view way = argc > 1 ? argv[1] : "";
  int level = 0;
  if (way == "single") MPI_Init(nullptr, nullptr);
  if (way == "early") MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &level);
  int value = 0;
  mpi::runtime rt;
  runtime own(machine::host());
  const mpi::communicator ranks(own);
  const auto x = rt.adopt(&value);
  rt.task(mpi::on_rank(rt.size() - 1), x.write(), [](view<int, 0> to) { to() = 42; });
  way == "early" ? void(MPI_Finalize()) : x.detach();
  std::cout << "value " << value << '\n';
  rt.wait();
} catch (const usage_error& problem) {
  std::cout << problem.what() << '\n';
  int is_finalized = 0;
  MPI_Finalized(&is_finalized);
  if (is_finalized == 0) MPI_Finalize();
}
