# What find_package(placid) reads. It defines placid::placid, and placid::fortran if the project has
# enabled that language.
if(NOT CMAKE_CXX_COMPILER_LOADED)
  enable_language(CXX)  # for its standard library
endif()
include(CMakeFindDependencyMacro)
find_dependency(TBB)
find_dependency(Threads)
include(${CMAKE_CURRENT_LIST_DIR}/placid-targets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/placid-cuda-standard.cmake)
placid_require_cuda_20(placid::placid 1)
include(${CMAKE_CURRENT_LIST_DIR}/placid-fortran.cmake)
get_target_property(placid_headers placid::placid INTERFACE_INCLUDE_DIRECTORIES)
placid_define_fortran(${placid_headers}/placid/fortran)
