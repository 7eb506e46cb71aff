# Lets tests, examples and benchmarks use nvcc. The library itself never needs the CUDA toolkit.

set(PLACID_CUDA OFF)
if(PLACID_USE_NVCC)
  include(CheckLanguage)
  check_language(CUDA)
  if(CMAKE_CUDA_COMPILER)
    if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
      # Machine code for Hopper, and PTX that the driver compiles for anything from Turing on.
      set(CMAKE_CUDA_ARCHITECTURES 75-virtual 90-real)
    endif()
    enable_language(CUDA)
    find_package(CUDAToolkit REQUIRED)
    set(PLACID_CUDA ON)
  endif()
endif()

# These .cpp files hold loops: nvcc compiles them if there is one, and the host compiler if not.
function(placid_compile_for_gpus)
  if(PLACID_CUDA)
    set_source_files_properties(${ARGN} PROPERTIES LANGUAGE CUDA)
  endif()
endfunction()
