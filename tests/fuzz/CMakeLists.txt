# Only scripts/fuzz builds these.
add_library(coexec_fuzzing OBJECT EXCLUDE_FROM_ALL fuzzing.cpp)
coexec_defaults(coexec_fuzzing)
target_link_libraries(coexec_fuzzing PUBLIC coexec_runtime_core)

function(coexec_fuzzer name)
  add_executable(fuzz_${name} EXCLUDE_FROM_ALL ${name}_fuzzer.cpp)
  coexec_defaults(fuzz_${name})
  target_link_libraries(fuzz_${name} PRIVATE coexec_fuzzing ${ARGN})
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
endfunction()

coexec_fuzzer(runtime)
target_compile_definitions(fuzz_runtime PRIVATE ${COEXEC_OPENCL_DEFINITIONS})
coexec_fuzzer(text coexec_table)
coexec_fuzzer(files coexec_table)

# The command, without its main().
foreach(package CLI11 fmt nlohmann_json spdlog)
  find_package(${package} REQUIRED)
endforeach()
get_target_property(sources coexec SOURCES)
list(REMOVE_ITEM sources cli/main.cpp)
list(TRANSFORM sources PREPEND ${PROJECT_SOURCE_DIR}/apps/)
add_library(coexec_commands STATIC EXCLUDE_FROM_ALL ${sources})
coexec_defaults(coexec_commands)
target_compile_definitions(coexec_commands PRIVATE $<TARGET_PROPERTY:coexec,COMPILE_DEFINITIONS>)
get_target_property(libraries coexec LINK_LIBRARIES)
target_link_libraries(coexec_commands PUBLIC ${libraries})

foreach(name flags model sweep)
  coexec_fuzzer(${name} coexec_commands)
endforeach()
