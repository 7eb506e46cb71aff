find_package(GTest CONFIG QUIET)
find_package(nlohmann_json CONFIG QUIET)
if(NOT TARGET GTest::gmock)
  placid_leave_out("the tests" "GoogleTest and GoogleMock")
  return()
endif()
include(GoogleTest)
find_package(TBB REQUIRED)
include(docs/snippets.cmake)

# As CI builds them, which is quicker too. Editors need each file by itself.
if(NOT DEFINED CMAKE_UNITY_BUILD AND NOT CMAKE_EXPORT_COMPILE_COMMANDS)
  set(CMAKE_UNITY_BUILD ON)
  set(CMAKE_UNITY_BUILD_BATCH_SIZE 12)
endif()

add_library(test_support STATIC support/algorithm_program.cpp support/caller.cpp support/chain_program.cpp
                                support/machines.cpp support/mesh_program.cpp support/patch_program.cpp
                                support/plans.cpp support/work.cpp)
target_include_directories(test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR} ${CMAKE_CURRENT_BINARY_DIR}
                                               ${PROJECT_SOURCE_DIR}/runtime)
target_link_libraries(test_support PUBLIC placid::placid GTest::gmock GTest::gtest_main)
# The tests' own code need not be fast, and optimising it takes most of the build.
if(NOT PLACID_SANITIZE)
  target_compile_options(test_support PUBLIC $<$<AND:$<COMPILE_LANGUAGE:CXX>,$<CONFIG:Release>>:-O1>)
  string(REPLACE -O3 -O1 CMAKE_CUDA_FLAGS_RELEASE "${CMAKE_CUDA_FLAGS_RELEASE}")
elseif(PLACID_SANITIZE STREQUAL "address,undefined")
  # So do UBSan's checks of each pointer. ASan finds most of the same, and the library has both.
  target_compile_options(test_support PUBLIC
                         -fno-sanitize=alignment,null,object-size,pointer-overflow,vptr)
endif()
set(PLACID_TEST_FLAGS "" CACHE STRING "More compiler flags for the tests' own code")
target_compile_options(test_support PUBLIC ${PLACID_TEST_FLAGS})
placid_set_warnings(test_support)

# Under a sanitizer, starting and ending a process takes longer than most tests do.
function(placid_run_in_shards name)
  set(shards 12)
  foreach(shard RANGE 1 ${shards})
    math(EXPR index "${shard} - 1")
    add_test(NAME ${name}.shard_${shard} COMMAND ${name} --gtest_brief=1)
    set_tests_properties(${name}.shard_${shard} PROPERTIES TIMEOUT 900
                         ENVIRONMENT "GTEST_TOTAL_SHARDS=${shards};GTEST_SHARD_INDEX=${index}")
  endforeach()
endfunction()

function(placid_add_tests name)
  placid_add_program(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE test_support)
  if(PLACID_SANITIZE)
    placid_run_in_shards(${name})
    return()
  endif()
  # Loading the CUDA libraries from a cold disk can outlast the default of 5 s.
  set(discovery DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES DISCOVERY_TIMEOUT 120)
  # While a test fills the GPU, other processes' managed memory would be oversubscribed.
  set(fills_the_gpu *takes_most_of_the_gpu*)
  gtest_discover_tests(${name} ${discovery} TEST_FILTER -${fills_the_gpu} PROPERTIES TIMEOUT 300)
  gtest_discover_tests(${name} ${discovery} TEST_FILTER ${fills_the_gpu}
                       PROPERTIES TIMEOUT 300 RUN_SERIAL ON)
endfunction()

placid_compile_for_gpus(embedding/bounds_test.cpp embedding/callers_capture_test.cpp
                        gpu/mdspan_test.cpp support/work.cpp grids/combining_test.cpp grids/grid_loops_test.cpp
                        execute/loops_test.cpp observe/check_test.cpp observe/unoptimised_test.cpp
                        random/random_program_test.cpp coherence/skipped_cells_test.cpp grids/nan_test.cpp
                        replay/steps_test.cpp submit/adoption_test.cpp support/mesh_program.cpp grids/meshes_test.cpp
                        grids/teams_test.cpp support/algorithm_program.cpp replay/nested_loops_test.cpp
                        support/chain_program.cpp memory/chains_test.cpp support/patch_program.cpp)
placid_add_tests(placid_tests
  bindings/c_defaults_test.cpp
  bindings/c_interface_test.cpp
  coherence/late_failure_test.cpp
  coherence/regions_test.cpp
  coherence/skipped_cells_test.cpp
  coherence/placeless_test.cpp
  coherence/side_copies_test.cpp
  driver/contract_test.cpp
  driver/simulated_test.cpp
  embedding/bounds_test.cpp
  embedding/buffers_test.cpp
  embedding/callers_capture_test.cpp
  embedding/callers_streams_test.cpp
  embedding/hosting_test.cpp
  embedding/layouts_test.cpp
  execute/driver_failures_test.cpp
  execute/failures_test.cpp
  execute/gathering_test.cpp
  execute/host_chains_test.cpp
  execute/kernel_tables_test.cpp
  execute/loops_test.cpp
  execute/tasks_test.cpp
  execute/unreported_test.cpp
  geometry/geometry_test.cpp
  geometry/row_set_test.cpp
  grids/algorithms_test.cpp
  grids/combining_test.cpp
  grids/composite_test.cpp
  grids/grid_loops_test.cpp
  grids/grid_refusals_test.cpp
  grids/mesh_refusals_test.cpp
  grids/meshes_test.cpp
  grids/teams_test.cpp
  grids/nan_test.cpp
  grids/patches_test.cpp
  memory/chains_test.cpp
  memory/control_test.cpp
  memory/eviction_order_test.cpp
  memory/eviction_test.cpp
  memory/fragments_test.cpp
  memory/resize_test.cpp
  memory/window_test.cpp
  observe/check_test.cpp
  observe/races_test.cpp
  observe/report_test.cpp
  observe/stray_indices_test.cpp
  observe/traffic_warnings_test.cpp
  observe/unoptimised_test.cpp
  places/extension_test.cpp
  places/fuzz_test.cpp
  places/node_test.cpp
  places/places_test.cpp
  plan/mesh_plan_test.cpp
  plan/plan_test.cpp
  random/access_lists_test.cpp
  random/fragments_test.cpp
  random/random_chain_test.cpp
  random/random_mesh_test.cpp
  random/random_patch_test.cpp
  random/random_program_test.cpp
  random/stage.cpp
  replay/automatic_test.cpp
  replay/frozen_test.cpp
  replay/nested_loops_test.cpp
  replay/recording_test.cpp
  replay/repeat_while_test.cpp
  replay/step_cache_test.cpp
  replay/steps_test.cpp
  schedule/clock_test.cpp
  schedule/earliest_finish_test.cpp
  schedule/policy_test.cpp
  submit/adoption_test.cpp
  submit/data_test.cpp
  submit/misuse_test.cpp
  submit/usage_error_test.cpp)
target_link_libraries(placid_tests PRIVATE TBB::tbb)
set_source_files_properties(bindings/c_defaults_test.cpp observe/check_test.cpp PROPERTIES
                            SKIP_UNITY_BUILD_INCLUSION ON)
set_source_files_properties(observe/unoptimised_test.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON
                            COMPILE_OPTIONS -O0)

find_program(PLACID_GRAPHVIZ gvpr)
if(nlohmann_json_FOUND AND PLACID_GRAPHVIZ)
  target_sources(placid_tests PRIVATE observe/graph_test.cpp observe/trace_test.cpp)
  target_link_libraries(placid_tests PRIVATE nlohmann_json::nlohmann_json)
else()
  placid_leave_out("the tests of traces and graphs" "nlohmann/json and Graphviz")
endif()

if(PLACID_CUDA)
  target_sources(placid_tests PRIVATE
    driver/cuda_abi_test.cpp gpu/capture_test.cu gpu/cuda_interop_test.cu gpu/host_compiled_loop.cpp
    gpu/embedding_test.cu gpu/long_lists_test.cu gpu/mdspan_test.cpp)
  placid_unify_for_gpus(placid_tests embedding/bounds_test.cpp embedding/callers_capture_test.cpp
    execute/loops_test.cpp gpu/capture_test.cu gpu/cuda_interop_test.cu gpu/embedding_test.cu
    gpu/long_lists_test.cu gpu/mdspan_test.cpp grids/combining_test.cpp grids/grid_loops_test.cpp random/random_program_test.cpp
    coherence/skipped_cells_test.cpp grids/nan_test.cpp replay/steps_test.cpp submit/adoption_test.cpp
    grids/meshes_test.cpp replay/nested_loops_test.cpp)
  target_link_libraries(placid_tests PRIVATE CUDA::toolkit)
  find_file(CUDA_STUB stubs/libcuda.so HINTS ${CUDAToolkit_LIBRARY_DIR} ${CUDAToolkit_TARGET_DIR}/lib64 REQUIRED)
  set_source_files_properties(driver/cuda_abi_test.cpp PROPERTIES
                              COMPILE_DEFINITIONS "CUDA_STUB=\"${CUDA_STUB}\"")
endif()

if(TARGET placid_hdf5)
  add_subdirectory(checkpoints)
endif()
# What random/soak.sh runs.
add_custom_target(placid_soaked)
add_dependencies(placid_soaked placid_tests)
if(TARGET placid_mpi)
  add_subdirectory(ranks)
  add_dependencies(placid_soaked placid_mpi_tests)
endif()

# The sanitizers have an operator new of their own, and nothing to say about packaging.
if(PLACID_SANITIZE)
  return()
endif()
placid_add_tests(placid_heap_tests execute/heap_test.cpp)
placid_compile_for_gpus(docs/docs_test.cpp)
placid_add_tests(placid_docs_tests docs/docs_test.cpp)
add_subdirectory(package)

if(TARGET cholesky)
  placid_add_tests(placid_example_tests examples/cholesky_test.cpp examples/matrix_market_test.cpp
                   examples/programs_test.cpp)
  target_link_libraries(placid_example_tests PRIVATE cholesky_tasks matrix_market PNG::PNG)
  add_dependencies(placid_example_tests axpy cholesky conjugate_gradient framework guarded_place
                   heat3d matrix_product mesh nas_cg nas_mg particles weather)
  if(TARGET placid-info AND nlohmann_json_FOUND)
    target_sources(placid_example_tests PRIVATE observe/info_test.cpp)
    target_link_libraries(placid_example_tests PRIVATE nlohmann_json::nlohmann_json)
    add_dependencies(placid_example_tests placid-info)
  endif()
  if(PLACID_NVTX)
    add_library(nvtx_listener MODULE observe/nvtx_listener.cpp)
    target_include_directories(nvtx_listener SYSTEM PRIVATE ${PLACID_NVTX})
    add_dependencies(placid_example_tests nvtx_listener)
  endif()
endif()
