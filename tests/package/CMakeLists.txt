# Every way of using Placid from another project, and the promises that its headers make.

set(prefix "${CMAKE_CURRENT_BINARY_DIR}/installed here")

function(placid_test_consumer way language folder)
  set(name package.${way}_serves_a_${language}_program)
  add_test(NAME ${name} COMMAND ${CMAKE_CTEST_COMMAND}
    --build-and-test ${CMAKE_CURRENT_SOURCE_DIR}/consumer ${CMAKE_CURRENT_BINARY_DIR}/${folder}
    --build-generator ${CMAKE_GENERATOR} --build-noclean
    --build-options -DWAY=${way} -DMAIN_LANGUAGE=${language} -DPLACID_SOURCE=${PROJECT_SOURCE_DIR}
                    -DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER} -DTBB_DIR=${TBB_DIR} ${ARGN}
    --test-command consumer)
  set_tests_properties(${name} PROPERTIES TIMEOUT 600)
  if(way STREQUAL find_package)
    set_tests_properties(${name} PROPERTIES FIXTURES_REQUIRED installed)
  endif()
endfunction()

function(placid_test_pkg_config what source)
  add_test(NAME package.pkg_config_serves_${what}
           COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/with_pkg_config.sh ${prefix}/${CMAKE_INSTALL_LIBDIR}/pkgconfig
                   ${PROJECT_SOURCE_DIR}/${source} ${ARGN})
  set_tests_properties(package.pkg_config_serves_${what} PROPERTIES FIXTURES_REQUIRED installed TIMEOUT 120
                       SKIP_REGULAR_EXPRESSION "Skipped: ")
endfunction()

# These two take turns in one build folder, so that the library is compiled once.
set(PLACID_CONSUMER_COMPILER ${CMAKE_CXX_COMPILER} CACHE FILEPATH "For the test projects that build Placid from source")
placid_test_consumer(add_subdirectory CXX from_source -DCMAKE_CXX_COMPILER=${PLACID_CONSUMER_COMPILER})
placid_test_consumer(FetchContent CXX from_source -DCMAKE_CXX_COMPILER=${PLACID_CONSUMER_COMPILER})
set_tests_properties(package.add_subdirectory_serves_a_CXX_program
                     package.FetchContent_serves_a_CXX_program PROPERTIES RESOURCE_LOCK from_source)
if(PLACID_INSTALL)
  add_test(NAME package.installs COMMAND ${CMAKE_COMMAND} --install ${PROJECT_BINARY_DIR} --prefix ${prefix})
  set_tests_properties(package.installs PROPERTIES FIXTURES_SETUP installed TIMEOUT 60)
  placid_test_consumer(find_package CXX found -DCMAKE_PREFIX_PATH=${prefix})
  placid_test_consumer(find_package C found_by_c -DCMAKE_PREFIX_PATH=${prefix})
  # From a new folder each time, since a second configuration can hide a fault of the first.
  add_test(NAME package.serves_the_tutorial COMMAND ${CMAKE_CTEST_COMMAND}
    --build-and-test ${tutorial_project} ${CMAKE_CURRENT_BINARY_DIR}/tutorial
    --build-generator ${CMAKE_GENERATOR}
    --build-options --fresh -DCMAKE_PREFIX_PATH=${prefix} -DTBB_DIR=${TBB_DIR} --test-command plate)
  set_tests_properties(package.serves_the_tutorial PROPERTIES FIXTURES_REQUIRED installed TIMEOUT 600)
  if(TARGET placid_mpi)
    placid_test_consumer(find_package MPI found_with_mpi -DCMAKE_PREFIX_PATH=${prefix})
  endif()
  if(TARGET placid_hdf5)
    placid_test_consumer(find_package HDF5 found_with_hdf5 -DCMAKE_PREFIX_PATH=${prefix})
  endif()
  find_program(GFORTRAN gfortran)
  if(GFORTRAN)
    placid_test_consumer(find_package Fortran found_by_fortran -DCMAKE_PREFIX_PATH=${prefix})
    placid_test_pkg_config(c examples/embedding/smooth.c)
    placid_test_pkg_config(fortran tests/bindings/fortran_test.f90)
    set_tests_properties(package.pkg_config_serves_fortran PROPERTIES ENVIRONMENT PLACID_MACHINE=sim:devices=2)
    if(PLACID_CUDA)
      placid_test_pkg_config(fortran_on_a_gpu tests/gpu/fortran_device_test.f90 $<TARGET_FILE:CUDA::cudart_static>)
    endif()
  else()
    placid_leave_out("the Fortran tests" "gfortran")
  endif()
  if(PLACID_CUDA)
    placid_test_consumer(find_package CUDA found_by_nvcc -DCMAKE_PREFIX_PATH=${prefix}
                         -DCMAKE_CUDA_COMPILER=${CMAKE_CUDA_COMPILER})
  endif()
endif()

add_test(NAME package.each_header_stands_alone_without_cuda_or_tbb
         COMMAND ${CMAKE_COMMAND} -DCOMPILER=${CMAKE_CXX_COMPILER}
                 -DHEADERS=${PROJECT_SOURCE_DIR}/include -P ${CMAKE_CURRENT_SOURCE_DIR}/headers.cmake)
set_tests_properties(package.each_header_stands_alone_without_cuda_or_tbb PROPERTIES TIMEOUT 300)

add_test(NAME package.compiles_for_the_gpus_that_are_there
         COMMAND ${CMAKE_COMMAND} -DSOURCE=${PROJECT_SOURCE_DIR} -DGENERATOR=${CMAKE_GENERATOR}
                 -DFOLDER=${CMAKE_CURRENT_BINARY_DIR}/architectures
                 -P ${CMAKE_CURRENT_SOURCE_DIR}/architectures.cmake)
set_tests_properties(package.compiles_for_the_gpus_that_are_there PROPERTIES TIMEOUT 60)

function(placid_test_mistake macro explanation)
  add_test(NAME package.compiler_explains_${macro}
           COMMAND ${CMAKE_CXX_COMPILER} -std=c++20 -fsyntax-only -D${macro}
                   -I${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_SOURCE_DIR}/mistakes.cpp)
  set_tests_properties(package.compiler_explains_${macro} PROPERTIES TIMEOUT 60
                       PASS_REGULAR_EXPRESSION "failed[^\n]*${explanation}")
endfunction()

add_library(no_mistakes OBJECT mistakes.cpp)
target_link_libraries(no_mistakes PRIVATE placid::placid)
placid_test_mistake(WRITES_A_READ "view<const T, N> for a read")
placid_test_mistake(REDUCES_BY_VALUE "or its result is lost")
placid_test_mistake(OMITS_THE_ACCESS "not the array itself")
