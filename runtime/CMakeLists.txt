find_package(OpenCL REQUIRED)
find_package(TBB REQUIRED)
find_package(Threads REQUIRED)

add_library(coexec_runtime_core STATIC
  c/api.cpp
  cpu/budget.cpp cpu/executor.cpp cpu/pages.cpp cpu/process.cpp
  device/agent.cpp device/crew.cpp device/device.cpp device/fleet.cpp device/session.cpp
  loop/array_state.cpp loop/binding.cpp loop/check.cpp loop/copies.cpp loop/enqueue.cpp
  loop/feeder.cpp loop/launcher.cpp loop/loop.cpp loop/pass.cpp loop/runtime.cpp loop/stager.cpp
  loop/validation.cpp loop/whole_stager.cpp
  opencl/api.cpp opencl/discovery.cpp opencl/memory.cpp opencl/program_cache.cpp
  opencl/programs.cpp
  schedule/auto_policy.cpp schedule/chunk_queue.cpp schedule/cost_profile.cpp schedule/lineup.cpp
  schedule/policy.cpp schedule/side_model.cpp)
coexec_defaults(coexec_runtime_core)
coexec_shared(runtime coexec_runtime_core)
foreach(target coexec_runtime_core coexec_runtime)
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
  target_link_libraries(${target} PRIVATE OpenCL::OpenCL TBB::tbb Threads::Threads)
endforeach()

set(COEXEC_OPENCL_DEFINITIONS CL_TARGET_OPENCL_VERSION=200 CL_USE_DEPRECATED_OPENCL_1_2_APIS)
set(COEXEC_OPENCL_DEFINITIONS ${COEXEC_OPENCL_DEFINITIONS} PARENT_SCOPE)
target_compile_definitions(coexec_runtime_core PRIVATE ${COEXEC_OPENCL_DEFINITIONS})
