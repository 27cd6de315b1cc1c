// Rational arithmetic by GMP, rounded by MPFR: an oracle that shares nothing with the product.
#pragma once

#include <gmpxx.h>
#include <mpfr.h>

#include <coexec/rows.hpp>

namespace coexec::test {

using Exact = mpq_class;

/// To nearest, ties to even, denormals included.
template <Real T>
T rounded(const Exact& value) {
  // Rounding to odd at a higher precision first does not disturb the final rounding.
  constexpr mpfr_prec_t precision = 128;
  mpfr_t wide;
  mpfr_init2(wide, precision);
  const bool inexact = mpfr_set_q(wide, value.get_mpq_t(), MPFR_RNDZ) != 0;
  mpfr_prec_round(wide, precision + 1, MPFR_RNDN);
  if (inexact) value > 0 ? mpfr_nextabove(wide) : mpfr_nextbelow(wide);
  const T result =
      std::same_as<T, float> ? mpfr_get_flt(wide, MPFR_RNDN) : mpfr_get_d(wide, MPFR_RNDN);
  mpfr_clear(wide);
  return result;
}

}  // namespace coexec::test
