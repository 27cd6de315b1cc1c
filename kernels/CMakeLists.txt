find_package(hwy REQUIRED)

find_package(OpenCL REQUIRED)
find_path(COEXEC_CLBLAST_INCLUDE clblast_c.h REQUIRED)

coexec_embed(distance real.cl distance/distance.cl exact/sums.cl device/group.cl kmeans.cl
  device/tiled.cl device/filter.cl device/mma.cl device/tensor.cl device/gemm.cl
  device/nearest.cl device/assign.cl neighbours/neighbours.cl)
coexec_embed(sort sort/sort.cl)

add_library(coexec_kernels STATIC
  device/clblast.cpp device/pathfinder.cpp device/program.cpp device/scoring.cpp device/travel.cpp
  distance/distance.cpp
  exact/cluster_sums.cpp exact/exact_sum.cpp exact/moves.cpp
  filter/grid.cpp filter/groups.cpp filter/panel.cpp filter/recheck.cpp filter/sieve.cpp
  neighbours/device.cpp neighbours/scan.cpp neighbours/search.cpp
  sort/device.cpp sort/keys.cpp sort/piece.cpp
  extent.cpp moments.cpp)
target_include_directories(coexec_kernels PUBLIC include)
coexec_defaults(coexec_kernels)
target_link_libraries(coexec_kernels PUBLIC coexec_runtime_core PRIVATE hwy::hwy hwy::hwy_contrib ${CMAKE_DL_LIBS})
target_include_directories(coexec_kernels SYSTEM PRIVATE ${COEXEC_CLBLAST_INCLUDE} ${OpenCL_INCLUDE_DIRS})
target_compile_definitions(coexec_kernels PRIVATE ${COEXEC_OPENCL_DEFINITIONS})
# Tiles need vectors of a size known when compiling, and SSSE3 is too rare to repay its build.
target_compile_definitions(coexec_kernels PUBLIC
  "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128|HWY_RVV)")
# Only the integer filter gains from the dot products of later AVX-512.
set_source_files_properties(filter/sieve.cpp neighbours/scan.cpp
  PROPERTIES COMPILE_DEFINITIONS HWY_WANT_AVX3_DL)
