find_package(OpenCL REQUIRED)

function(example source)
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_compile_definitions(${name} PRIVATE CL_TARGET_OPENCL_VERSION=120)
  target_compile_options(${name} PRIVATE -Wall -Wextra -Wno-missing-field-initializers)
  target_link_libraries(${name} PRIVATE coexec::runtime OpenCL::OpenCL ${ARGN})
  # Each checks its own result.
  add_test(NAME Example.${name} COMMAND ${name} split=50)
  set_tests_properties(Example.${name} PROPERTIES FAIL_REGULAR_EXPRESSION "warning")
endfunction()
