# What placid-info, the tests, the examples and the benchmarks share.

# PLACID_REQUIRE_PACKAGES turns a program that would be left out into an error.
function(placid_leave_out what packages)
  if(PLACID_REQUIRE_PACKAGES)
    message(FATAL_ERROR "${what} needs ${packages}; ./dev installs them")
  endif()
  message(STATUS "Placid: leaving out ${what}, which needs ${packages}")
endfunction()

function(placid_add_program name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE placid::placid)
  placid_set_warnings(${name})
endfunction()
