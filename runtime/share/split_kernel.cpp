#include "runtime/share/split_kernel.hpp"

#include <set>

#include "runtime/share/hazards.hpp"
#include "runtime/share/prelude.cl.hpp"

namespace coexec::detail {
namespace {

/// Of a scalar's or a vector's name, or 0.
std::size_t scalar_bytes(std::string_view type) {
  using Size = std::pair<std::string_view, std::size_t>;
  static constexpr std::array<Size, 14> sizes{{{"char", 1},
                                               {"uchar", 1},
                                               {"bool", 1},
                                               {"short", 2},
                                               {"ushort", 2},
                                               {"half", 2},
                                               {"int", 4},
                                               {"uint", 4},
                                               {"float", 4},
                                               {"enum", 4},
                                               {"long", 8},
                                               {"ulong", 8},
                                               {"double", 8},
                                               {"size_t", 8}}};
  const auto* found = std::ranges::find(
      sizes, type.substr(0, type.find_last_not_of("0123456789") + 1), &Size::first);
  return found != sizes.end() ? found->second : 0;
}

Parameter describe_parameter(cl_kernel kernel, cl_uint index, const KernelSource& source) {
  const std::string name = query_text(clGetKernelArgInfo, kernel, index, CL_KERNEL_ARG_TYPE_NAME);
  const Words type = KernelSource::words_of(name);
  if (holds_pointers(source, type)) throw Unfit("one of its arguments has pointers in it");
  const Words words = source.spelt_out(type);
  if (has_keyword(words, "sampler_t") || has_keyword(words, "queue_t"))
    throw Unfit("it takes a " + name + ", which belongs to one context");

  const auto space = query<cl_kernel_arg_address_qualifier>(clGetKernelArgInfo, kernel, index,
                                                            CL_KERNEL_ARG_ADDRESS_QUALIFIER);
  const auto qualifiers = query<cl_kernel_arg_type_qualifier>(clGetKernelArgInfo, kernel, index,
                                                              CL_KERNEL_ARG_TYPE_QUALIFIER);
  std::set<std::size_t> sizes;
  bool real = true;
  for (const std::string_view word : words) {
    if (scalar_bytes(word) == 0) continue;
    sizes.insert(scalar_bytes(word));
    real &= word.starts_with("float") || word.starts_with("double");
  }
  return {.space = space == CL_KERNEL_ARG_ADDRESS_PRIVATE ? Parameter::Space::by_value
                   : space == CL_KERNEL_ARG_ADDRESS_LOCAL ? Parameter::Space::local
                                                          : Parameter::Space::memory,
          .qualified_const = space == CL_KERNEL_ARG_ADDRESS_CONSTANT ||
                             (qualifiers & CL_KERNEL_ARG_TYPE_CONST) != 0,
          .unit = sizes.empty() ? 4 : *sizes.rbegin(),
          .real = real && sizes.size() == 1,
          .known_type = !sizes.empty()};
}

void build_on(Session& session, const KernelSource& source, const Grid& grid, SplitKernel& built) {
  const Found& device = session.device();
  Names names = banned_names(source);
  if (grid.free_groups()) std::ranges::copy(group_names(), std::back_inserter(names));
  const std::string options =
      device.info.nvidia_generation > 0 ? source.options() : portable_options(source.options());
  cl_program program = nullptr;
  try {
    program = build_without(names, source, grid.macros() + prelude_cl,
                            options + " -cl-kernel-arg-info", session.programs());
  } catch (const Banned& name) {
    throw Unfit(why_banned(name.what()));
  } catch (const Unfit& failure) {
    throw Unfit("on " + device.info.name + ", " + failure.what());
  }
  built.kernel =
      create<Kernel>("making a kernel", clCreateKernel, program, source.kernel().c_str());
  cl_kernel kernel = built.kernel.get();
  built.local_bytes =
      query<cl_ulong>(clGetKernelWorkGroupInfo, kernel, device.id, CL_KERNEL_LOCAL_MEM_SIZE);
  const auto count = query<cl_uint>(clGetKernelInfo, kernel, CL_KERNEL_NUM_ARGS);
  for (cl_uint index = 0; index < count; ++index)
    built.parameters.push_back(describe_parameter(kernel, index, source));
}

}  // namespace

std::shared_ptr<SplitKernel> SplitKernel::build(Device& device,
                                                std::shared_ptr<const KernelSource> source,
                                                const Grid& grid, std::function<void()> after) {
  auto built = std::make_shared<SplitKernel>();
  device.feed(
      [&device, built, source = std::move(source), grid](Session& session) {
        device.allow_building();
        try {
          build_on(session, *source, grid, *built);
        } catch (const Unfit& failure) {
          built->failure = failure.what();
        }
      },
      [&device, built, after = std::move(after)] {
        if (device.lost()) built->failure = device.info().name + " " + device.reason();
        built->status = built->failure.empty() ? Status::ready : Status::failed;
        after();
      });
  return built;
}

}  // namespace coexec::detail
