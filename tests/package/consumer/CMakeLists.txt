# A user's project. WAY says how it finds Placid, and MAIN_LANGUAGE which compiler takes its source.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX ${MAIN_LANGUAGE})

if(WAY STREQUAL find_package)
  find_package(placid 0.1 REQUIRED)
elseif(WAY STREQUAL add_subdirectory)
  add_subdirectory(${PLACID_SOURCE} _deps/placid-build)  # where FetchContent builds it
else()
  include(FetchContent)
  FetchContent_Declare(placid SOURCE_DIR ${PLACID_SOURCE})
  FetchContent_MakeAvailable(placid)
endif()

if(NOT WAY STREQUAL find_package)
  get_directory_property(folders DIRECTORY ${PLACID_SOURCE} SUBDIRECTORIES)
  get_property(languages GLOBAL PROPERTY ENABLED_LANGUAGES)
  if(NOT folders STREQUAL "${PLACID_SOURCE}/runtime" OR CUDA IN_LIST languages)
    message(FATAL_ERROR "Placid brought more than its library: ${folders}; ${languages}")
  endif()
endif()

add_executable(consumer ${PLACID_SOURCE}/examples/axpy.cpp)
set_source_files_properties(${PLACID_SOURCE}/examples/axpy.cpp PROPERTIES LANGUAGE ${MAIN_LANGUAGE})
target_link_libraries(consumer PRIVATE placid::placid)
