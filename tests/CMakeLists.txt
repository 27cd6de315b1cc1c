find_package(GTest REQUIRED)
find_package(OpenCL REQUIRED)

add_library(coexec_test_support OBJECT
  support/environment.cpp support/opencl_shim.cpp support/overlap_watch.cpp support/poses.cpp)
coexec_defaults(coexec_test_support)
target_compile_definitions(coexec_test_support PUBLIC ${COEXEC_OPENCL_DEFINITIONS})
target_compile_options(coexec_test_support PUBLIC $<$<CONFIG:Release>:-O1>)
target_link_libraries(coexec_test_support PUBLIC
  coexec_runtime_core GTest::gtest OpenCL::OpenCL ${CMAKE_DL_LIBS})

include(GoogleTest)
function(coexec_test name)
  add_executable(${name} ${ARGN})
  coexec_defaults(${name})
  target_link_libraries(${name} PRIVATE coexec_test_support)
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60)
endfunction()

coexec_test(runtime_test
  runtime/arrays_test.cpp runtime/c_api_test.cpp runtime/cache_test.cpp runtime/drivers_test.cpp
  runtime/embedding_test.cpp runtime/ending_test.cpp runtime/faults_test.cpp runtime/log_test.cpp
  runtime/loop_test.cpp runtime/mistakes_test.cpp runtime/parts_test.cpp runtime/sharing_test.cpp)
coexec_test(share_test
  runtime/share/calls_test.cpp runtime/share/hazards_test.cpp runtime/share/policy_test.cpp
  runtime/share/results_test.cpp runtime/share/source_test.cpp runtime/share/whole_kernel_test.cpp)
target_link_libraries(share_test PRIVATE GTest::gmock)
find_package(TBB REQUIRED)
target_link_libraries(runtime_test PRIVATE GTest::gmock TBB::tbb)

# Each must fail to compile, and say what to do.
foreach(case SPAN VECTOR SCALAR LAUNCH SHARE)
  add_test(NAME Misuse.${case} COMMAND ${CMAKE_CXX_COMPILER} -std=c++20 -fsyntax-only -D${case}
           -I${PROJECT_SOURCE_DIR}/runtime/include ${CMAKE_CURRENT_SOURCE_DIR}/runtime/misuse.cpp)
  set_tests_properties(Misuse.${case} PROPERTIES PASS_REGULAR_EXPRESSION "assertion failed[^\n]* span "
                       FAIL_REGULAR_EXPRESSION "error: .*error: ")
endforeach()

if(NOT COEXEC_JOBS)
  return()
endif()

find_package(hwy REQUIRED)
find_package(rapidcheck REQUIRED)
find_library(COEXEC_GMP gmp REQUIRED)
find_library(COEXEC_MPFR mpfr REQUIRED)
find_program(COEXEC_OCLGRIND oclgrind REQUIRED)

coexec_test(policy_test
  runtime/policy_test.cpp runtime/recorded_runs_test.cpp runtime/simulation.cpp)

coexec_test(jobs_test
  kernels/bytes_test.cpp kernels/decimals_test.cpp kernels/elkan_test.cpp kernels/kd_tree_test.cpp
  kernels/exact_test.cpp kernels/parameters_test.cpp kernels/yinyang_test.cpp
  apps/balancer_test.cpp apps/builds_test.cpp apps/kmeans/gpu_paths_test.cpp
  apps/kmeans/filters_test.cpp apps/kmeans/trust_test.cpp
  apps/kmeans/hard_cases_test.cpp apps/kmeans/reference.cpp apps/kmeans/resident_test.cpp
  apps/kmeans/methods_test.cpp apps/kmeans/quality_test.cpp
  apps/kmeans/narrow_test.cpp apps/kmeans/same_bytes_test.cpp apps/kmeans/shard_test.cpp
  apps/neighbour_filters_test.cpp apps/neighbours_test.cpp apps/radius_test.cpp apps/sort_test.cpp)
target_compile_definitions(jobs_test PRIVATE HWY_WANT_AVX3_DL)
target_link_libraries(jobs_test PRIVATE
  coexec_jobs_core GTest::gmock hwy::hwy rapidcheck ${COEXEC_MPFR} ${COEXEC_GMP})

add_test(NAME Kernels.UnderOclgrind COMMAND
  ${COEXEC_OCLGRIND} --data-races --check-api $<TARGET_FILE:jobs_test> --gtest_filter=Kernels.*)
set_tests_properties(Kernels.UnderOclgrind PROPERTIES
  ENVIRONMENT COEXEC_TEST_DEVICE=0
  FAIL_REGULAR_EXPRESSION "data race;Invalid (read|write);exceeds;divergence;Oclgrind - ;OCLGRIND")

if(COEXEC_COMMAND)
  add_subdirectory(fuzz)
  find_package(Python3 3.11 REQUIRED)
  foreach(suite command devices distributed limits methods misreads neighbours public_data reports
                sort sweep tables)
    add_test(NAME Command.${suite} COMMAND Python3::Interpreter -B -m unittest -v test_${suite}
             WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/apps/cli)
    set_tests_properties(Command.${suite} PROPERTIES ENVIRONMENT COEXEC=$<TARGET_FILE:coexec>)
  endforeach()
  add_test(NAME Release.results COMMAND Python3::Interpreter -B -m unittest -v test_results
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/release)
  add_test(NAME Release.c COMMAND Python3::Interpreter -B -m unittest -v test_programs.InC
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/release)
  set_tests_properties(Release.results Release.c PROPERTIES
    ENVIRONMENT "COEXEC=$<TARGET_FILE:coexec>;COEXEC_LIBRARY=$<TARGET_FILE:coexec_runtime>")
  add_test(NAME Scripts.includes COMMAND Python3::Interpreter -B -m unittest -v test_includes
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/scripts)
  add_test(NAME Installed COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/install/check ${PROJECT_BINARY_DIR})
  # The longest start first.
  set_tests_properties(Kernels.UnderOclgrind Installed Command.distributed PROPERTIES COST 100)
  set_tests_properties(Command.public_data PROPERTIES SKIP_REGULAR_EXPRESSION "OK \\(skipped")
endif()

if(COEXEC_PYTHON)
  find_package(Python 3.11 REQUIRED)
  add_test(NAME Release.python COMMAND Python::Interpreter -B -m unittest -v test_programs.InPython
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/release)
  set_tests_properties(Release.python PROPERTIES
    ENVIRONMENT PYTHONPATH=${PROJECT_BINARY_DIR}/python)
  # These make their files with the formats' own libraries.
  foreach(suite damage manual memory outputs reading)
    add_test(NAME Embeddings.${suite} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/apps/embeddings
             COMMAND Python::Interpreter -B -m pytest -q -p no:cacheprovider test_${suite}.py)
    set_tests_properties(Embeddings.${suite} PROPERTIES ENVIRONMENT COEXEC=$<TARGET_FILE:coexec>)
  endforeach()
endif()
