# placid::hdf5.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(placid_hdf5 ${sources})
target_link_libraries(placid_hdf5 PRIVATE HDF5::HDF5)
placid_make_component(hdf5)
