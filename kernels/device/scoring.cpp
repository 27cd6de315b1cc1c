#include "kernels/device/scoring.hpp"

#include "kernels/device/clblast.hpp"
#include "kernels/device/frame.hpp"
#include "kernels/distance/distance.hpp"
#include "kernels/float_mode.hpp"

namespace coexec {
namespace {

constexpr std::size_t panel_padding = 128;
constexpr std::size_t check_centroids = 40;
constexpr std::size_t check_rows = 192;
constexpr std::size_t first_for_check = 4;  ///< Scratch buffers.

/// Rows in one matrix product: enough to fill a GPU, or as many as there is room for.
std::size_t reserve_product(const Launch& launch, std::size_t dims, std::size_t k, _cl_mem*& packed,
                            _cl_mem*& products) {
  constexpr std::size_t most_values = std::size_t{16} << 20;
  constexpr std::size_t fewest_rows = 64;
  for (std::size_t rows = std::bit_floor(std::max(fewest_rows, most_values / (dims + k)));;
       rows /= 2) {
    try {
      packed = launch.scratch(2, rows * dims * sizeof(float));
      products = launch.scratch(3, rows * k * sizeof(float));
      return rows;
    } catch (const Unfit&) {
      if (rows == fewest_rows) throw;
      launch.scratch(2, 0);
    }
  }
}

/// Rows that lie between two centroids, from exactly halfway to well to one side.
template <Real T>
std::vector<T> near_ties(std::size_t dims) {
  const Random random(1);
  std::vector<T> values;
  for (std::size_t at = 0; at < check_centroids * dims; ++at) {
    values.push_back(100 + static_cast<T>(random(at) >> 44) * T(0x1p-20));
  }
  for (std::size_t row = 0; row < check_rows; ++row) {
    const std::size_t from = random.step(0).below(row, check_centroids) * dims;
    const std::size_t to = random.step(1).below(row, check_centroids) * dims;
    const T way = T(0.5) + std::ldexp(T{1}, -1 - static_cast<int>(row % 24));
    for (std::size_t j = 0; j < dims; ++j) {
      values.push_back(values[from + j] + way * (values[to + j] - values[from + j]));
    }
  }
  return values;
}

}  // namespace

void Scoring::run(const Launch& launch, const Call& call, Range rows) const {
  const std::size_t most = std::max(shape_.centroids, check_centroids);
  _cl_mem* panel = nullptr;
  _cl_mem* terms = nullptr;
  _cl_mem* packed = nullptr;
  _cl_mem* products = nullptr;
  std::size_t step = rows.size();
  if (scorer_ >= Scorer::tensor) {
    const std::size_t padded = (most + panel_padding - 1) / panel_padding * panel_padding;
    const std::size_t row_bytes =
        scorer_ == Scorer::tensor ? (shape_.dims + 15) / 16 * 32 : 4 * shape_.dims;
    panel = launch.scratch(0, padded * row_bytes);
    terms = launch.scratch(1, 2 * padded * sizeof(float));
    launch.run("pack_centroids", tuning_, padded,
               {call.centroids, call.skip, call.k, call.frame, panel, terms});
  }
  if (scorer_ == Scorer::gemm) step = reserve_product(launch, shape_.dims, most, packed, products);

  // Once even with no rows, which builds the kernel.
  do {
    const auto begin = static_cast<std::uint32_t>(rows.begin);
    const auto end = static_cast<std::uint32_t>(std::min(rows.end, rows.begin + step));
    if (scorer_ == Scorer::gemm && begin < end) {
      launch.run("pack_rows", tuning_, (end - begin) * shape_.dims,
                 {call.data, begin, end, call.frame, packed});
      multiply(launch, panel, call.k, packed, end - begin, shape_.dims, products);
    }
    std::vector<Argument> arguments = call.arguments;
    arguments.insert(arguments.end(), {begin, end, panel, terms, products});
    const std::size_t tile = tuning_.group_size * tuning_.items_per_work_item;
    launch.run(call.name, tuning_, (end - begin + tile - 1) / tile * tile * call.slices, arguments);
    rows.begin = end;
  } while (!rows.empty());
}

bool Scoring::passes_check(const Launch& launch) const {
  const StandardFloatMode mode;
  const bool passed = shape_.doubles ? check_as<double>(launch) : check_as<float>(launch);
  for (std::size_t index = first_for_check; index < scratch_used; ++index) launch.scratch(index, 0);
  return passed;
}

template <Real T>
bool Scoring::check_as(const Launch& launch) const {
  const std::vector<T> values = near_ties<T>(shape_.dims);
  const Rows<T> all{values.data(), check_centroids + check_rows, shape_.dims};
  const Rows<T> centroids = all.slice({0, check_centroids});
  const Rows<T> rows = all.slice({check_centroids, all.count});
  Extent<T> extent(all.dims);
  extent.include(all);
  std::vector<Label> expected(rows.count);
  std::vector<T> distances(rows.count);
  distance_kernels<T>().nearest(rows, centroids, expected.data(), nullptr);

  std::size_t index = first_for_check;
  const auto upload = [&](const auto& data) {
    const std::span bytes = std::as_bytes(std::span(data));
    _cl_mem* buffer = launch.scratch(index++, bytes.size());
    launch.write(buffer, bytes);
    return buffer;
  };
  std::vector<Label> found(rows.count, no_label);
  Call call{"measure", upload(rows.values()), upload(centroids.values()),
            upload(make_frame(all, extent)), check_centroids};
  _cl_mem* labels = upload(found);
  const std::int32_t delicate = 0;
  const std::int32_t cold = 1;
  call.arguments = {std::uint64_t{0}, std::uint64_t{rows.count},
                    call.data,        call.centroids,
                    call.frame,       call.k,
                    delicate,         cold,
                    labels,           upload(found),
                    upload(distances)};
  run(launch, call, {0, rows.count});
  launch.read(labels, std::as_writable_bytes(std::span(found)));
  return found == expected;
}

}  // namespace coexec
