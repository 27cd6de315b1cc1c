// The quantised copy of a job's rows, which its seeding and all its fits share. There is one at a
// time: asking for another kind drops it.
#pragma once

#include "apps/common/byte_copy.hpp"
#include "apps/kmeans/packed_rows.hpp"

namespace coexec::kmeans {

/// What a quantiser is fitted to.
enum class Fit { bulk, core };

template <Real T>
class Copies {
 public:
  Copies(Runtime runtime, StoredRows<T> rows, Rows<T> sample)
      : runtime_(std::move(runtime)), rows_(rows), sample_(sample) {}

  /// Before any copy is made, with the most clusters.
  void plan_for(std::size_t k);
  void keep_none() { withheld_ = std::numeric_limits<std::size_t>::max(); }

  /// What is left for speed alone, after the labels.
  std::size_t spare_bytes_per_row() const;
  /// The same, beside a copy with this many in place of the present one.
  std::size_t spare_beside(std::size_t copy_bytes) const;
  /// Whether such a copy would be kept.
  bool has_room(std::size_t copy_bytes) const;

  /// None if it cannot serve these rows.
  std::optional<Quantiser<T>> word_quantiser(Fit fit);
  std::optional<ByteQuantiser<T>> byte_quantiser(Fit fit);

  /// There must be such a quantiser.
  std::shared_ptr<PackedRows<T>> words(Fit fit);
  std::shared_ptr<ByteCopy<T>> bytes(Fit fit);
  /// A prefix of `whole`, if it has one, or if one would repay scoring each row against so many
  /// rows like `base`.
  std::shared_ptr<ByteCopy<T>> prefix(const std::shared_ptr<ByteCopy<T>>& whole, Rows<T> base,
                                      double pairs_per_row);

 private:
  const std::optional<Bulk<T>>& extent(Fit fit);
  void drop();

  Runtime runtime_;
  StoredRows<T> rows_;
  Rows<T> sample_;
  std::size_t withheld_ = 0;  ///< Of the room.
  std::optional<Bulk<T>> bulk_;
  std::optional<Bulk<T>> core_;
  bool tried_core_ = false;
  std::size_t kept_bytes_ = 0;  ///< For each row.
  Fit fit_ = Fit::bulk;
  std::shared_ptr<PackedRows<T>> words_;
  std::shared_ptr<ByteCopy<T>> bytes_;
  std::shared_ptr<ByteCopy<T>> prefix_;
};

}  // namespace coexec::kmeans
