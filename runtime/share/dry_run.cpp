#include "runtime/share/dry_run.hpp"

#include "runtime/schedule/policies.hpp"

namespace coexec::detail {

DryRun::Contents DryRun::room() const {
  Contents contents;
  try {
    for (const Operand& operand : job_.operands)
      contents.emplace_back(sides_.runtime.budget.allocate(operand.bytes, 1), operand.bytes);
  } catch (const std::exception&) {
    throw Unfit("the host has no room for copies of its buffers");
  }
  return contents;
}

DryRun::Contents DryRun::read(Contents contents) const {
  for (std::size_t i = 0; i < contents.size(); ++i) {
    wait_for(enqueue("reading a buffer", nullptr, clEnqueueReadBuffer, sides_.queue.get(),
                     job_.operands[i].buffer.get(), CL_TRUE, 0, contents[i].size(),
                     contents[i].data()));
  }
  return contents;
}

DryRun::Contents DryRun::after(const std::function<void()>& launch) const {
  // Before the launch, since without the room its writes could not be undone.
  Contents contents = room();
  std::exception_ptr failure;
  try {
    launch();
  } catch (...) {
    failure = std::current_exception();
  }
  contents = read(std::move(contents));
  for (std::size_t i = 0; i < contents.size(); ++i) {
    if (text_of(contents[i]) == text_of(before_[i])) continue;
    wait_for(enqueue("writing a buffer", nullptr, clEnqueueWriteBuffer, sides_.queue.get(),
                     job_.operands[i].buffer.get(), CL_TRUE, 0, before_[i].size(),
                     before_[i].data()));
  }
  job_.call.take_mirrors();
  if (failure) std::rethrow_exception(failure);
  return contents;
}

DryRun::Contents DryRun::split(Range items, double percent, SplitResult& result) const {
  return after([&] {
    result = run_split(sides_, job_, items, *make_policy(Split::fixed(percent)), true, true);
  });
}

DryRun::Contents DryRun::plain(cl_kernel kernel) const {
  return after([&] {
    job_.call.give_to(kernel);
    wait_for(job_.call.grid().launch_whole(sides_.queue.get(), kernel, {}));
  });
}

}  // namespace coexec::detail
