find_package(hwy REQUIRED)

coexec_embed(kmeans real.cl distance/distance.cl exact/sums.cl kmeans.cl)

add_library(coexec_kernels STATIC
  distance/distance.cpp
  exact/cluster_sums.cpp exact/exact_sum.cpp exact/moves.cpp
  filter/grid.cpp filter/groups.cpp filter/panel.cpp filter/recheck.cpp filter/sieve.cpp
  extent.cpp kmeans_program.cpp moments.cpp)
coexec_defaults(coexec_kernels)
target_link_libraries(coexec_kernels PUBLIC coexec::runtime PRIVATE hwy::hwy)
# Tiles need vectors of a size known when compiling, and SSSE3 is too rare to repay its build.
target_compile_definitions(coexec_kernels PUBLIC
  "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128|HWY_RVV)")
# Only the integer filter gains from the dot products of later AVX-512.
set_source_files_properties(filter/sieve.cpp PROPERTIES COMPILE_DEFINITIONS HWY_WANT_AVX3_DL)
