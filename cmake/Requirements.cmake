# Names every system package that is missing, before anything is built.
set(needs CL/cl.h=ocl-icd-opencl-dev oneapi/tbb.h=libtbb-dev spdlog/spdlog.h=libspdlog-dev)
if(COEXEC_JOBS)
  list(APPEND needs hwy/highway.h=libhwy-dev clblast_c.h=libclblast-dev)
endif()
if(COEXEC_JOBS AND COEXEC_COMMAND)
  list(APPEND needs CLI/CLI.hpp=libcli11-dev csv.h=libcsv-dev fmt/core.h=libfmt-dev
       fast_float/fast_float.h=libfast-float-dev nlohmann/json.hpp=nlohmann-json3-dev
       zlib.h=zlib1g-dev)
endif()

set(missing "")
foreach(need IN LISTS needs)
  string(REGEX MATCH "(.+)=(.+)" unused ${need})
  unset(header)
  find_path(header ${CMAKE_MATCH_1} NO_CACHE)
  if(NOT header)
    string(APPEND missing " ${CMAKE_MATCH_2}")
  endif()
endforeach()
if(missing)
  message(FATAL_ERROR "coexec needs these packages. On Debian and Ubuntu:\n  apt install${missing}")
endif()
