find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_core NB_STATIC NB_SUPPRESS_WARNINGS bindings.cpp)
coexec_defaults(_core)
target_compile_definitions(_core PRIVATE COEXEC_VERSION="${PROJECT_VERSION}")
target_link_libraries(_core PRIVATE coexec_jobs_core)

if(SKBUILD)
  install(TARGETS _core DESTINATION coexec)
  install(TARGETS coexec DESTINATION ${SKBUILD_SCRIPTS_DIR})
  return()
endif()

# A package in the build folder, for the tests and the benchmark.
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY coexec)
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} coexec/*.py)
foreach(source IN LISTS sources)
  configure_file(${source} ${source} COPYONLY)
endforeach()
if(COEXEC_TESTS)
  add_test(NAME Python WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
           COMMAND Python::Interpreter -B -m pytest -q -p no:cacheprovider tests/python)
  set_tests_properties(Python PROPERTIES
    ENVIRONMENT "PYTHONPATH=${CMAKE_CURRENT_BINARY_DIR};COEXEC=$<TARGET_FILE:coexec>")
endif()
