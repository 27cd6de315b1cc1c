#include "runtime/share/cpu_part.hpp"

namespace coexec::detail {
namespace {

std::vector<Buffer> give_copies(CpuPart& part, Session& session) {
  cl_kernel kernel = part.kernel->kernel.get();
  for (std::size_t index = 0; index < part.arguments.size(); ++index)
    set_kernel_argument(kernel, index, part.arguments[index]);
  std::vector<Buffer> buffers;
  for (const HostCopy& copy : *part.copies) {
    const std::vector<std::size_t>& arguments = part.given_as[buffers.size()];
    buffers.push_back(create<Buffer>("wrapping memory", clCreateBuffer, session.context(),
                                     CL_MEM_USE_HOST_PTR, copy.room, copy.work));
    for (const std::size_t index : arguments)
      set_kernel_argument(kernel, index, buffers.back().get());
  }
  return buffers;
}

/// Only mapping makes sure that the host's memory has what a kernel wrote to a buffer over it.
void flush_to_host(cl_mem buffer, std::size_t bytes, Session& session) {
  cl_event event = nullptr;
  cl_int status = CL_SUCCESS;
  void* pointer = clEnqueueMapBuffer(session.queue(), buffer, CL_FALSE, CL_MAP_READ, 0, bytes, 0,
                                     nullptr, &event, &status);
  check(status, "mapping a buffer");
  session.commands().add(Event(event));
  session.commands().add(enqueue("unmapping a buffer", nullptr, clEnqueueUnmapMemObject,
                                 session.queue(), buffer, pointer));
}

/// Returns the items that it ran.
Range run_claims(CpuPart& part, Device& driver, Session& session) {
  constexpr double deadline_factor = 20;
  Pass& pass = *part.pass;
  double& seconds_per_work_item = part.kernel->seconds_per_work_item;
  const double across = part.grid.work_items() / static_cast<double>(part.grid.items());
  Range done;
  for (std::optional<Claim> claim; (claim = pass.queue().next(cpu_side, claim, pass.now()));) {
    while (const auto more = part.one_launch ? pass.queue().next(cpu_side, {}, 0) : std::nullopt)
      claim->chunks.begin = more->chunks.begin;
    const Range items = pass.setup().items_of(claim->chunks);
    const double work = across * static_cast<double>(items.size());
    const double patience = driver.patience() * (part.may_compile ? startup_patience : 1);
    driver.set_deadline(std::max(patience, deadline_factor * seconds_per_work_item * work));
    seconds_per_work_item =
        run_items(pass, cpu_side, part.grid, session.queue(), part.kernel->kernel.get(), items) /
        work;
    done = {items.begin, std::max(done.end, items.end)};
  }
  return done;
}

void run_part(CpuPart& part, Device& driver, Session& session) {
  Pass& pass = *part.pass;
  const auto over_copies = [&](Span::Kind kind, auto step) {
    const double began = pass.now();
    driver.allow_building();
    {
      const HostAccess access = driver.host_access();
      for (HostCopy& copy : *part.copies) (copy.*step)(session.copy_pool());
    }
    record_span(pass, {kind, cpu_side, 0, {}, began});
  };
  session.copy_pool().use_threads(pass.setup().workers);
  over_copies(Span::Kind::download, &HostCopy::fill);
  driver.set_deadline(driver.patience());
  const std::vector<Buffer> buffers = give_copies(part, session);
  const Range done = run_claims(part, driver, session);
  if (done.empty()) return;
  for (std::size_t i = 0; i < buffers.size(); ++i) {
    const HostCopy& copy = (*part.copies)[i];
    if (copy.use != HostCopy::Use::read_slices)
      flush_to_host(buffers[i].get(), copy.bytes, session);
  }
  session.commands().confirm();
  over_copies(Span::Kind::upload, &HostCopy::compare);
  part.done = done;
}

}  // namespace

double record_span(Pass& pass, Span span) {
  span.seconds = pass.now() - span.start;
  const bool launch = span.kind == Span::Kind::compute;
  pass.record(span.side,
              {.launches = launch ? 1U : 0U,
               .busy_seconds = span.seconds,
               .transfer_seconds = launch ? 0 : span.seconds},
              {&span, pass.setup().trace ? 1U : 0U});
  return span.seconds;
}

double run_items(Pass& pass, std::size_t side, const Grid& grid, cl_command_queue queue,
                 cl_kernel kernel, Range items) {
  const double began = pass.now();
  Commands commands;
  try {
    grid.launch_part(queue, kernel, items, commands);
    drain(queue);
    commands.confirm();
  } catch (const Error&) {
    clFinish(queue);
    throw;
  }
  return record_span(pass, {Span::Kind::compute, side, 0, items, began});
}

void CpuPart::start(const std::shared_ptr<CpuPart>& part, Device& driver) {
  driver.feed(
      [part, &driver](Session& session) {
        if (!part->pass->join(cpu_side)) return;
        try {
          run_part(*part, driver, session);
        } catch (const Unfit& refusal) {
          part->refusal = refusal.what();
        }
      },
      [part] {
        part->pass->queue().retire(cpu_side, part->pass->now());
        part->ended = true;
        part->pass->changed().notify();
      });
}

}  // namespace coexec::detail
