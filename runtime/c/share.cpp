// The C API, for shared kernels.
#include "runtime/c/boundary.hpp"
#include "runtime/share/shared_loop.hpp"

using namespace coexec;
using namespace coexec::boundary;

namespace {

KernelArgument argument_from(const coexec_argument& argument) {
  using Kind = KernelArgument::Kind;
  if (argument.kind < 0 || argument.kind > static_cast<int>(Kind::array))
    throw Error("an argument's kind is unknown");
  const auto kind = static_cast<Kind>(argument.kind);
  if (kind == Kind::array) return *static_cast<const coexec_array*>(given(argument.pointer));
  if (kind != Kind::value) return {kind, argument.pointer, argument.bytes};
  KernelArgument value(kind, nullptr, 0);
  value.value.assign(static_cast<const char*>(given(argument.pointer)), argument.bytes);
  return value;
}

NdRange range_from(unsigned dimensions, const size_t* sizes) {
  NdRange range;
  range.dimensions = sizes != nullptr ? dimensions : 0;
  std::copy_n(sizes, std::min(range.dimensions, 3U), range.sizes.begin());
  return range;
}

}  // namespace

coexec_status coexec_share(const coexec_runtime* runtime, _cl_kernel* kernel, unsigned dimensions,
                           const size_t* global, const size_t* local,
                           const coexec_argument* arguments, size_t count, coexec_loop** loop) {
  const auto share = [&] {
    std::vector<KernelArgument> all;
    all.reserve(count);
    for (std::size_t i = 0; i < count; ++i) all.push_back(argument_from(given(arguments)[i]));
    return detail::share_kernel(detail::RuntimeState::of(given(runtime)->runtime), kernel,
                                range_from(dimensions, given(global)),
                                range_from(dimensions, local), std::move(all));
  };
  if (loop == nullptr) return guarded([&] { Loop(share()).run(); });
  return make(loop, [&] { return coexec_loop{.loop = share()}; });
}

coexec_status coexec_loop_set_argument(coexec_loop* loop, size_t index,
                                       const coexec_argument* argument) {
  return guarded([&] { given(loop)->loop->set_argument(index, argument_from(*given(argument))); });
}
