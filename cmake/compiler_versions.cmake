# Refuses a compiler that is older than those that CI builds with, before it fails with pages of
# errors. Other makes of compiler may try.
set(oldest_GNU 11)
set(oldest_Clang 16)
set(oldest ${oldest_${CMAKE_CXX_COMPILER_ID}})
if(oldest AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS oldest)
  message(FATAL_ERROR "Placid needs GCC ${oldest_GNU}, Clang ${oldest_Clang} or later, but ${CMAKE_CXX_COMPILER} is "
                      "${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}. Name a newer one in a new build "
                      "folder, as in -DCMAKE_CXX_COMPILER=clang++-${oldest_Clang}.")
endif()
