# placid::mpi.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(placid_mpi ${sources})
target_link_libraries(placid_mpi PUBLIC MPI::MPI_CXX)
placid_make_component(mpi)
