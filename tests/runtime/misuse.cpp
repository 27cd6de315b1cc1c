// Compiles as it is, and not with any one of these macros.
#include <coexec/runtime.hpp>

void give_arguments(std::vector<float>& values, const coexec::Launch& launch) {
  const std::array<float, 4> vector_type{};
  coexec::Runtime::kernel("", "", vector_type, values[0], coexec::keep, coexec::Scalar(1));
  launch.run("", {}, 1, {vector_type, launch.buffers[0]});
#if defined(SPAN)
  coexec::Runtime::kernel("", "", std::span(values));
#elif defined(VECTOR)
  coexec::Runtime::whole_kernel("", "", values);
#elif defined(SCALAR)
  const coexec::Scalar scalar(std::span<const float, 1>(values.data(), 1));
#elif defined(LAUNCH)
  launch.run("", {}, 1, {std::span(values)});
#elif defined(SHARE)
  coexec::Runtime().share(nullptr, {1}, {}, values);
#endif
}
