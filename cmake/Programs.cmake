# Turns an OpenCL program, PATH/NAME.cl, into the header PATH/NAME.cl.hpp of the build folder. In the
# namespace NAME_cl, that has the `source`, with each file that it includes put in once, and a struct
# for each kernel's parameters, which kernels/common/parameters.hpp explains.
function(coexec_program file)
  set(included "")
  coexec_expand(${file})
  string(REGEX REPLACE "//[^\n]*|\\\\\n" "" code "${text}")
  string(REGEX MATCHALL "\nkernel [A-Z_ ]*void [a-z_]+\\([^)]*|#define [A-Z]+_PARAMETERS[^\n]*"
         signatures "${code}")
  set(structs "")
  foreach(signature IN LISTS signatures)
    string(REGEX MATCH "(void|define) ([A-Za-z_]+).(.*)" unused "${signature}")
    coexec_parameters(${CMAKE_MATCH_2} "${CMAKE_MATCH_3}")
  endforeach()
  cmake_path(GET file STEM stem)
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/${file}.hpp @ONLY CONTENT [[
// Made from @file@ by cmake/Programs.cmake.
#pragma once

#include "kernels/common/parameters.hpp"

namespace coexec::@stem@_cl {
@structs@
inline constexpr const char* source = R"opencl(@text@)opencl";
}
]])
endfunction()

# Sets `text` to a file's, with the files that it includes and that are not yet among `included`.
function(coexec_expand file)
  list(APPEND included ${file})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${file})
  file(READ ${PROJECT_SOURCE_DIR}/${file} whole)
  string(REGEX MATCHALL "#include \"[^\"]+\"" lines "${whole}")
  foreach(line IN LISTS lines)
    string(REGEX REPLACE "#include |\"" "" part ${line})
    set(text "")
    if(NOT part IN_LIST included)
      coexec_expand(${part})
    endif()
    string(REPLACE ${line} "${text}" whole "${whole}")
  endforeach()
  set(text "${whole}")
  return(PROPAGATE text included)
endfunction()

# Appends a struct to `structs`. Parameters that a macro stands for are left to whoever launches it.
function(coexec_parameters name parameters)
  string(REPLACE "_" ";" words ${name})
  set(type "")
  foreach(word IN LISTS words)
    string(REGEX MATCH "(.)(.*)" unused ${word})
    string(TOUPPER ${CMAKE_MATCH_1} initial)
    string(TOLOWER "${CMAKE_MATCH_2}" rest)
    string(APPEND type ${initial}${rest})
  endforeach()
  string(APPEND structs
         "struct ${type} {\n  static constexpr const char* name = \"${name}\";\n  ByName by_name{};\n")
  set(members "")
  string(REPLACE "," ";" parameters "${parameters}")
  foreach(parameter IN LISTS parameters)
    if(parameter MATCHES "\\* *([a-z_]+)$")
      string(APPEND structs "  BufferParameter ${CMAKE_MATCH_1};\n")
      list(APPEND members ${CMAKE_MATCH_1})
    elseif(parameter MATCHES "^[ \n]*(u?int) ([a-z_]+)$")
      string(APPEND structs "  Parameter<std::${CMAKE_MATCH_1}32_t> ${CMAKE_MATCH_2};\n")
      list(APPEND members ${CMAKE_MATCH_2})
    elseif(NOT parameter MATCHES "^[ \n]*([A-Z]+_PARAMETERS|ulong first|ulong count)$")
      message(FATAL_ERROR "${name} has a parameter that is no buffer, int or uint: ${parameter}")
    endif()
  endforeach()
  list(JOIN members ", " members)
  string(APPEND structs "  auto in_order() const { return std::tie(${members}); }\n};\n")
  return(PROPAGATE structs)
endfunction()
