# The tests of placid::hdf5, but for those on ranks.
add_library(checkpoint_support OBJECT disk.cpp random_program.cpp)
target_link_libraries(checkpoint_support PUBLIC test_support placid::hdf5)
placid_set_warnings(checkpoint_support)

add_library(checkpoint_tests OBJECT docs_test.cpp failing_calls_test.cpp faults_test.cpp random_test.cpp
                                    round_trip_test.cpp)
target_link_libraries(checkpoint_tests PRIVATE checkpoint_support HDF5::HDF5)
placid_set_warnings(checkpoint_tests)
target_link_libraries(placid_tests PRIVATE checkpoint_support checkpoint_tests)

function(placid_has_h5py result python)
  execute_process(COMMAND ${python} -c "import h5py" RESULT_VARIABLE failed OUTPUT_QUIET ERROR_QUIET)
  if(failed)
    set(${result} OFF PARENT_SCOPE)
  endif()
endfunction()
find_program(PLACID_H5PY python3 VALIDATOR placid_has_h5py DOC "A Python that has h5py")
if(NOT PLACID_H5PY)
  placid_leave_out("the tests of checkpoints' formats and restarts" "h5py")
  return()
endif()
target_sources(checkpoint_tests PRIVATE formats_test.cpp)
target_compile_definitions(checkpoint_tests PRIVATE PYTHON_WITH_H5PY="${PLACID_H5PY}"
                                                    CHECKPOINT_TESTS="${CMAKE_CURRENT_SOURCE_DIR}")

if(NOT TARGET heat3d)
  return()
endif()
set(heat3d_run --n 30 --steps 60)
set(weather_run --nx 60 --nz 30 --time 60)
foreach(example heat3d weather)
  foreach(machine host sim:devices=4)
    set(name restart.${example}_survives_being_killed_on_${machine})
    add_test(NAME ${name} COMMAND ${PLACID_H5PY} ${CMAKE_CURRENT_SOURCE_DIR}/kill_and_restart.py 8
                                  $<TARGET_FILE:${example}> ${${example}_run})
    set_tests_properties(${name} PROPERTIES TIMEOUT 300 ENVIRONMENT PLACID_MACHINE=${machine})
  endforeach()
endforeach()
