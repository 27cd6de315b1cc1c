#include "apps/kmeans/copies.hpp"

#include <utility>

#include "apps/common/prefix.hpp"

namespace coexec::kmeans {

// Rows are narrow to save memory, so the whole fit stays under 1.9 times their size, if they are
// large enough for that to be possible.
template <Real T>
void Copies<T>::plan_for(std::size_t k) {
  constexpr std::size_t mebibyte = std::size_t{1} << 20;
  if (!rows_.narrow() || rows_.bytes() < 48 * mebibyte) return;
  // The program, with Arrow; drivers, even if they are only listed; each value of a centroid, in
  // its sums and its copies; and a row's label, distance and length.
  const std::size_t beside = (runtime_.may_use_devices() ? 96 : 36) * mebibyte +
                             k * rows_.dims * (48 + 16 * std::min(runtime_.workers(), 8U)) +
                             rows_.count * 16;
  const std::size_t most = rows_.bytes() / 100 * 85;
  const std::size_t allowed = std::max(rows_.bytes() / 16, most - std::min(most, beside));
  withheld_ = runtime_.host_room() - std::min(runtime_.host_room(), allowed);
}

template <Real T>
std::size_t Copies<T>::spare_bytes_per_row() const {
  const std::size_t room = (std::max(runtime_.host_room(), withheld_) - withheld_) /
                           std::max<std::size_t>(1, rows_.count);
  return room - std::min(room, sizeof(Label));
}

// Bounds save more than a packed copy does, so some room is left for them.
template <Real T>
bool Copies<T>::has_room(std::size_t copy_bytes) const {
  return copy_bytes + 16 <= spare_bytes_per_row() + kept_bytes_;
}

template <Real T>
std::size_t Copies<T>::spare_beside(std::size_t copy_bytes) const {
  return spare_bytes_per_row() + kept_bytes_ - (has_room(copy_bytes) ? copy_bytes : 0);
}

template <Real T>
const std::optional<Bulk<T>>& Copies<T>::extent(Fit fit) {
  if (!bulk_) bulk_ = bulk_of(sample_);
  if (fit == Fit::bulk) return bulk_;
  if (!std::exchange(tried_core_, true)) core_ = core_of(sample_, *bulk_);
  return core_;
}

template <Real T>
std::optional<Quantiser<T>> Copies<T>::word_quantiser(Fit fit) {
  return extent(fit) ? Quantiser<T>::fit(*extent(fit)) : std::nullopt;
}

template <Real T>
std::optional<ByteQuantiser<T>> Copies<T>::byte_quantiser(Fit fit) {
  if (byte_scorers().empty() || !extent(fit)) return std::nullopt;
  return ByteQuantiser<T>::fit(*extent(fit), byte_scorers()[0]);
}

template <Real T>
void Copies<T>::drop() {
  words_.reset();
  bytes_.reset();
  prefix_.reset();
  kept_bytes_ = 0;
}

template <Real T>
std::shared_ptr<PackedRows<T>> Copies<T>::words(Fit fit) {
  if (std::exchange(fit_, fit) == fit && words_) return words_;
  drop();
  Quantiser<T> quantiser = word_quantiser(fit).value();
  const bool keep = has_room(quantiser.words() * sizeof(QuantisedWord));
  if (keep) kept_bytes_ = quantiser.words() * sizeof(QuantisedWord);
  return words_ = std::make_shared<PackedRows<T>>(runtime_, rows_, std::move(quantiser), keep);
}

template <Real T>
std::shared_ptr<ByteCopy<T>> Copies<T>::bytes(Fit fit) {
  if (std::exchange(fit_, fit) == fit && bytes_) return bytes_;
  drop();
  ByteQuantiser<T> quantiser = byte_quantiser(fit).value();
  const bool keep = has_room(ByteCopy<T>::row_bytes(quantiser));
  if (keep) kept_bytes_ = ByteCopy<T>::row_bytes(quantiser);
  return bytes_ = std::make_shared<ByteCopy<T>>(runtime_, rows_, std::move(quantiser), keep);
}

template <Real T>
std::shared_ptr<ByteCopy<T>> Copies<T>::prefix(const std::shared_ptr<ByteCopy<T>>& whole,
                                               Rows<T> base, double pairs_per_row) {
  if (whole != bytes_) return nullptr;
  if (prefix_ || !whole->kept() || spare_bytes_per_row() < whole->quantiser().format().width)
    return prefix_;
  const auto rows = static_cast<double>(rows_.count);
  if (auto quantiser = choose_prefix<T>(runtime_, whole->quantiser(),
                                        {rows_, base, rows * pairs_per_row, rows + pairs_per_row}))
    prefix_ = std::make_shared<ByteCopy<T>>(runtime_, rows_, std::move(*quantiser), true);
  return prefix_;
}

template class Copies<float>;
template class Copies<double>;

}  // namespace coexec::kmeans
