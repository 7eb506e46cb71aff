# A project of its own, which uses an installed Placid as yours would. `./dev frameworks` builds it.
cmake_minimum_required(VERSION 3.25)
project(placid_frameworks C CXX)

option(FOR_GPUS "Compile the loops of the Eigen, PETSc and AMReX programs with nvcc" OFF)
if(FOR_GPUS)
  enable_language(CUDA)
endif()
find_package(placid REQUIRED GLOBAL)

find_package(Eigen3 REQUIRED GLOBAL)
add_library(with_eigen INTERFACE)
target_link_libraries(with_eigen INTERFACE placid::placid Eigen3::Eigen)

# Debian's Kokkos is a part of Trilinos, whose package files do not work by themselves.
find_path(KOKKOS_HEADERS Kokkos_Core.hpp PATH_SUFFIXES trilinos REQUIRED)
find_library(KOKKOS_LIBRARY NAMES kokkoscore trilinos_kokkoscore REQUIRED)
add_library(with_kokkos INTERFACE)
target_include_directories(with_kokkos SYSTEM INTERFACE ${KOKKOS_HEADERS})
target_link_libraries(with_kokkos INTERFACE placid::placid ${KOKKOS_LIBRARY})

find_package(PkgConfig REQUIRED)
pkg_check_modules(petsc REQUIRED IMPORTED_TARGET GLOBAL PETSc)
set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI REQUIRED COMPONENTS CXX GLOBAL)
add_library(with_petsc INTERFACE)
target_link_libraries(with_petsc INTERFACE placid::placid PkgConfig::petsc MPI::MPI_CXX)

# AMReX's package files need a newer CMake than Debian 12 has.
find_path(AMREX_HEADERS AMReX.H HINTS ${AMReX_ROOT}/include REQUIRED)
find_library(AMREX_LIBRARY amrex_3d HINTS ${AMReX_ROOT}/lib REQUIRED)
find_package(OpenMP REQUIRED GLOBAL)
add_library(with_amrex INTERFACE)
target_include_directories(with_amrex SYSTEM INTERFACE ${AMREX_HEADERS})
target_link_libraries(with_amrex INTERFACE placid::placid ${AMREX_LIBRARY} OpenMP::OpenMP_CXX)

foreach(program eigen_cloud kokkos_scans petsc_poisson amrex_heat)
  string(REGEX MATCH "^[a-z]+" framework ${program})
  add_executable(${program} ${program}.cpp)
  target_link_libraries(${program} PRIVATE with_${framework})
  if(FOR_GPUS AND NOT framework STREQUAL kokkos)
    set_source_files_properties(${program}.cpp PROPERTIES LANGUAGE CUDA)
  endif()
endforeach()
