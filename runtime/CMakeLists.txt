find_package(OpenCL REQUIRED)
find_package(spdlog REQUIRED)
find_package(TBB REQUIRED)
find_package(Threads REQUIRED)

set(loops
  arrays/array_state.cpp
  base/cache_folder.cpp base/copy_pool.cpp base/event_count.cpp base/log.cpp base/pages.cpp
  base/process.cpp base/task_thread.cpp
  c/api.cpp
  cpu/budget.cpp cpu/executor.cpp
  device/device.cpp device/device_set.cpp device/hints.cpp device/mirror_memory.cpp
  device/session.cpp
  loop/check.cpp loop/comparison.cpp loop/enqueued_passes.cpp loop/feeder.cpp loop/launcher.cpp
  loop/loop_state.cpp loop/mirror.cpp loop/offer.cpp loop/pass.cpp loop/pin.cpp loop/prepare.cpp
  loop/runtime.cpp loop/runtime_state.cpp loop/stager.cpp loop/stray_writes.cpp
  loop/validation.cpp loop/whole_stager.cpp loop/workers.cpp
  opencl/api.cpp opencl/bans.cpp opencl/discovery.cpp opencl/kernel_source.cpp opencl/memory.cpp
  opencl/program_cache.cpp opencl/programs.cpp opencl/quirks.cpp
  schedule/auto_claims.cpp schedule/auto_policy.cpp schedule/auto_timing.cpp
  schedule/chunk_queue.cpp schedule/cost_profile.cpp schedule/ledger.cpp schedule/lineup.cpp
  schedule/meeting_policy.cpp schedule/planner.cpp schedule/policies.cpp schedule/side_model.cpp
  schedule/stealing.cpp)
set(shared_kernels
  c/share.cpp
  share/agreement.cpp share/call.cpp share/cpu_part.cpp share/dry_run.cpp share/exchange.cpp
  share/grid.cpp share/hazards.cpp share/host_copy.cpp share/operands.cpp share/plain_check.cpp
  share/rehearsal.cpp share/shared_kernel.cpp share/shared_loop.cpp share/sides.cpp
  share/split_kernel.cpp share/split_pass.cpp)
add_library(coexec_runtime_core STATIC ${loops} ${shared_kernels} share/merge.cpp)
coexec_defaults(coexec_runtime_core)
set_target_properties(coexec_runtime_core PROPERTIES UNITY_BUILD_MODE GROUP)
set_source_files_properties(${loops} PROPERTIES UNITY_GROUP loops)
set_source_files_properties(${shared_kernels} PROPERTIES UNITY_GROUP shared_kernels)
# The hot loops are its callers', but for the merge.
target_compile_options(coexec_runtime_core PRIVATE $<$<CONFIG:Release>:-O2>)
set_source_files_properties(share/merge.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS share/prelude.cl)
file(READ share/prelude.cl text)
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/runtime/share/prelude.cl.hpp @ONLY CONTENT [[
#pragma once
namespace coexec::detail {
inline constexpr const char* prelude_cl = R"opencl(@text@)opencl";
}
]])

coexec_shared(runtime coexec_runtime_core)
foreach(target coexec_runtime_core coexec_runtime)
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
  target_link_libraries(${target} PRIVATE OpenCL::OpenCL spdlog::spdlog TBB::tbb Threads::Threads)
endforeach()

set(COEXEC_OPENCL_DEFINITIONS CL_TARGET_OPENCL_VERSION=200 CL_USE_DEPRECATED_OPENCL_1_2_APIS)
set(COEXEC_OPENCL_DEFINITIONS ${COEXEC_OPENCL_DEFINITIONS} PARENT_SCOPE)
target_compile_definitions(coexec_runtime_core PRIVATE ${COEXEC_OPENCL_DEFINITIONS})
