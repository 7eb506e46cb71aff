# The extension module of the Python package. pyproject.toml drives this.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_core NOMINSIZE NB_SUPPRESS_WARNINGS arrays.cpp body_views.cpp captures.cpp
                    interpreter.cpp module.cpp tasks.cpp)
target_include_directories(_core PRIVATE ${PROJECT_SOURCE_DIR}/runtime)
target_link_libraries(_core PRIVATE placid::placid)
set_target_properties(_core PROPERTIES UNITY_BUILD ON)
placid_set_warnings(_core)
install(TARGETS _core LIBRARY DESTINATION placid)
