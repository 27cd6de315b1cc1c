# Settings that every target of the project shares.
function(coexec_defaults target)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR})
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${COEXEC_UNITY} UNITY_BUILD_BATCH_SIZE 0
    UNITY_BUILD_CODE_BEFORE_INCLUDE "// NOLINTNEXTLINE(bugprone-suspicious-include)")
  # Results are defined to the bit, so the compiler may fuse nothing by itself.
  target_compile_options(${target} PRIVATE -ffp-contract=off -fno-math-errno
                         -Wall -Wextra -Wno-missing-field-initializers
                         # GCC 12 finds overlaps in joined strings that are not there.
                         $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>)
  if(COEXEC_SANITIZE)
    target_compile_options(${target} PRIVATE -fsanitize=${COEXEC_SANITIZE}
                           -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS)
    target_link_options(${target} PRIVATE -fsanitize=${COEXEC_SANITIZE})
  endif()
endfunction()

# Makes coexec::<name>, a shared library of the objects of static ones. The command and the tests
# link those directly: it starts faster, and they can reach the internals.
function(coexec_shared name)
  list(TRANSFORM ARGN REPLACE ".+" "$<TARGET_OBJECTS:\\0>" OUTPUT_VARIABLE objects)
  add_library(coexec_${name} SHARED ${objects})
  add_library(coexec::${name} ALIAS coexec_${name})
  coexec_defaults(coexec_${name})
  if(name STREQUAL "runtime")
    # It has the C API, whose programs are never relinked: this stays whatever the version. Its C++
    # API is guarded by the tag on Runtime's constructors.
    set(soversion 0.1)
  else()
    # C++ is compatible only from source, so an old program must not load a newer library.
    set(soversion ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
  endif()
  set_target_properties(coexec_${name} PROPERTIES EXPORT_NAME ${name} LINKER_LANGUAGE CXX
    VERSION ${PROJECT_VERSION} SOVERSION ${soversion} INSTALL_RPATH $ORIGIN)
  target_compile_features(coexec_${name} INTERFACE cxx_std_20)
  target_link_options(coexec_${name} PRIVATE
    LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map)
endfunction()
