# Finds Apache Arrow in the pyarrow wheel, which has its C++ headers and libraries. That may be in
# the folder COEXEC_PYARROW, in the Python that builds the package, or where the scripts install it.
file(STRINGS ${PROJECT_SOURCE_DIR}/scripts/requirements-arrow.txt pinned REGEX "^pyarrow==")
string(REGEX MATCH "[0-9]+" COEXEC_ARROW_VERSION ${pinned})
set(soname so.${COEXEC_ARROW_VERSION}00)

option(COEXEC_ARROW "Read and write Parquet and Arrow, if pyarrow is found" ON)
if(NOT COEXEC_ARROW)
  return()
endif()

if(SKBUILD)
  execute_process(COMMAND ${Python_EXECUTABLE} -c "import pyarrow; print(pyarrow.__path__[0])"
                  OUTPUT_VARIABLE hints OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
else()
  file(GLOB hints ${PROJECT_SOURCE_DIR}/build-arrow/lib/python*/site-packages/pyarrow)
endif()
find_path(pyarrow libparquet.${soname} HINTS ${COEXEC_PYARROW} ${hints} NO_DEFAULT_PATH NO_CACHE)
if(NOT pyarrow)
  message(STATUS "Without ${pinned}, coexec will not read or write Parquet")
  return()
endif()

set(COEXEC_ARROW_LIBRARIES ${pyarrow}/libparquet.${soname} ${pyarrow}/libarrow.${soname})
set(COEXEC_ARROW_INCLUDE ${pyarrow}/include)
file(GLOB COEXEC_ARROW_NOTICES ${pyarrow}/../pyarrow-*.dist-info/licenses/*.txt)

# The libraries go with the module, so that it depends on no version of pyarrow.
function(coexec_install_arrow folder)
  set_target_properties(coexec_arrow PROPERTIES INSTALL_RPATH $ORIGIN)
  install(TARGETS coexec_arrow DESTINATION ${folder})
  install(FILES ${COEXEC_ARROW_LIBRARIES} DESTINATION ${folder})
  install(FILES ${COEXEC_ARROW_NOTICES} DESTINATION ${folder}/apache-arrow)
endfunction()
