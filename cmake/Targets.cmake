# Settings that every target of the project shares.
function(coexec_defaults target)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR})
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

# Makes the text of `files`, joined, available as a string literal:
#   #include "<this directory>/<name>.inc"
function(coexec_embed name)
  set(text "")
  foreach(file IN LISTS ARGN)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
    file(READ ${file} part)
    string(APPEND text "${part}")
  endforeach()
  set(draft ${CMAKE_CURRENT_BINARY_DIR}/${name}.draft)
  file(WRITE ${draft} "R\"embedded(${text})embedded\"\n")
  file(COPY_FILE ${draft} ${CMAKE_CURRENT_BINARY_DIR}/${name}.inc ONLY_IF_DIFFERENT)
endfunction()
