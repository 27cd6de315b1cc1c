find_package(fmt REQUIRED)
find_package(hwy REQUIRED)
find_package(OpenCL REQUIRED)

add_executable(bench_machine machine.cpp)
coexec_defaults(bench_machine)
target_link_libraries(bench_machine PRIVATE coexec_kernels hwy::hwy)

add_executable(bench_loops loops.cpp)
coexec_defaults(bench_loops)
target_compile_definitions(bench_loops PRIVATE ${COEXEC_OPENCL_DEFINITIONS})
target_link_libraries(bench_loops PRIVATE coexec_runtime_core OpenCL::OpenCL)

add_executable(bench_paced paced.cpp)
coexec_defaults(bench_paced)
target_link_libraries(bench_paced PRIVATE coexec_runtime_core fmt::fmt)

add_executable(bench_share share.cpp)
coexec_defaults(bench_share)
target_compile_definitions(bench_share PRIVATE ${COEXEC_OPENCL_DEFINITIONS})
target_link_libraries(bench_share PRIVATE coexec::runtime OpenCL::OpenCL)

add_custom_target(bench_programs DEPENDS
  bench_machine bench_loops bench_paced bench_share nbody_before nbody_after mandelbrot heat
  tiled_stencil stencil_3d reduction wavefront frontier)
