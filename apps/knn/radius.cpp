// Queries go in batches, each with room for so many matches. One that has more is searched again,
// with room for the number that the first search counted.
#include "apps/knn/radius.hpp"

#include <bit>
#include <cmath>

#include "apps/knn/search_rows.hpp"
#include "kernels/common/float_mode.hpp"

namespace coexec::knn {
namespace {

/// The largest finite s that is reported as within the radius, or as similar enough.
template <Real T>
T edge_of(const RadiusOptions& options) {
  using Bits = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;
  constexpr T most = std::numeric_limits<T>::max();
  const auto bound =
      static_cast<T>(options.similarity.value_or(std::min<double>(options.radius, most)));
  const auto within = [&](Bits bits) {
    const auto squared = std::bit_cast<T>(bits);
    return options.similarity ? similarity_of(squared) >= bound : std::sqrt(squared) <= bound;
  };
  // Both are monotonic in s, whose bits are in its order. Zero is always within.
  Bits edge = 0;
  for (Bits bit = std::bit_floor(std::bit_cast<Bits>(most)); bit != 0; bit /= 2) {
    if ((edge | bit) <= std::bit_cast<Bits>(most) && within(edge | bit)) edge |= bit;
  }
  return std::bit_cast<T>(edge);
}

template <Real T>
class RadiusSearch {
 public:
  RadiusSearch(const Runtime& runtime, const SearchRows<T>& rows, bool self,
               const RadiusOptions& options)
      : runtime_(runtime),
        rows_(rows),
        self_(self),
        edge_(edge_of<T>(options)),
        index_(runtime, rows.base, rows.extent, options.kernel,
               {rows.queries, rows.queries.count / (self ? 2 : 1), {typical_matches, edge_}}),
        batch_bytes_(
            std::min({buffer_bytes(runtime, rows.base.values().size_bytes(), 5),
                      runtime.portion_bytes(), (std::size_t{16} << 20) * runtime.workers()})) {}

  void run(const TakeMatches<T>& take) {
    std::size_t width = least_width;
    std::vector<std::size_t> queries;
    for (std::size_t first = 0; first < rows_.queries.count; first += queries.size()) {
      if (!batch_ || width > batch_->matches.width() || 8 * width < batch_->matches.width())
        batch_.emplace(*this, width);
      // The first is short, since all its queries may have to be searched again.
      const std::size_t most = first == 0 ? 256 * runtime_.workers() : batch_->capacity;
      queries.resize(std::min({most, batch_->capacity, rows_.queries.count - first}));
      std::iota(queries.begin(), queries.end(), first);
      search(*batch_, queries);
      deliver(first, batch_->matches.slice({0, queries.size()}), take);
      width = width_for_most(batch_->matches.slice({0, queries.size()}));
    }
  }

 private:
  static constexpr std::size_t typical_matches = 8;
  static constexpr std::size_t least_width = 32;

  struct Batch {
    Batch(RadiusSearch& search, std::size_t width)
        : capacity(search.capacity_for(width)),
          values(search.runtime_.template allocate<T>(capacity * search.rows_.base.dims)),
          records(search.runtime_.template allocate<Neighbour<T>>(capacity * width)),
          matches(records, width),
          values_array(search.runtime_.input(std::span(values), search.rows_.base.dims)),
          loop(search.index_.matcher({values.data(), capacity, search.rows_.base.dims},
                                     values_array, records, width)) {}

    std::size_t capacity;
    SharedArray<T> values;
    SharedArray<Neighbour<T>> records;
    Matches<T> matches;
    Array values_array;
    Loop loop;
  };

  static std::size_t width_for(std::size_t matches) {
    return std::bit_ceil(std::max(least_width, matches + Matches<T>::spare));
  }

  /// Few enough queries then overflow that searching them again costs little.
  static std::size_t width_for_most(const Matches<T>& matches) {
    std::vector<std::size_t> counts(matches.queries());
    for (std::size_t query = 0; query < counts.size(); ++query)
      counts[query] = matches.count(query);
    const auto high = counts.begin() + static_cast<std::ptrdiff_t>(counts.size() * 49 / 50);
    std::ranges::nth_element(counts, high);
    return width_for(*high);
  }

  std::size_t capacity_for(std::size_t width) const {
    const std::size_t query_bytes = rows_.base.dims * sizeof(T) + width * sizeof(Neighbour<T>);
    return std::clamp<std::size_t>(batch_bytes_ / query_bytes, 1, rows_.queries.count);
  }

  /// `queries` are in order. Each one's matches then are.
  void search(Batch& batch, std::span<const std::size_t> queries) {
    const std::size_t dims = rows_.base.dims;
    const std::size_t chunk =
        step_of(dims * sizeof(T) + batch.matches.width() * sizeof(Neighbour<T>));
    gather_paged<T>(runtime_, rows_.queries, queries, batch.values.data());
    batch.values_array.changed();
    runtime_.for_each(queries.size(), chunk, [&](Range some) {
      for (std::size_t i = some.begin; i < some.end; ++i)
        batch.matches.reset(i, static_cast<std::uint32_t>(self_ ? queries[i] + 1 : 0), edge_);
    });
    const std::size_t first = self_ && !index_.uses_tree() ? queries[0] : 0;
    index_.run(batch.loop, queries.size(), {first, rows_.base.count});
    runtime_.for_each(queries.size(), std::min<std::size_t>(chunk, 256), [&](Range some) {
      for (std::size_t i = some.begin; i < some.end; ++i) {
        if (!batch.matches.overflowed(i))
          std::ranges::sort(batch.matches.of(i), {}, &Neighbour<T>::row);
      }
    });
  }

  /// Searches again for those that overflowed, from `start` on, as far as one batch goes.
  std::size_t search_again(std::size_t first, const Matches<T>& matches, std::size_t start) {
    std::vector<std::size_t> queries;
    std::size_t width = 0;
    for (std::size_t i = start; i < matches.queries(); ++i) {
      if (!matches.overflowed(i)) continue;
      const std::size_t wider = std::max(width, width_for(matches.count(i)));
      if (queries.size() >= capacity_for(wider)) break;
      width = wider;
      queries.push_back(first + i);
    }
    if (!again_ || again_->matches.width() < width || again_->capacity < queries.size())
      again_.emplace(*this, width);
    search(*again_, queries);
    return queries.size();
  }

  void deliver(std::size_t first, const Matches<T>& matches, const TakeMatches<T>& take) {
    Range again;
    in_steps(runtime_, matches.queries(), step_of(matches.width() * sizeof(Neighbour<T>)),
             [&](Range some) {
               for (std::size_t i = some.begin; i < some.end; ++i) {
                 if (matches.overflowed(i) && again.empty())
                   again = {0, search_again(first, matches, i)};
                 take(first + i, matches.overflowed(i) ? again_.value().matches.of(again.begin++)
                                                       : matches.of(i));
               }
             });
  }

  const Runtime& runtime_;
  const SearchRows<T>& rows_;
  bool self_;
  T edge_;
  Index<T> index_;
  std::size_t batch_bytes_;
  std::optional<Batch> batch_;
  std::optional<Batch> again_;
};

}  // namespace

template <Real T>
void search_radius(const Runtime& runtime, Rows<T> base, const std::optional<Rows<T>>& queries,
                   const RadiusOptions& options, const TakeMatches<T>& take) {
  const StandardFloatMode mode;
  if (!(options.radius >= 0)) throw Error("the radius must be a number that is not negative");
  check_shapes(base, queries);
  if (queries && queries->count == 0) return;
  const std::size_t searches = queries ? queries->count : (base.count + 1) / 2;
  runtime.expect(work_of_search(runtime, base, searches, 1, options.kernel));
  const SearchRows<T> rows(runtime, base, queries, options.metric);
  RadiusSearch<T>(runtime, rows, !queries, options).run(take);
}

template void search_radius(const Runtime&, Rows<float>, const std::optional<Rows<float>>&,
                            const RadiusOptions&, const TakeMatches<float>&);
template void search_radius(const Runtime&, Rows<double>, const std::optional<Rows<double>>&,
                            const RadiusOptions&, const TakeMatches<double>&);

}  // namespace coexec::knn
