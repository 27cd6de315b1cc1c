#include "runtime/share/agreement.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

namespace coexec::detail {
namespace {

constexpr std::size_t word_bytes = 8;
/// A GPU's native functions and a long sum stay well within this. A wrong result seldom does.
constexpr double nearness = 1.0 / 128;

/// Beyond the end there are zeros.
template <class T>
T value_at(std::string_view bytes, std::size_t at) {
  T value{};
  if (at < bytes.size()) bytes.copy(reinterpret_cast<char*>(&value), sizeof value, at);
  return value;
}

/// The median size of what either has changed. A sum that cancels errs by a part of that, not of
/// itself.
template <class Real>
double typical_size(std::string_view before, std::string_view a, std::string_view b) {
  std::vector<Real> sizes;
  for (std::size_t at = 0; at < a.size(); at += sizeof(Real)) {
    const auto old = value_at<Real>(before, at);
    const auto value = value_at<Real>(a, at);
    if (std::isfinite(value) && (value != old || value_at<Real>(b, at) != old))
      sizes.push_back(std::abs(value));
  }
  if (sizes.empty()) return 0;
  const auto middle = sizes.begin() + std::ssize(sizes) / 2;
  std::ranges::nth_element(sizes, middle);
  return *middle;
}

class NearWords {
 public:
  NearWords(std::string_view before, std::string_view a, std::string_view b, Arithmetic arithmetic)
      : a_(a), b_(b), arithmetic_(arithmetic) {
    if (arithmetic.real)
      typical_ = arithmetic.unit == 8 ? typical_size<double>(before, a, b)
                                      : typical_size<float>(before, a, b);
  }

  bool near(std::size_t at) const {
    if (equal(at, word_bytes)) return true;
    if (arithmetic_.real && arithmetic_.unit == 8) return near_as<double>(at);
    if (arithmetic_.doubles && arithmetic_.unit != 4 && near_as<double>(at)) return true;
    return near_half(at) && near_half(at + 4);
  }

 private:
  bool equal(std::size_t at, std::size_t bytes) const {
    return at >= a_.size() || a_.substr(at, bytes) == b_.substr(at, bytes);
  }

  template <class Real>
  bool near_as(std::size_t at) const {
    const auto x = value_at<Real>(a_, at);
    const auto y = value_at<Real>(b_, at);
    if (std::isnan(x) && std::isnan(y)) return arithmetic_.real;
    // A small whole number reads as a denormal.
    if (!arithmetic_.real && !(std::isnormal(x) && std::isnormal(y))) return false;
    return std::abs(1.0 * x - y) <=
           nearness * std::max<double>(typical_, std::min(std::abs(x), std::abs(y)));
  }

  template <class Whole>
  bool within_one(std::size_t half) const {
    for (std::size_t at = half; at < half + 4; at += sizeof(Whole)) {
      if (static_cast<Whole>(value_at<Whole>(a_, at) - value_at<Whole>(b_, at) + 1) > 2)
        return false;
    }
    return true;
  }

  bool near_half(std::size_t at) const {
    if (equal(at, 4) || near_as<float>(at)) return true;
    return !arithmetic_.real && (arithmetic_.unit == 1   ? within_one<std::uint8_t>(at)
                                 : arithmetic_.unit == 2 ? within_one<std::uint16_t>(at)
                                                         : within_one<std::uint32_t>(at));
  }

  std::string_view a_;
  std::string_view b_;
  Arithmetic arithmetic_;
  double typical_ = 0;
};

}  // namespace

bool agree_loosely(std::string_view before, std::string_view a, std::string_view b,
                   const Arithmetic& arithmetic, double part) {
  if (a == b || !arithmetic.floats) return a == b;
  const NearWords words(before, a, b, arithmetic);
  double changed = 0;
  double apart = 0;
  for (std::size_t at = 0; at < a.size(); at += word_bytes) {
    const std::string_view old = before.substr(at, word_bytes);
    if (a.substr(at, word_bytes) == old && b.substr(at, word_bytes) == old) continue;
    ++changed;
    apart += words.near(at) ? 0 : 1;
  }
  // A few may be far apart, since a comparison can go either way. The buffer may have held most of
  // the results already, and then few that were written have changed.
  const double likely_written = part * static_cast<double>(a.size()) / word_bytes;
  return apart <= std::max(0.05 * changed, 0.02 * likely_written);
}

}  // namespace coexec::detail
