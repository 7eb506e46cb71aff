# The library. docs/design.md says what each folder is for.
find_package(TBB REQUIRED)
find_package(Threads REQUIRED)
find_path(PLACID_RAPIDJSON rapidjson/writer.h REQUIRED DOC "RapidJSON's headers, as in rapidjson-dev")
find_program(PLACID_NVCC nvcc HINTS ${CUDAToolkit_ROOT} ENV CUDA_HOME PATHS /usr/local/cuda PATH_SUFFIXES bin)
file(REAL_PATH ${PLACID_NVCC} nvcc)
cmake_path(GET nvcc PARENT_PATH toolkit_programs)
find_path(PLACID_NVTX nvtx3/nvToolsExt.h HINTS ${toolkit_programs}/../include DOC "NVTX's headers")

# A task passes through the first of these groups of folders.
function(placid_sources_in result)
  list(TRANSFORM ARGN APPEND /*.cpp)
  file(GLOB_RECURSE found CONFIGURE_DEPENDS ${ARGN})
  set(${result} ${found} PARENT_SCOPE)
endfunction()
placid_sources_in(task_path api record caller submit engine steady chains placement clock lower call arrays plan
                  residency coherence execute)
placid_sources_in(support bindings/c observe memory places driver geometry base)
add_library(placid ${task_path} ${support})
add_library(placid::placid ALIAS placid)

target_include_directories(placid
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
         $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
  PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_include_directories(placid SYSTEM PRIVATE ${PLACID_RAPIDJSON})
if(PLACID_NVTX)
  target_include_directories(placid SYSTEM PRIVATE ${PLACID_NVTX})
  target_compile_definitions(placid PRIVATE WITH_NVTX)
else()
  message(STATUS "Placid: leaving out NVTX ranges, which need the CUDA toolkit's headers")
endif()
target_compile_features(placid PUBLIC cxx_std_20)
target_compile_options(placid INTERFACE
  "$<$<COMPILE_LANG_AND_ID:CUDA,NVIDIA>:--extended-lambda;--expt-relaxed-constexpr>")
include(${PROJECT_SOURCE_DIR}/cmake/placid-cuda-standard.cmake)
placid_require_cuda_20(placid BUILD_INTERFACE)
target_link_libraries(placid PRIVATE TBB::tbb Threads::Threads ${CMAKE_DL_LIBS})
# Position-independent, so that it can go into a shared library, but without the cost of calls that
# could be interposed.
target_compile_options(placid PRIVATE -fno-semantic-interposition)
set_target_properties(placid PROPERTIES POSITION_INDEPENDENT_CODE ON VISIBILITY_INLINES_HIDDEN ON
                                        VERSION ${PROJECT_VERSION} SOVERSION ${PLACID_SOVERSION})
placid_set_warnings(placid)

# For programs that include only placid.h. It asks nothing of their C++ sources.
add_library(placid_c INTERFACE)
add_library(placid::c ALIAS placid_c)
set_target_properties(placid_c PROPERTIES EXPORT_NAME c)
target_include_directories(placid_c INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                              $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(placid_c INTERFACE $<LINK_ONLY:placid>)
include(${PROJECT_SOURCE_DIR}/cmake/placid-fortran.cmake)
placid_define_fortran(${CMAKE_CURRENT_SOURCE_DIR}/bindings/fortran)

if(PLACID_SANITIZE MATCHES thread)
  set_source_files_properties(execute/host/arena.cpp PROPERTIES COMPILE_OPTIONS -fno-sanitize=thread)
endif()

# A task passes through many small functions, and compiling them together lets them be inlined.
# Editors that read compile_commands.json need each file by itself.
if(CMAKE_UNITY_BUILD OR NOT CMAKE_EXPORT_COMPILE_COMMANDS)
  set_source_files_properties(${task_path} PROPERTIES UNITY_GROUP task_path)
  set_source_files_properties(${support} execute/timing/profiler_range.cpp PROPERTIES UNITY_GROUP support)
  set_target_properties(placid PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  # GCC's usual limits stop inlining early in so large a unit, and its wide loads of fields that were
  # just stored one by one stall. Together that is an eighth of a task's time.
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND NOT PLACID_SANITIZE AND NOT CMAKE_EXPORT_COMPILE_COMMANDS)
    target_compile_options(placid PRIVATE --param=inline-unit-growth=200 --param=max-inline-insns-auto=120
                                          --param=large-function-growth=400 -fno-tree-slp-vectorize)
  endif()
endif()
