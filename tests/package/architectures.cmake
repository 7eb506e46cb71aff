# Configures a small project with cmake/nvcc.cmake and a stand-in for nvidia-smi, and compares the
# architectures that it chooses. It takes Placid's SOURCE, a GENERATOR, and a FOLDER to work in.

file(WRITE ${FOLDER}/CMakeLists.txt [[
cmake_minimum_required(VERSION 3.25)
project(choice NONE)
set(PLACID_USE_NVCC ON)
set(CMAKE_CUDA_COMPILER nvcc)
# The choice is made by now. With no GPU, the real command would refuse "native".
macro(enable_language)
  message(FATAL_ERROR "chosen: <${CMAKE_CUDA_ARCHITECTURES}>")
endmacro()
include(${SOURCE}/cmake/nvcc.cmake)
]])
set(ENV{PATH} "${FOLDER}:$ENV{PATH}")
unset(ENV{CUDAARCHS})

function(expect_choice expected smi_status)
  file(WRITE ${FOLDER}/nvidia-smi "#!/bin/sh\nexit ${smi_status}\n")
  file(CHMOD ${FOLDER}/nvidia-smi PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
  execute_process(COMMAND ${CMAKE_COMMAND} --fresh -G ${GENERATOR} -S ${FOLDER} -B ${FOLDER}/build
                          -DSOURCE=${SOURCE} ${ARGN} ERROR_VARIABLE said OUTPUT_QUIET)
  if(NOT said MATCHES "chosen: <${expected}>")
    message(FATAL_ERROR "The architectures should be ${expected}, but CMake said:\n${said}")
  endif()
endfunction()

expect_choice(native 0)
expect_choice("75-virtual;90-real" 9)
expect_choice(80 0 -DCMAKE_CUDA_ARCHITECTURES=80)
