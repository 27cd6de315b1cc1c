// The definition of distance, a step at a time.
//
// Included once for each instruction set.
#if defined(COEXEC_KERNELS_DEFINITION_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef COEXEC_KERNELS_DEFINITION_INL
#undef COEXEC_KERNELS_DEFINITION_INL
#else
#define COEXEC_KERNELS_DEFINITION_INL
#endif

#include "kernels/common/tile-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace coexec::HWY_NAMESPACE {

template <class T>
using Vector = hn::Vec<hn::ScalableTag<T>>;

template <class T>
HWY_INLINE Vector<T> add_square(Vector<T> x, Vector<T> c, Vector<T> sum) {
  const Vector<T> e = hn::Sub(x, c);
#if HWY_TARGET <= HWY_AVX2 || (HWY_ARCH_ARM_A64 && HWY_TARGET == HWY_NEON)
  return hn::MulAdd(e, e, sum);
#else
  // Here Highway's MulAdd would round twice.
  const hn::ScalableTag<T> d;
  std::array<T, Tile<T>::lanes> differences{};
  std::array<T, Tile<T>::lanes> sums{};
  hn::StoreU(e, d, differences.data());
  hn::StoreU(sum, d, sums.data());
  for (std::size_t i = 0; i < sums.size(); ++i) {
    sums[i] = std::fma(differences[i], differences[i], sums[i]);
  }
  return hn::LoadU(d, sums.data());
#endif
}

}  // namespace coexec::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
