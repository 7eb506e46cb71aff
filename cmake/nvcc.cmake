# Lets placid-info, tests, examples and benchmarks use nvcc. The library itself never needs the CUDA toolkit.

set(PLACID_CUDA OFF)
if(PLACID_USE_NVCC)
  include(CheckLanguage)
  check_language(CUDA)
  if(CMAKE_CUDA_COMPILER)
    if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
      # Machine code for the GPUs that are here, since PTX needs a driver as new as the toolkit.
      execute_process(COMMAND nvidia-smi -L RESULT_VARIABLE gpu_status OUTPUT_QUIET ERROR_QUIET)
      if(gpu_status EQUAL 0)
        set(CMAKE_CUDA_ARCHITECTURES native)
      else()
        set(CMAKE_CUDA_ARCHITECTURES 75-virtual 90-real)
      endif()
    endif()
    enable_language(CUDA)
    # If a project requires 3.25, the module of CMake 3.25 needs a library that CUDA 13 has dropped.
    set(required_cmake ${CMAKE_MINIMUM_REQUIRED_VERSION})
    set(CMAKE_MINIMUM_REQUIRED_VERSION 3.24)
    find_package(CUDAToolkit REQUIRED)
    set(CMAKE_MINIMUM_REQUIRED_VERSION ${required_cmake})
    set(PLACID_CUDA ON)
  endif()
endif()

# These .cpp files hold loops: nvcc compiles them if there is one, and the host compiler if not.
function(placid_compile_for_gpus)
  if(PLACID_CUDA)
    set_source_files_properties(${ARGN} PROPERTIES LANGUAGE CUDA)
  endif()
endfunction()

# In a unity build, has nvcc compile these sources of a target as one. Most of its time goes on the
# headers that they share, and before 3.31 CMake does this only for the host compiler.
function(placid_unify_for_gpus target)
  if(NOT (PLACID_CUDA AND CMAKE_UNITY_BUILD))
    return()
  endif()
  set(sources ${ARGN})
  set_source_files_properties(${sources} PROPERTIES HEADER_FILE_ONLY ON)
  list(TRANSFORM sources REPLACE "(.+)" "#include \"${CMAKE_CURRENT_SOURCE_DIR}/\\1\"\n")
  string(JOIN "" text ${sources})
  file(CONFIGURE OUTPUT ${target}_unity.cu CONTENT "${text}" @ONLY)
  target_sources(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${target}_unity.cu)
endfunction()
