# placid::mpi.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(placid_mpi ${sources})
add_library(placid::mpi ALIAS placid_mpi)
target_include_directories(placid_mpi PRIVATE ${PROJECT_SOURCE_DIR}/runtime)
target_link_libraries(placid_mpi PUBLIC placid MPI::MPI_CXX PRIVATE Threads::Threads)
set_target_properties(placid_mpi PROPERTIES EXPORT_NAME mpi POSITION_INDEPENDENT_CODE ON
                                            VERSION ${PROJECT_VERSION} SOVERSION ${PLACID_SOVERSION})
placid_set_warnings(placid_mpi)
if(CMAKE_UNITY_BUILD OR NOT CMAKE_EXPORT_COMPILE_COMMANDS)
  set_target_properties(placid_mpi PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endif()
