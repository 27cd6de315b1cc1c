// Each processor's way to multiply bytes. Highway 1.0 has no such operation.
//
// A dot type adds to each 32-bit lane the four products of a row's bytes, which are stored plus
// `bias`, and a panel's signed bytes. With `narrow`, the lane is two sums of 16 bits that wrap, and
// widen() joins them.
//
// Included once for each instruction set.
#if defined(COEXEC_KERNELS_BYTE_DOT_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef COEXEC_KERNELS_BYTE_DOT_INL
#undef COEXEC_KERNELS_BYTE_DOT_INL
#else
#define COEXEC_KERNELS_BYTE_DOT_INL
#endif

#include <hwy/highway.h>

#if HWY_ARCH_X86_64
#include <cpuid.h>
#elif HWY_ARCH_ARM_A64
#include <sys/auxv.h>
#endif

#undef COEXEC_BYTE_DOTS
#define COEXEC_BYTE_DOTS \
  ((HWY_ARCH_X86_64 && HWY_TARGET <= HWY_AVX2) || (HWY_ARCH_ARM_A64 && HWY_TARGET == HWY_NEON))

#if COEXEC_BYTE_DOTS
HWY_BEFORE_NAMESPACE();
namespace coexec::HWY_NAMESPACE {

#if HWY_ARCH_X86_64

/// AVX2 and AVX-512 without VNNI. Widening after every product would halve its speed.
struct PairDot {
  static constexpr const char* name = "16-bit sums";
  static constexpr bool narrow = true;
  static constexpr std::uint8_t bias = 128;

  static bool runs_here() { return true; }
  template <class V>
  static HWY_INLINE V add(V sum, V row, V panel) {
    // Left to itself, GCC makes all of a step's products before it adds any, and spills the sums.
    decltype(sum.raw) pairs;
    asm("vpmaddubsw %3, %2, %1\n\tvpaddw %1, %0, %0"
        : "+v"(sum.raw), "=&v"(pairs)
        : "v"(row.raw), "vm"(panel.raw));
    return sum;
  }
  template <class V>
  static HWY_INLINE V widen(V sum) {
    const V ones = hwy::HWY_NAMESPACE::Set(hwy::HWY_NAMESPACE::DFromV<V>(), 0x10001);
    asm("vpmaddwd %1, %0, %0" : "+v"(sum.raw) : "vm"(ones.raw));
    return sum;
  }
};

struct QuadDot {
  static constexpr const char* name = HWY_TARGET == HWY_AVX2 ? "AVX-VNNI" : "VNNI";
  static constexpr bool narrow = false;
  static constexpr std::uint8_t bias = 128;

  static bool runs_here() {
    std::array<unsigned, 4> r{};
    __get_cpuid_count(7, HWY_TARGET == HWY_AVX2 ? 1 : 0, &r[0], &r[1], &r[2], &r[3]);
    return (HWY_TARGET == HWY_AVX2 ? r[0] & bit_AVXVNNI : r[2] & bit_AVX512VNNI) != 0;
  }
  template <class V>
  static HWY_INLINE V add(V sum, V row, V panel) {
#if HWY_TARGET == HWY_AVX2
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum.raw) : "x"(row.raw), "xm"(panel.raw));
#else
    asm("vpdpbusd %2, %1, %0" : "+v"(sum.raw) : "v"(row.raw), "vm"(panel.raw));
#endif
    return sum;
  }
};

/// The fastest first.
using ByteDots = std::tuple<QuadDot, PairDot>;

#else

struct QuadDot {
  static constexpr const char* name = "Arm's dot product";
  static constexpr bool narrow = false;
  static constexpr std::uint8_t bias = 0;

  static bool runs_here() { return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0; }
  template <class V>
  static HWY_INLINE V add(V sum, V row, V panel) {
    asm(
#ifndef __ARM_FEATURE_DOTPROD
        ".arch armv8.2-a+crypto+dotprod\n\t"
#endif
        "sdot %0.4s, %1.16b, %2.16b"
        : "+w"(sum.raw)
        : "w"(row.raw), "w"(panel.raw));
    return sum;
  }
};

using ByteDots = std::tuple<QuadDot>;

#endif

}  // namespace coexec::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#endif
