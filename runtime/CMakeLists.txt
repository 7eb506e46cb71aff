# The library. Each folder uses only those listed after it.
find_package(TBB REQUIRED)
find_package(Threads REQUIRED)
find_path(PLACID_RAPIDJSON rapidjson/writer.h REQUIRED DOC "RapidJSON's headers, as in rapidjson-dev")
find_program(PLACID_NVCC nvcc HINTS ${CUDAToolkit_ROOT} ENV CUDA_HOME PATHS /usr/local/cuda PATH_SUFFIXES bin)
file(REAL_PATH ${PLACID_NVCC} nvcc)
cmake_path(GET nvcc PARENT_PATH toolkit_programs)
find_path(PLACID_NVTX nvtx3/nvToolsExt.h HINTS ${toolkit_programs}/../include DOC "NVTX's headers")

add_library(placid
  bindings/c/conversions.cpp
  bindings/c/data_calls.cpp
  bindings/c/stray_watch.cpp
  bindings/c/task_calls.cpp
  submit/admission.cpp
  submit/adoptions.cpp
  submit/array_description.cpp
  submit/array_reference.cpp
  submit/capturer.cpp
  submit/chooser.cpp
  submit/combining.cpp
  submit/crossings.cpp
  submit/early_checks.cpp
  submit/engine.cpp
  submit/fitting.cpp
  submit/group_admission.cpp
  submit/group_writes.cpp
  submit/hand_back.cpp
  submit/handle_watch.cpp
  submit/host_access.cpp
  submit/length_history.cpp
  submit/lifetimes.cpp
  submit/look_ahead.cpp
  submit/loop_parts.cpp
  submit/memory_control.cpp
  submit/overlaps.cpp
  submit/placement.cpp
  submit/player.cpp
  submit/process_hooks.cpp
  submit/recording.cpp
  submit/runtime.cpp
  submit/statistics.cpp
  submit/window.cpp
  observe/array_history.cpp
  observe/event_pool.cpp
  observe/graph_drawing.cpp
  observe/journal.cpp
  observe/output_file.cpp
  observe/report.cpp
  observe/scribe.cpp
  observe/sections.cpp
  observe/tallies.cpp
  observe/trace_writer.cpp
  observe/users_text.cpp
  schedule/cost_model.cpp
  schedule/durations.cpp
  schedule/forecast.cpp
  schedule/placer.cpp
  schedule/timeline.cpp
  plan/binder.cpp
  plan/body_checker.cpp
  plan/composites.cpp
  plan/eviction.cpp
  plan/groups.cpp
  plan/growth.cpp
  plan/managed.cpp
  plan/mover.cpp
  plan/planner.cpp
  plan/ranking.cpp
  plan/residency.cpp
  plan/resizing.cpp
  plan/signals.cpp
  coherence/array_state.cpp
  coherence/cell.cpp
  coherence/place_memory.cpp
  execute/arena.cpp
  execute/capture.cpp
  execute/completion.cpp
  execute/completion_watcher.cpp
  execute/device_lanes.cpp
  execute/device_set.cpp
  execute/draft.cpp
  execute/executor.cpp
  execute/failure_log.cpp
  execute/frozen_body.cpp
  execute/graph_cache.cpp
  execute/graph_launcher.cpp
  execute/host_pool.cpp
  execute/index_checks.cpp
  execute/lane.cpp
  execute/launching.cpp
  execute/loop_launch.cpp
  execute/outer_capture.cpp
  execute/performer.cpp
  execute/poison.cpp
  execute/profiler_range.cpp
  execute/replayer.cpp
  execute/status_words.cpp
  execute/stopwatch.cpp
  execute/stream.cpp
  execute/task_graph.cpp
  execute/transfer.cpp
  execute/witness.cpp
  memory/block_pool.cpp
  memory/page_range.cpp
  places/allocation.cpp
  places/buffers.cpp
  places/caller_stream.cpp
  places/clock_settings.cpp
  places/exec_places.cpp
  places/extension.cpp
  places/green_contexts.cpp
  places/page_owners.cpp
  places/parse_machine.cpp
  places/places.cpp
  places/pointers.cpp
  places/raw_memory.cpp
  places/settings.cpp
  places/topology.cpp
  places/variables.cpp
  driver/cuda/cuda_driver.cpp
  driver/cuda/cuda_graphs.cpp
  driver/cuda/cuda_lookups.cpp
  driver/cuda/loader.cpp
  driver/cuda/strided_kernels.cpp
  driver/driver.cpp
  driver/result.cpp
  driver/simulated/memory_model.cpp
  driver/simulated/simulated_captures.cpp
  driver/simulated/simulated_driver.cpp
  driver/simulated/simulated_graphs.cpp
  driver/simulated/simulated_work.cpp
  driver/simulated/stream_model.cpp
  driver/simulated/work_runner.cpp
  geometry/copy_shape.cpp
  geometry/footprint.cpp
  geometry/partition.cpp
  geometry/region.cpp
  geometry/relative_cells.cpp
  base/version.cpp
)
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
include(${PROJECT_SOURCE_DIR}/cmake/placid-fortran.cmake)
placid_define_fortran(${CMAKE_CURRENT_SOURCE_DIR}/bindings/fortran)

if(PLACID_SANITIZE MATCHES thread)
  set_source_files_properties(execute/arena.cpp PROPERTIES COMPILE_OPTIONS -fno-sanitize=thread)
endif()

# A task passes through many small functions, and compiling them together lets them be inlined.
# Editors that read compile_commands.json need each file by itself.
if(CMAKE_UNITY_BUILD OR NOT CMAKE_EXPORT_COMPILE_COMMANDS)
  get_target_property(task_path placid SOURCES)
  set(support ${task_path})
  list(FILTER task_path INCLUDE REGEX "^(submit|schedule|plan|coherence|execute)/")
  list(FILTER task_path EXCLUDE REGEX profiler_range)
  list(REMOVE_ITEM support ${task_path})
  set_source_files_properties(${task_path} PROPERTIES UNITY_GROUP task_path)
  set_source_files_properties(${support} PROPERTIES UNITY_GROUP support)
  set_target_properties(placid PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  # GCC's usual limits stop inlining early in so large a unit, and its wide loads of fields that were
  # just stored one by one stall. Together that is an eighth of a task's time.
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND NOT PLACID_SANITIZE AND NOT CMAKE_EXPORT_COMPILE_COMMANDS)
    target_compile_options(placid PRIVATE --param=inline-unit-growth=200 --param=max-inline-insns-auto=120
                                          --param=large-function-growth=400 -fno-tree-slp-vectorize)
  endif()
endif()
