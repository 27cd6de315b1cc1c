find_package(OpenCL REQUIRED)
find_package(TBB REQUIRED)
find_package(Threads REQUIRED)

add_library(coexec_runtime STATIC
  cpu/executor.cpp cpu/pages.cpp cpu/process.cpp
  device/agent.cpp device/crew.cpp device/device.cpp device/fleet.cpp device/session.cpp
  loop/array_state.cpp loop/binding.cpp loop/feeder.cpp loop/launcher.cpp loop/loop.cpp
  loop/pass.cpp loop/runtime.cpp loop/stager.cpp
  opencl/api.cpp opencl/discovery.cpp opencl/memory.cpp opencl/program_cache.cpp
  opencl/programs.cpp
  schedule/auto_policy.cpp schedule/chunk_queue.cpp schedule/cost_profile.cpp schedule/lineup.cpp
  schedule/policy.cpp schedule/side_model.cpp)
add_library(coexec::runtime ALIAS coexec_runtime)
coexec_defaults(coexec_runtime)
target_include_directories(coexec_runtime PUBLIC include)
target_compile_features(coexec_runtime PUBLIC cxx_std_20)
target_link_libraries(coexec_runtime PRIVATE OpenCL::OpenCL TBB::tbb Threads::Threads)

set(COEXEC_OPENCL_DEFINITIONS CL_TARGET_OPENCL_VERSION=200 CL_USE_DEPRECATED_OPENCL_1_2_APIS)
set(COEXEC_OPENCL_DEFINITIONS ${COEXEC_OPENCL_DEFINITIONS} PARENT_SCOPE)
target_compile_definitions(coexec_runtime PRIVATE ${COEXEC_OPENCL_DEFINITIONS})
