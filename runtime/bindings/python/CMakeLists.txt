# The extension modules of the Python package. pyproject.toml drives this.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
find_package(TBB REQUIRED)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

# The package holds the shared library, so that users' own modules can link the same one.
function(placid_add_module name library)
  nanobind_add_module(${name} STABLE_ABI NOMINSIZE NB_SUPPRESS_WARNINGS ${ARGN})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/runtime)
  target_link_libraries(${name} PRIVATE ${library})
  placid_set_warnings(${name})
  set_target_properties(${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0
                        INSTALL_RPATH $ORIGIN/${CMAKE_INSTALL_LIBDIR})
  install(TARGETS ${name} LIBRARY DESTINATION .)
  # A wheel has no links, so each version in a name would be another copy.
  set_property(TARGET ${library} PROPERTY VERSION)
  set_property(TARGET ${library} PROPERTY SOVERSION)
  set_target_properties(${library} PROPERTIES INSTALL_RPATH $ORIGIN INSTALL_RPATH_USE_LINK_PATH ON)
endfunction()

set(algorithms algorithms/scans.cpp algorithms/sorts.cpp)
placid_compile_for_gpus(${algorithms})
set_source_files_properties(${algorithms} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
placid_add_module(_core placid ${sources} ${algorithms})
target_link_libraries(_core PRIVATE TBB::tbb)

foreach(component mpi hdf5)
  if(TARGET placid_${component})
    placid_add_module(_${component} placid_${component} components/${component}.cpp)
  endif()
endforeach()
