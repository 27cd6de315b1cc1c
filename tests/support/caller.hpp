// A fixture that is a program with its own context, queue, kernels and buffers on the test device.
#pragma once

#include <gtest/gtest.h>

#include "runtime/opencl/discovery.hpp"
#include "tests/support/environment.hpp"

namespace coexec::test {

using Values = std::vector<unsigned>;

inline Values counting(std::size_t count, unsigned times = 1, unsigned plus = 0) {
  Values values(count);
  for (unsigned i = 0; i < count; ++i) values[i] = times * i + plus;
  return values;
}

class Caller : public testing::Test {
 protected:
  void build(const std::string& source, const std::string& options = "") {
    const char* text = source.c_str();
    program_ = detail::create<detail::Program>("", clCreateProgramWithSource, context_.get(), 1,
                                               &text, nullptr);
    detail::check(clBuildProgram(program_.get(), 1, &found_.id, options.c_str(), nullptr, nullptr),
                  "building");
  }
  detail::Queue make_queue(cl_command_queue_properties order = 0) {
    return detail::create<detail::Queue>("", clCreateCommandQueue, context_.get(), found_.id,
                                         order);
  }
  detail::Kernel kernel(const char* name) {
    return detail::create<detail::Kernel>("", clCreateKernel, program_.get(), name);
  }
  detail::Buffer buffer(Values values, cl_mem_flags flags = 0) {
    return detail::create<detail::Buffer>("", clCreateBuffer, context_.get(),
                                          flags | CL_MEM_COPY_HOST_PTR, 4 * values.size(),
                                          values.data());
  }
  Values read(const detail::Buffer& from, cl_event after = nullptr) {
    Values values(detail::query<std::size_t>(clGetMemObjectInfo, from.get(), CL_MEM_SIZE) / 4);
    detail::wait_for(detail::enqueue("", after, clEnqueueReadBuffer, queue_.get(), from.get(),
                                     CL_TRUE, 0, 4 * values.size(), values.data()));
    return values;
  }

  detail::Found found_ = detail::discover().at(std::stoul(device()));
  detail::Context context_ = detail::create<detail::Context>("", clCreateContext, nullptr, 1,
                                                             &found_.id, nullptr, nullptr);
  detail::Queue queue_ = make_queue();
  detail::Program program_;
};

}  // namespace coexec::test
