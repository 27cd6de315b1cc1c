#pragma once

#include <gmock/gmock.h>

#include "runtime/share/call.hpp"
#include "tests/support/caller.hpp"
#include "tests/support/chooser.hpp"
#include "tests/support/opencl_shim.hpp"

namespace coexec::test {

using namespace detail;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

/// Its kernels are all named k.
class Share : public Caller {
 protected:
  static constexpr const char* triple = R"(
kernel void k(global const uint* in, global uint* x, uint plus) {
  const size_t i = get_group_id(0) * get_local_size(0) + get_local_id(0);
  x[i] = 3 * x[i] + in[i] + plus;
})";

  cl_kernel load(const std::string& source, const std::string& options = "") {
    build(source, options);
    kernel_ = kernel("k");
    return kernel_.get();
  }

  /// It logs to log_.
  Runtime halving() { return Runtime(queue_.get(), log_.listen(on_device(Split::fixed(50)))); }

  void launch_plainly(NdRange global, NdRange local, const std::vector<KernelArgument>& arguments) {
    for (std::size_t i = 0; i < arguments.size(); ++i)
      set_kernel_argument(kernel_.get(), i, arguments[i]);
    wait_for(enqueue("", nullptr, clEnqueueNDRangeKernel, queue_.get(), kernel_.get(),
                     global.dimensions, nullptr, global.sizes.data(),
                     local.dimensions > 0 ? local.sizes.data() : nullptr));
  }

  /// Runs a kernel whose one argument starts as `values`, and expects a plain launch's result.
  /// Returns the device's share.
  double as_plain(const Runtime& runtime, NdRange global, NdRange local, const Values& values) {
    const Buffer plain = buffer(values);
    const Buffer shared = buffer(values);
    launch_plainly(global, local, {plain.get()});
    const double share =
        runtime.share(kernel_.get(), global, local, shared.get()).run().device_share;
    EXPECT_EQ(read(shared), read(plain));
    return share;
  }

  Log log_;
  detail::Kernel kernel_;
};

}  // namespace coexec::test
