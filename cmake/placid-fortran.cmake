# Defines placid::fortran from the module's source in `folder`. A .mod file suits only the compiler
# that made it, so the user's project compiles its own.
function(placid_define_fortran folder)
  get_property(languages GLOBAL PROPERTY ENABLED_LANGUAGES)
  if(TARGET placid::fortran OR NOT Fortran IN_LIST languages)
    return()
  endif()
  set(modules ${CMAKE_CURRENT_BINARY_DIR}/placid_modules)
  add_library(placid_fortran STATIC EXCLUDE_FROM_ALL ${folder}/placid.F90)
  set_target_properties(placid_fortran PROPERTIES Fortran_MODULE_DIRECTORY ${modules}
                                                  POSITION_INDEPENDENT_CODE ON)
  target_include_directories(placid_fortran PUBLIC ${modules} PRIVATE ${folder})
  # Bodies run on several threads, and gfortran would make their large local arrays static.
  target_compile_options(placid_fortran PUBLIC $<$<COMPILE_LANG_AND_ID:Fortran,GNU>:-frecursive>)
  target_link_libraries(placid_fortran PUBLIC placid::c)
  add_library(placid::fortran ALIAS placid_fortran)
endfunction()
