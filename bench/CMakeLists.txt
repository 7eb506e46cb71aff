# The peers are optional: without one, its rows are reported as not measured.
find_package(benchmark QUIET)
find_package(TBB REQUIRED)
find_package(OpenMP COMPONENTS CXX)
if(NOT (benchmark_FOUND AND OpenMP_CXX_FOUND AND TARGET cholesky_tasks))
  placid_leave_out("the benchmarks" "Google Benchmark, OpenMP and the Cholesky example")
  return()
endif()

placid_add_program(placid_bench main.cpp eviction_cases.cpp grid_cases.cpp growth_cases.cpp
                   host_algorithm_cases.cpp host_cases.cpp host_chain_cases.cpp host_pattern_cases.cpp
                   language_cases.cpp placement_cases.cpp)
target_include_directories(placid_bench PRIVATE ${PROJECT_SOURCE_DIR}/runtime ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(placid_bench PRIVATE cholesky_tasks benchmark::benchmark OpenMP::OpenMP_CXX TBB::tbb)

if(TARGET placid_hdf5)
  target_sources(placid_bench PRIVATE feature_growth_cases.cpp)
  target_link_libraries(placid_bench PRIVATE placid::hdf5)
  target_compile_definitions(placid_bench PRIVATE WITH_HDF5)
endif()

if(TARGET placid_mpi)
  placid_add_program(placid_mpi_bench ranks.cpp)
  target_include_directories(placid_mpi_bench PRIVATE ${PROJECT_SOURCE_DIR}/runtime
                             ${PROJECT_SOURCE_DIR}/examples)
  target_link_libraries(placid_mpi_bench PRIVATE placid::mpi benchmark::benchmark)
endif()

find_package(PkgConfig)
pkg_search_module(starpu QUIET IMPORTED_TARGET starpu-1.4 starpu-1.3)
if(starpu_FOUND)
  target_sources(placid_bench PRIVATE starpu_cases.cpp)
  target_link_libraries(placid_bench PRIVATE PkgConfig::starpu)
  target_compile_definitions(placid_bench PRIVATE WITH_STARPU)
endif()

if(NOT PLACID_CUDA)
  return()
endif()
set(gpu_cases chain_cases.cu checkpoint_cases.cu gpu_pattern_cases.cu handwritten_cases.cu mesh_cases.cu
              nas_cg_cases.cu nested_loop_cases.cu patch_cases.cu placement_gpu_cases.cu placid_gpu_cases.cu
              replay_cases.cu scaling_cases.cu team_cases.cu)
target_sources(placid_bench PRIVATE ${gpu_cases} algorithm_cases.cu multigrid_cases.cu nas_mg_cases.cu
                                    weather_cases.cu compile_cases.cpp)
placid_unify_for_gpus(placid_bench ${gpu_cases})
target_link_libraries(placid_bench PRIVATE atmosphere cg_solver mg_solver placid::hdf5 CUDA::cusparse)
target_compile_definitions(placid_bench PRIVATE WITH_NVCC)
set_source_files_properties(compile_cases.cpp PROPERTIES COMPILE_DEFINITIONS
                            "NVCC=\"${CMAKE_CUDA_COMPILER}\";SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\"")

find_path(CUDASTF_INCLUDE_DIR cuda/experimental/stf.cuh PATH_SUFFIXES cccl
          HINTS ${PROJECT_SOURCE_DIR}/build/cccl/include)
if(CUDASTF_INCLUDE_DIR)
  set_property(SOURCE compile_cases.cpp APPEND PROPERTY COMPILE_DEFINITIONS
               "CUDASTF_DIR=\"${CUDASTF_INCLUDE_DIR}\"")
  # CUDASTF links the driver, so a program that holds it cannot start on a machine without a GPU.
  option(PLACID_BENCH_CUDASTF "Link CUDASTF's cases into the benchmarks" OFF)
endif()
if(CUDASTF_INCLUDE_DIR AND PLACID_BENCH_CUDASTF)
  add_library(cudastf_cases OBJECT cudastf_cases.cu)
  # A plain -I, so that these headers win over the toolkit's older CCCL.
  target_compile_options(cudastf_cases PRIVATE -I${CUDASTF_INCLUDE_DIR})
  target_link_libraries(cudastf_cases PRIVATE cholesky_tasks benchmark::benchmark)
  target_link_libraries(placid_bench PRIVATE cudastf_cases CUDA::cuda_driver)
  target_compile_definitions(placid_bench PRIVATE WITH_CUDASTF)
endif()
