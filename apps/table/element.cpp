#include "apps/table/element.hpp"

#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstring>

namespace coexec::table {
namespace {

template <class Stored, class To>
void convert_as(const char* from, std::size_t step, bool swapped, std::span<To> to) {
  for (To& value : to) {
    std::array<char, sizeof(Stored)> bytes{};
    std::memcpy(bytes.data(), from, bytes.size());
    if (swapped) std::ranges::reverse(bytes);
    value = static_cast<To>(std::bit_cast<Stored>(bytes));  // NOLINT(bugprone-signed-char-misuse)
    from += step;
  }
}

template <class To, class... BySize>
void convert_by_size(Element element, const char* from, std::size_t step, std::span<To> to) {
  ((sizeof(BySize) == element.bytes ? convert_as<BySize>(from, step, element.swapped, to) : void()),
   ...);
}

template <class To>
void convert_integers(Element element, const char* from, std::size_t step, std::span<To> to) {
  using namespace std;
  element.kind == 'i'
      ? convert_by_size<To, int8_t, int16_t, int32_t, int64_t>(element, from, step, to)
      : convert_by_size<To, uint8_t, uint16_t, uint32_t, uint64_t>(element, from, step, to);
}

void convert_halves(Element element, const char* from, std::size_t step, std::span<double> to) {
  constexpr std::size_t block = 256;
  std::array<std::uint16_t, block> halves;
  std::array<float, block> floats;
  for (std::size_t at = 0; at < to.size(); at += block) {
    const std::size_t count = std::min(block, to.size() - at);
    convert_as<std::uint16_t>(from + at * step, step, element.swapped,
                              std::span(halves.data(), count));
    widen(element.storage(), halves.data(), {floats.data(), count});
    std::copy_n(floats.begin(), count, &to[at]);
  }
}

}  // namespace

void convert(Element element, const char* from, std::size_t step, std::span<double> to) {
  if (!element.real()) return convert_integers(element, from, step, to);
  if (element.bytes == 2) return convert_halves(element, from, step, to);
  convert_by_size<double, float, double, long double>(element, from, step, to);
}

void convert(Element element, const char* from, std::size_t step, std::span<std::int64_t> to) {
  convert_integers(element, from, step, to);
}

Element promote(Element a, Element b) {
  if (a == b) return a;
  const auto fits_float = [](Element one) { return one.bytes <= (one.real() ? 4 : 2); };
  if (a.real() || b.real()) return {'f', fits_float(a) && fits_float(b) ? 4U : 8U};
  constexpr Element largest{'u', 8};
  return {a == largest || b == largest ? 'f' : 'i', 8};
}

std::string text_of(Element element, const char* value) {
  if (!element.real()) {
    std::int64_t whole = 0;
    convert(element, value, 0, {&whole, 1});
    return element.kind == 'i' ? std::to_string(whole)
                               : std::to_string(static_cast<std::uint64_t>(whole));
  }
  double real = 0;
  convert(element, value, 0, {&real, 1});
  if (std::isnan(real)) return {};
  std::array<char, 400> digits{};
  return {digits.data(),
          std::to_chars(digits.begin(), digits.end(), real, std::chars_format::fixed).ptr};
}

}  // namespace coexec::table
