# The tests of placid::mpi. One program holds most, and runs on one to four ranks.
placid_compile_for_gpus(meshes_test.cpp messages_test.cpp random_ranks_test.cpp spread_test.cpp steps_test.cpp)
placid_add_program(placid_mpi_tests main.cpp algorithms_test.cpp defaults_test.cpp docs_test.cpp failing_calls_test.cpp
                   faults_test.cpp meshes_test.cpp messages_test.cpp node_test.cpp parts_test.cpp
                   random_ranks_test.cpp spread_test.cpp steps_test.cpp strict_mpi.cpp)
placid_unify_for_gpus(placid_mpi_tests messages_test.cpp random_ranks_test.cpp spread_test.cpp steps_test.cpp)
# Its `word` is not that of kernels.hpp.
set_source_files_properties(meshes_test.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_link_libraries(placid_mpi_tests PRIVATE placid::mpi test_support)
if(TARGET placid_hdf5)
  target_sources(placid_mpi_tests PRIVATE checkpoints_test.cpp)
  set_source_files_properties(checkpoints_test.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  target_link_libraries(placid_mpi_tests PRIVATE checkpoint_support)
endif()
if(TARGET atmosphere)
  target_sources(placid_mpi_tests PRIVATE weather_test.cpp)
  target_link_libraries(placid_mpi_tests PRIVATE atmosphere)
endif()

# Open MPI must be told that root, and more ranks than cores, are meant. It leaks as it starts.
set(permissions OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
                OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
                ASAN_OPTIONS=detect_leaks=0)

# placid_add_mpi_test(name ranks machine expected-output target arguments...)
function(placid_add_mpi_test name ranks machine output target)
  add_test(NAME mpi.${name} COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} ${ranks}
                                    $<TARGET_FILE:${target}> ${ARGN})
  set_tests_properties(mpi.${name} PROPERTIES TIMEOUT 300 PROCESSORS ${ranks}
                       ENVIRONMENT "${permissions};PLACID_MACHINE=${machine}")
  if(output)
    set_tests_properties(mpi.${name} PROPERTIES PASS_REGULAR_EXPRESSION "${output}"
                         FAIL_REGULAR_EXPRESSION "machine:.*machine:;FAILED;value 0;Primary job")
  endif()
endfunction()

if(PLACID_SANITIZE)
  placid_add_mpi_test(on_3_ranks 3 host "" placid_mpi_tests)
  return()
endif()
foreach(ranks 1 2 3 4)
  placid_add_mpi_test(on_${ranks}_ranks ${ranks} host "" placid_mpi_tests)
endforeach()

# These tests are disabled in the runs above, since they end the job.
foreach(call MPI_Comm_dup MPI_Irecv)
  set(name ends_all_ranks_if_one_fails_in_${call})
  placid_add_mpi_test(${name} 2 host "" placid_mpi_tests --gtest_also_run_disabled_tests
                      --gtest_filter=*.ends_all_ranks/${call})
  set_tests_properties(mpi.${name} PROPERTIES TIMEOUT 60 FAIL_REGULAR_EXPRESSION "went on"
                       PASS_REGULAR_EXPRESSION "Placid: ending all ranks, since ${call} failed")
endforeach()

placid_add_program(mpi_lifetime lifetime.cpp)
target_link_libraries(mpi_lifetime PRIVATE placid::mpi)
placid_add_mpi_test(is_started_and_ended_if_nobody_has 2 host "value 42.*value 42" mpi_lifetime)
placid_add_mpi_test(may_be_finalized_before_a_runtime_ends 2 host
                    "value 42.*has been finalized" mpi_lifetime early)
placid_add_mpi_test(without_threads_is_refused 1 host "MPI_THREAD_MULTIPLE" mpi_lifetime single)

if(TARGET placid-info)
  placid_add_mpi_test(placid_info_checks_the_ranks 3 sim:node=6,memory=4M
                      "rank 2 -> rank 0.*GPU 4, GPU 5.*passed    halos across ranks.*checks    0 of"
                      placid-info --check)
endif()

if(NOT TARGET weather)
  return()
endif()
placid_add_mpi_test(ring_keeps_its_mean 3 sim "^the mean is still 1\n$" ring)
placid_add_mpi_test(nas_cg_passes_class_W 3 host "passed" nas_cg --class W)
placid_add_mpi_test(nas_mg_passes_class_S 3 sim "passed" nas_mg --class S)
placid_add_mpi_test(nas_mg_passes_class_W 3 host "passed" nas_mg --class W)
placid_add_mpi_test(heat3d_passes 4 sim "machine: 4 ranks.*passed" heat3d --n 21 --steps 9 --grid 2x2x2)
placid_add_mpi_test(heat3d_passes_with_more_ranks_than_rows 4 host "passed" heat3d --n 2 --steps 3)

placid_add_mpi_test(particles_pass 3 sim "machine: 3 ranks.*passed" particles --cells 32 --per-cell 8 --steps 131)
placid_add_mpi_test(mesh_passes 3 sim "machine: 3 ranks.*passed" mesh --n 40)

if(PLACID_H5PY)
  add_test(NAME restart.heat3d_survives_being_killed_on_3_ranks
           COMMAND ${PLACID_H5PY} ${PROJECT_SOURCE_DIR}/tests/checkpoints/kill_and_restart.py 4
                   ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} 3 $<TARGET_FILE:heat3d> --n 30 --steps 60)
  # The budget makes several windows, so that every rank writes.
  set_tests_properties(restart.heat3d_survives_being_killed_on_3_ranks PROPERTIES TIMEOUT 300 PROCESSORS 3
                       ENVIRONMENT "${permissions};PLACID_MACHINE=sim;PLACID_BUDGET=host=128K")
endif()

# The values are those of the original serial miniWeather. Only one rank may print them.
set(thermal 4.099882e-01 4.551409e-01 -4.141519e-05 1.219753e\\+01)
set(collision 4.096840e\\+00 4.096840e\\+00 -1.162820e-04 1.847407e\\+01)
set(density-current 2.872867e\\+00 3.322469e\\+00 9.364701e-04 3.385969e\\+01)
# Each case runs on both machines, and so does each number of ranks.
set(machines host sim host sim sim host sim host host host sim sim)
foreach(case thermal collision density-current)
  list(POP_FRONT ${case} max_h max_abs_h energy max_w)
  string(CONCAT output "max_h=${max_h} max_abs_h=${max_abs_h}\n"
                       "steps=600 mass_change=[^ ]* energy_change=${energy} max_w=${max_w}\n")
  foreach(ranks 1 2 3 4)
    list(POP_FRONT machines machine)
    placid_add_mpi_test(weather_reproduces_${case}_on_${ranks}_ranks_of_${machine} ${ranks} ${machine}
                        "${output}" weather --case ${case})
  endforeach()
endforeach()
