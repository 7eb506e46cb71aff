# The optional libraries, each of which needs a package that the core does not.

# Makes the library placid_NAME into placid::NAME.
function(placid_make_component name)
  set(library placid_${name})
  add_library(placid::${name} ALIAS ${library})
  target_include_directories(${library} PRIVATE ${PROJECT_SOURCE_DIR}/runtime)
  target_link_libraries(${library} PUBLIC placid PRIVATE Threads::Threads)
  set_target_properties(${library} PROPERTIES EXPORT_NAME ${name} POSITION_INDEPENDENT_CODE ON
                                              VERSION ${PROJECT_VERSION} SOVERSION ${PLACID_SOVERSION})
  placid_set_warnings(${library})
  if(CMAKE_UNITY_BUILD OR NOT CMAKE_EXPORT_COMPILE_COMMANDS)
    set_target_properties(${library} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  endif()
endfunction()

find_package(Threads REQUIRED)
if(PLACID_BUILD_MPI)
  set(MPI_CXX_SKIP_MPICXX ON)
  find_package(MPI 3.1 QUIET COMPONENTS CXX)
  if(MPI_FOUND)
    add_subdirectory(runtime/ranks)
  else()
    placid_leave_out("placid::mpi" "MPI")
  endif()
endif()

if(PLACID_BUILD_HDF5)
  enable_language(C)  # which the search for HDF5 needs
  find_package(HDF5 1.10.2 QUIET COMPONENTS C)
  if(HDF5_FOUND)
    add_subdirectory(runtime/hdf5)
  else()
    placid_leave_out("placid::hdf5" "HDF5")
  endif()
endif()
