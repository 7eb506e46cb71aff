# Compiles each public header by itself, and looks at everything that it includes.
file(GLOB_RECURSE headers ${HEADERS}/placid/*.hpp)
list(FILTER headers EXCLUDE REGEX "/(mpi|python|frameworks/[a-z]+).hpp$")  # those that need another package
if(NOT headers)
  message(FATAL_ERROR "there are no headers in ${HEADERS}")
endif()
foreach(header IN LISTS headers)
  execute_process(COMMAND ${COMPILER} -std=c++20 -fsyntax-only -I${HEADERS} -include ${header}
                          -x c++ /dev/null -MD -MF /dev/stdout
                  RESULT_VARIABLE failed OUTPUT_VARIABLE included ERROR_VARIABLE problems)
  string(REPLACE "${HEADERS}" "" included "${included}")
  if(failed)
    message(SEND_ERROR "${header} does not compile by itself:\n${problems}")
  elseif(NOT included MATCHES "/placid/")
    message(SEND_ERROR "the compiler did not list what ${header} includes")
  elseif(included MATCHES "[^ ]*/(tbb/|cuda[a-z_]*\\.h)[^ ]*")
    message(SEND_ERROR "${header} includes ${CMAKE_MATCH_0}")
  endif()
endforeach()
