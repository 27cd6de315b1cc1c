find_package(hwy REQUIRED)
find_package(OpenCL REQUIRED)
find_path(COEXEC_CLBLAST_INCLUDE clblast_c.h REQUIRED)

foreach(program kmeans/assign.cl kmeans/cells.cl kmeans/seed.cl neighbours/neighbours.cl
        scorers/gpu/arithmetic_check.cl scorers/gpu/scorer.cl sort/sort.cl)
  coexec_program(kernels/${program})
endforeach()

# Each of these includes itself once for every instruction set.
set(vector_sources
  common/extent.cpp common/product.cpp common/stored_rows.cpp
  distance/distance.cpp distance/kd_tree.cpp
  exact/moves.cpp exact/quick_means.cpp kmeans/open_slots.cpp
  kmeans/yinyang.cpp neighbours/scan.cpp scorers/cpu/byte_rounding.cpp scorers/cpu/byte_scorer.cpp
  scorers/cpu/quantiser.cpp sort/keys.cpp text/decimals.cpp)
set_source_files_properties(${vector_sources} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
# Only the integer filter gains from the dot products of later AVX-512.
set_source_files_properties(kmeans/yinyang.cpp neighbours/scan.cpp
  PROPERTIES COMPILE_DEFINITIONS HWY_WANT_AVX3_DL)

add_library(coexec_kernels STATIC ${vector_sources}
  exact/cluster_sums.cpp exact/exact_sum.cpp
  kmeans/byte_centroids.cpp kmeans/device.cpp kmeans/elkan.cpp
  kmeans/device_lloyd.cpp kmeans/device_seeding.cpp kmeans/device_update.cpp
  kmeans/groups.cpp kmeans/hamerly.cpp kmeans/panel.cpp kmeans/recheck.cpp
  neighbours/byte_search.cpp neighbours/device.cpp neighbours/points.cpp neighbours/radius.cpp
  neighbours/search.cpp
  scorers/cpu/bulk.cpp scorers/cpu/byte_panel.cpp scorers/cpu/byte_quantiser.cpp
  scorers/gpu/arithmetic_check.cpp scorers/gpu/clblast.cpp scorers/gpu/filter_check.cpp
  scorers/gpu/narrow_copy.cpp scorers/gpu/scorer.cpp scorers/gpu/selector.cpp
  scorers/gpu/shape.cpp scorers/gpu/tiles.cpp
  sort/device.cpp sort/piece.cpp)
coexec_defaults(coexec_kernels)
target_include_directories(coexec_kernels PUBLIC include)
target_include_directories(coexec_kernels SYSTEM PRIVATE ${COEXEC_CLBLAST_INCLUDE})
target_link_libraries(coexec_kernels PUBLIC coexec_runtime_core
  PRIVATE hwy::hwy hwy::hwy_contrib OpenCL::OpenCL ${CMAKE_DL_LIBS})

# Tiles need vectors of a size known when compiling, and SSSE3 is too rare to repay its build.
set(unbuilt HWY_SSSE3|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128|HWY_RVV)
if(COEXEC_SANITIZE)
  # AVX2 and the portable code are enough to check, and each takes long to build.
  string(APPEND unbuilt |HWY_SSE4|HWY_AVX3|HWY_AVX3_DL)
endif()
target_compile_definitions(coexec_kernels PUBLIC "HWY_DISABLED_TARGETS=(${unbuilt})"
  PRIVATE ${COEXEC_OPENCL_DEFINITIONS})
