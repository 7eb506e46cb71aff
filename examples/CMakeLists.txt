placid_compile_for_gpus(axpy.cpp cholesky/residual.cpp conjugate_gradient.cpp heat3d.cpp
                        particles/plasma.cpp ring.cpp weather/atmosphere.cpp embedding/framework.cpp
                        mesh/main.cpp nas_cg/solver.cpp nas_mg/solver.cpp)
placid_add_program(axpy axpy.cpp)
placid_add_program(framework embedding/framework.cpp)
placid_add_program(guarded_place guarded_place.cpp)

find_package(PkgConfig)
if(PkgConfig_FOUND)
  pkg_check_modules(dense_algebra IMPORTED_TARGET GLOBAL openblas lapacke)
endif()
find_package(CLI11 QUIET)
find_package(PNG QUIET GLOBAL)
find_library(PLACID_METIS metis)
find_path(PLACID_METIS_HEADERS metis.h)
if(NOT (dense_algebra_FOUND AND CLI11_FOUND AND PNG_FOUND AND PLACID_METIS AND PLACID_METIS_HEADERS
        AND TARGET placid_hdf5))
  placid_leave_out("the larger examples" "OpenBLAS, LAPACKE, libpng, METIS, HDF5 and CLI11")
  return()
endif()

# The tests and benchmarks use these libraries too.
function(placid_add_example_library name)
  add_library(${name} STATIC ${ARGN})
  target_include_directories(${name} PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_libraries(${name} PUBLIC placid::placid)
  placid_set_warnings(${name})
endfunction()

function(placid_add_example name source)
  placid_add_program(${name} ${source})
  target_link_libraries(${name} PRIVATE command_line launch ${ARGN})
endfunction()

placid_add_example_library(command_line common/command_line.cpp)
target_link_libraries(command_line PRIVATE CLI11::CLI11)
target_compile_options(command_line PRIVATE -O0)

if(TARGET placid_mpi)
  placid_add_example_library(launch common/launch.cpp)
  target_link_libraries(launch PRIVATE placid::mpi)
  placid_add_program(ring ring.cpp)
  target_link_libraries(ring PRIVATE placid::mpi)
else()
  placid_add_example_library(launch common/without_mpi.cpp)
endif()

placid_add_example_library(matrix_market common/matrix_market.cpp)

placid_add_example_library(graph_partition common/graph_partition.cpp)
target_include_directories(graph_partition SYSTEM PRIVATE ${PLACID_METIS_HEADERS})
target_link_libraries(graph_partition PRIVATE ${PLACID_METIS})
placid_add_example_library(triangles mesh/triangles.cpp)
target_link_libraries(triangles PUBLIC graph_partition)

placid_add_example_library(cholesky_tasks cholesky/factor.cpp cholesky/host_kernels.cpp
                           cholesky/residual.cpp)
target_link_libraries(cholesky_tasks PRIVATE PkgConfig::dense_algebra)
if(PLACID_CUDA)
  target_sources(cholesky_tasks PRIVATE cholesky/block_solver.cu cholesky/gpu_kernels.cpp)
  target_link_libraries(cholesky_tasks PRIVATE CUDA::cublas CUDA::cusolver CUDA::cudart_static)
else()
  target_sources(cholesky_tasks PRIVATE cholesky/without_cuda.cpp)
endif()

placid_add_example_library(atmosphere weather/atmosphere.cpp)
placid_add_example_library(cg_solver nas_cg/problem.cpp nas_cg/solver.cpp)
placid_add_example_library(mg_solver nas_mg/solver.cpp)
placid_add_example_library(plasma particles/plasma.cpp)

placid_add_example(cholesky cholesky/main.cpp cholesky_tasks matrix_market)
placid_add_example(conjugate_gradient conjugate_gradient.cpp graph_partition matrix_market)
placid_add_example(heat3d heat3d.cpp placid::hdf5)
placid_add_example(matrix_product matrix_product.cpp cholesky_tasks)
placid_add_example(mesh mesh/main.cpp triangles PNG::PNG)
placid_add_example(nas_cg nas_cg/main.cpp cg_solver)
placid_add_example(nas_mg nas_mg/main.cpp mg_solver)
placid_add_example(particles particles/main.cpp plasma PNG::PNG)
placid_add_example(weather weather/main.cpp atmosphere PNG::PNG placid::hdf5)
