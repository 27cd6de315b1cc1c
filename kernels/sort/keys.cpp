#include "kernels/sort/keys.hpp"

#include "kernels/common/simd.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/sort/keys.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#ifndef COEXEC_KEY_KERNELS
#define COEXEC_KEY_KERNELS
namespace coexec {

template <class T>
struct KeyKernels {
  bool (*make)(std::span<const T>, bool, KeyOf<T>*);
  void (*unmake)(std::span<KeyOf<T>>, bool);
};
template <class Record>
using CellKernel = void (*)(std::span<const Record>, Cells, std::uint32_t*);
using KeyTables =
    std::tuple<KeyKernels<float>, KeyKernels<double>, KeyKernels<std::int32_t>,
               KeyKernels<std::uint32_t>, KeyKernels<std::int64_t>, KeyKernels<std::uint64_t>,
               CellKernel<std::uint32_t>, CellKernel<std::uint64_t>, CellKernel<WideRecord>>;

}  // namespace coexec
#endif

// The compiler vectorises these for each instruction set.
HWY_BEFORE_NAMESPACE();
namespace coexec::HWY_NAMESPACE {
namespace {

template <class T>
bool make(std::span<const T> values, bool descending, KeyOf<T>* HWY_RESTRICT keys) {
  KeyOf<T> lost = 0;
  for (std::size_t i = 0; i < values.size(); ++i) {
    keys[i] = key_of(values[i], descending);
    lost |= bits_of_key<T>(keys[i], descending) ^ std::bit_cast<KeyOf<T>>(values[i]);
  }
  return lost != 0;
}

template <class T>
void unmake(std::span<KeyOf<T>> keys, bool descending) {
  for (KeyOf<T>& key : keys) key = bits_of_key<T>(key, descending);
}

template <class T>
constexpr KeyKernels<T> both{make<T>, unmake<T>};

template <class Record>
void cells_of(std::span<const Record> records, Cells cells, std::uint32_t* HWY_RESTRICT out) {
  using Top = decltype(top_of(Record()));
  const auto least = static_cast<Top>(cells.least);
  for (std::size_t i = 0; i < records.size(); ++i) {
    const Top top = top_of(records[i]);
    out[i] = top < least ? 0 : 1 + std::min<Top>((top - least) >> cells.shift, cells.last - 1);
  }
}

}  // namespace

const KeyTables& key_tables() {
  static constexpr KeyTables tables{
      both<float>,         both<double>,        both<std::int32_t>,      both<std::uint32_t>,
      both<std::int64_t>,  both<std::uint64_t>, cells_of<std::uint32_t>, cells_of<std::uint64_t>,
      cells_of<WideRecord>};
  return tables;
}

}  // namespace coexec::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace coexec {

HWY_EXPORT(key_tables);

template <class T>
bool make_keys(std::span<const T> values, bool descending, KeyOf<T>* keys) {
  return std::get<KeyKernels<T>>(HWY_DYNAMIC_DISPATCH(key_tables)()).make(values, descending, keys);
}

template <class T>
void unmake_keys(std::span<KeyOf<T>> keys, bool descending) {
  std::get<KeyKernels<T>>(HWY_DYNAMIC_DISPATCH(key_tables)()).unmake(keys, descending);
}

template <class Record>
void find_cells(std::span<const Record> records, Cells cells, std::uint32_t* out) {
  std::get<CellKernel<Record>>(HWY_DYNAMIC_DISPATCH(key_tables)())(records, cells, out);
}

template bool make_keys(std::span<const float>, bool, KeyOf<float>*);
template void unmake_keys<float>(std::span<KeyOf<float>>, bool);
template bool make_keys(std::span<const double>, bool, KeyOf<double>*);
template void unmake_keys<double>(std::span<KeyOf<double>>, bool);
template bool make_keys(std::span<const std::int32_t>, bool, KeyOf<std::int32_t>*);
template void unmake_keys<std::int32_t>(std::span<KeyOf<std::int32_t>>, bool);
template bool make_keys(std::span<const std::uint32_t>, bool, KeyOf<std::uint32_t>*);
template void unmake_keys<std::uint32_t>(std::span<KeyOf<std::uint32_t>>, bool);
template bool make_keys(std::span<const std::int64_t>, bool, KeyOf<std::int64_t>*);
template void unmake_keys<std::int64_t>(std::span<KeyOf<std::int64_t>>, bool);
template bool make_keys(std::span<const std::uint64_t>, bool, KeyOf<std::uint64_t>*);
template void unmake_keys<std::uint64_t>(std::span<KeyOf<std::uint64_t>>, bool);
template void find_cells(std::span<const std::uint32_t>, Cells, std::uint32_t*);
template void find_cells(std::span<const std::uint64_t>, Cells, std::uint32_t*);
template void find_cells(std::span<const WideRecord>, Cells, std::uint32_t*);

}  // namespace coexec
#endif
