#include "apps/cli/commands/device_check.hpp"

#include <fmt/core.h>

#include <coexec/kmeans.hpp>
#include <coexec/knn.hpp>
#include <coexec/sort.hpp>

#include "apps/cli/common/console.hpp"
#include "kernels/common/random.hpp"
#include "kernels/scorers/gpu/shape.hpp"

namespace coexec::cli {
namespace {

/// Gives a result's bytes.
using CheckedJob = std::function<std::string(const Runtime&)>;

template <class... Parts>
std::string bytes_of(const Parts&... parts) {
  return (std::string(reinterpret_cast<const char*>(parts.data()), parts.size() * sizeof parts[0]) +
          ...);
}

/// Blobs that overlap, so that many rows are nearly tied.
template <Real T>
std::vector<T> blobs(std::size_t rows, std::size_t dims) {
  const Random random(3);
  const auto uniform = [&](std::size_t step, std::size_t at) {
    return static_cast<T>(random.step(step)(at) >> 11) * T(0x1p-53);
  };
  std::vector<T> values(rows * dims);
  for (std::size_t at = 0; at < values.size(); ++at)
    values[at] = uniform(0, at % (61 * dims)) + uniform(1, at) / 4;
  return values;
}

template <Real T>
CheckedJob fit(std::size_t rows, std::size_t dims, const kmeans::Options& options) {
  return [=, values = blobs<T>(rows, dims)](const Runtime& runtime) {
    const kmeans::Result<T> result =
        kmeans::fit<T>(runtime, {{values.data(), rows, dims}}, options);
    return bytes_of(result.labels, result.centroids, std::span(&result.inertia, 1));
  };
}

CheckedJob search(std::size_t rows, std::size_t dims) {
  return [=, values = blobs<float>(rows, dims)](const Runtime& runtime) {
    const auto result = knn::search<float>(runtime, {values.data(), rows, dims}, {.k = 10});
    return bytes_of(result.indices, result.distances);
  };
}

CheckedJob sorting(std::size_t count) {
  return [values = blobs<float>(count, 1)](const Runtime& runtime) {
    std::vector<float> sorted(values.size());
    sort::values<float>(runtime, values, sorted, {});
    return bytes_of(sorted);
  };
}

/// A runtime that gives one device everything, and keeps its first warning of a fault.
struct Trial {
  Trial(std::size_t index, const std::optional<std::string>& cache, std::size_t chunk = 0)
      : runtime({.split = Split::fixed(100),
                 .device = std::to_string(index),
                 .chunk = chunk,
                 .program_cache = cache,
                 .log =
                     [this](Severity severity, std::string_view message) {
                       if (message.ends_with("libclblast.so.1 is not installed")) {
                         lacks_clblast = true;
                       } else if (severity == Severity::warning && warning.empty()) {
                         warning = message;
                       }
                     },
                 .on_pass = [this](const PassStats& pass) { used |= pass.device_share > 0; }}) {}

  std::string warning;
  bool lacks_clblast = false;
  bool used = false;
  Runtime runtime;
};

std::vector<Finding> arithmetic_of(std::size_t index, bool doubles) {
  const auto found = std::make_shared<std::vector<Finding>>();
  // With the user's cache, whose verdict this replaces.
  const Trial trial(index, std::nullopt);
  const auto for_device = [=](const DeviceInfo& device) {
    return [=](const KernelLauncher& launcher) {
      *found = check_arithmetic(launcher, device, doubles);
    };
  };
  trial.runtime
      .loop(
          0, [](Range) {}, launching("// Its program is the check's own.", {}, for_device))
      .run();
  std::vector<Finding> findings =
      trial.warning.empty() ? *found : std::vector<Finding>{{"arithmetic", false, trial.warning}};
  for (Finding& finding : findings) finding.operation.insert(0, doubles ? "float64 " : "float32 ");
  return findings;
}

/// In launches of `chunk` rows from the first, and with every program built and checked anew.
Finding compare(std::size_t index, std::string name, const CheckedJob& job, std::size_t chunk = 0) {
  show_progress(fmt::format("device {}: {}", index, name));
  const Trial trial(index, "", chunk);
  const bool same = job(trial.runtime) == job(Runtime({.device = "none"}));
  if (!same) return {std::move(name), false, "its result differs from the CPU's"};
  if (!trial.warning.empty()) return {std::move(name), false, trial.warning};
  if (!trial.used) return {std::move(name), false, "the device ran nothing"};
  return {
      std::move(name), true,
      trial.lacks_clblast ? "the CPU's bytes, but CLBlast is not installed" : "the CPU's bytes"};
}

}  // namespace

std::vector<Finding> check_device(std::size_t index, const DeviceInfo& device) {
  std::vector<Finding> found = arithmetic_of(index, false);
  if (!std::ranges::all_of(found, &Finding::sound)) return found;
  if (device.doubles) std::ranges::move(arithmetic_of(index, true), std::back_inserter(found));

  const kmeans::Options plain{
      .k = 100, .init = kmeans::Init::plus_plus, .iterations = 5, .kernel = Kernel::plain};
  found.push_back(compare(index, "float32 k-means", fit<float>(20'000, 34, plain)));
  if (device.doubles)
    found.push_back(compare(index, "float64 k-means", fit<double>(20'000, 34, plain)));
  found.push_back(compare(index, "neighbours", search(4000, 34)));
  found.push_back(compare(index, "sorting", sorting(std::size_t{1} << 20)));

  // The largest product that a job makes at this shape. CLBlast's kernel for large ones starts at
  // up to about 2,000³ terms.
  constexpr std::size_t rows = 8192;
  const kmeans::Options product{
      .k = 1000, .init = kmeans::Init::first, .iterations = 0, .kernel = Kernel::clblast};
  if (runs_groups(device))
    found.push_back(compare(index, "CLBlast", fit<float>(rows, 1000, product), rows));

  const kmeans::Options filtered{
      .k = 100, .init = kmeans::Init::first, .iterations = 5, .kernel = Kernel::tensor};
  if (has_tensor_cores(device))
    found.push_back(compare(index, "tensor cores", fit<float>(20'000, 34, filtered)));
  if (runs_groups(device) && device.type != DeviceInfo::Type::cpu) {
    found.push_back(compare(index, "8-bit k-means", fit<float>(rows, 700, filtered)));
    found.push_back(compare(index, "8-bit neighbours", search(4000, 160)));
  }
  return found;
}

}  // namespace coexec::cli
