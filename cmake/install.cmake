# Installs the library, its headers and what find_package(placid) and pkg-config read.
include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/placid)
install(TARGETS placid placid_c EXPORT placid-targets)
install(DIRECTORY include/placid TYPE INCLUDE)
install(DIRECTORY runtime/bindings/fortran DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/placid)
install(EXPORT placid-targets NAMESPACE placid:: DESTINATION ${package_dir})
foreach(component mpi hdf5)
  if(TARGET placid_${component})
    install(TARGETS placid_${component} EXPORT placid-${component}-targets)
    install(EXPORT placid-${component}-targets NAMESPACE placid:: DESTINATION ${package_dir})
  endif()
endforeach()
write_basic_package_version_file(${PROJECT_BINARY_DIR}/placid-config-version.cmake
                                 COMPATIBILITY ${PLACID_COMPATIBILITY})
install(FILES cmake/placid-config.cmake cmake/placid-cuda-standard.cmake cmake/placid-fortran.cmake
              ${PROJECT_BINARY_DIR}/placid-config-version.cmake
        DESTINATION ${package_dir})

file(RELATIVE_PATH prefix_from_pc ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
configure_file(cmake/placid.pc.in placid.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/placid.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
