find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_core NB_STATIC NB_SUPPRESS_WARNINGS bindings.cpp model.cpp)
coexec_defaults(_core)
target_compile_definitions(_core PRIVATE COEXEC_VERSION="${PROJECT_VERSION}")
target_link_libraries(_core PRIVATE coexec_jobs_core coexec_model)

if(SKBUILD)
  install(TARGETS _core coexec DESTINATION coexec)
  if(TARGET coexec_arrow)
    coexec_install_arrow(coexec)
  endif()
  # A second copy is the script, which so starts no Python. It finds the package's folder in an
  # environment, in Debian's own layout, or beside it, where --target and auditwheel put it.
  set(python python${Python_VERSION_MAJOR}.${Python_VERSION_MINOR})
  set(homes ../lib/${python}/site-packages ../lib64/${python}/site-packages
            ../lib/${python}/dist-packages ..)
  list(TRANSFORM homes REPLACE ".+" "$ORIGIN/\\0/coexec")
  set_target_properties(coexec PROPERTIES INSTALL_RPATH "$ORIGIN;${homes}")
  install(TARGETS coexec DESTINATION ${SKBUILD_SCRIPTS_DIR})
  return()
endif()

# A package in the build folder, for the tests and the benchmark.
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY coexec)
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} coexec/*.py)
foreach(source IN LISTS sources)
  configure_file(${source} ${source} COPYONLY)
endforeach()
file(CREATE_LINK ${PROJECT_BINARY_DIR}/coexec ${CMAKE_CURRENT_BINARY_DIR}/coexec/coexec SYMBOLIC)
if(COEXEC_TESTS)
  add_test(NAME Python WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
           COMMAND Python::Interpreter -B -m pytest -q -p no:cacheprovider tests/python)
  set_tests_properties(Python PROPERTIES
    ENVIRONMENT "PYTHONPATH=${CMAKE_CURRENT_BINARY_DIR};COEXEC=$<TARGET_FILE:coexec>")
endif()
