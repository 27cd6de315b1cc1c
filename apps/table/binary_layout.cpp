#include <bit>
#include <charconv>
#include <map>

#include "apps/table/binary.hpp"

namespace coexec::table {
namespace {

static_assert(std::endian::native == std::endian::little);

std::size_t count_at(const Source& source, std::size_t offset, std::size_t bytes = 4) {
  if (source.bytes.size() < offset + bytes)
    throw Error(source.name + " is cut short in its header");
  std::uint64_t count = 0;
  std::memcpy(&count, &source.bytes[offset], bytes);
  return count;
}

BinaryLayout dense(const Source& source, Element element, std::size_t rows, std::size_t columns,
                   std::size_t offset) {
  check_shape(source.name, rows, columns);
  const std::size_t row_bytes = columns * element.bytes;
  const std::size_t held = source.bytes.size() - offset;
  if (rows != held / row_bytes || held % row_bytes != 0) {
    throw Error(source.name + (rows > held / row_bytes ? " is cut short" : " is too long") +
                ": its header claims " + std::to_string(rows) + " rows of " +
                std::to_string(row_bytes) + " bytes, and " + std::to_string(held) +
                " bytes follow");
  }
  return {element, rows, columns, offset, row_bytes, element.bytes};
}

/// Each row starts with its length.
BinaryLayout vectors(const Source& source, Element element, const Collective& ranks) {
  const std::size_t columns = count_at(source, 0);
  check_shape(source.name, 1, columns);
  const std::size_t step = 4 + columns * element.bytes;
  const Range own = part_of((source.bytes.size() + step - 1) / step, ranks);
  for (std::size_t at = own.begin * step; at < own.end * step; at += step) {
    if (at % (std::size_t{1} << 20) < step) source.tend();
    const bool whole = source.bytes.size() - at >= step;
    if (whole && count_at(source, at) == columns) continue;
    throw Error(source.name + " row " + std::to_string(at / step) + " (counting from 0) " +
                (whole ? "does not have the first row's " + std::to_string(columns) + " values"
                       : "is cut short"));
  }
  return {element, source.bytes.size() / step, columns, 4, step, element.bytes};
}

/// The header of a .npy file is a Python dictionary with three keys.
class NpyHeader {
 public:
  NpyHeader(const Source& source, std::string_view text) : source_(source), text_(text) {}

  Element element() const {
    std::string_view type = value("descr");
    if (type.starts_with('[')) refuse("has named fields. Save a plain array of numbers.");
    if (type.size() < 4) damaged();
    type = type.substr(1, type.find(type[0], 1) - 1);
    static const std::map<std::string_view, std::string_view> sizes{
        {"f", "248"}, {"i", "1248"}, {"u", "1248"}, {"b", "1"}};
    if (type.substr(std::min<std::size_t>(1, type.size())) == "f16" && sizeof(long double) == 16 &&
        type[0] == '<') {
      return {'f', 16};
    }
    const auto kind = type.size() == 3 ? sizes.find(type.substr(1, 1)) : sizes.end();
    if (kind == sizes.end() || kind->second.find(type[2]) == std::string_view::npos) {
      refuse("holds values of type '" + std::string(type.substr(0, 16)) +
             "', which are not real numbers. Convert them with astype(float).");
    }
    return {type[1] == 'b' ? 'u' : type[1], static_cast<std::size_t>(type[2] - '0'),
            type[0] == '>'};
  }

  bool fortran_order() const {
    const std::string_view order = value("fortran_order");
    if (!order.starts_with("True") && !order.starts_with("False")) damaged();
    return order.starts_with("True");
  }

  std::vector<std::size_t> shape() const {
    std::string_view rest = value("shape");
    if (!rest.starts_with('(') || rest.find(')') == std::string_view::npos) damaged();
    std::vector<std::size_t> sizes;
    // Python 2 wrote an L after long integers.
    while (!(rest = rest.substr(rest.find_first_not_of("(, L"))).starts_with(')')) {
      const auto [end, error] =
          std::from_chars(rest.data(), rest.data() + rest.size(), sizes.emplace_back());
      if (error != std::errc()) damaged();
      rest.remove_prefix(end - rest.data());
    }
    if (sizes.empty() || sizes.size() > 2) {
      refuse("has " + std::to_string(sizes.size()) +
             " dimensions. Reshape it to one row for each item: x.reshape(len(x), -1).");
    }
    sizes.resize(2, 1);
    return sizes;
  }

 private:
  [[noreturn]] void refuse(const std::string& why) const { throw Error(source_.name + " " + why); }
  [[noreturn]] void damaged() const { refuse("has a damaged .npy header"); }

  std::string_view value(std::string_view key) const {
    std::size_t at = text_.find(key);
    if (at != std::string_view::npos) at = text_.find_first_not_of("'\": ", at + key.size() + 1);
    if (at == std::string_view::npos) damaged();
    // The quote that opens a string belongs to the value.
    return text_.substr(text_[at - 1] == '\'' || text_[at - 1] == '"' ? at - 1 : at);
  }

  const Source& source_;
  std::string_view text_;
};

BinaryLayout npy(const Source& source) {
  const std::size_t length_bytes = count_at(source, 6, 1) == 1 ? 2 : 4;
  const std::size_t length = count_at(source, 8, length_bytes);
  const std::size_t start = 8 + length_bytes;
  if (length > source.bytes.size() - start)
    throw Error(source.name + " is cut short in its header");
  const NpyHeader header(source, source.bytes.substr(start, length));
  const Element element = header.element();
  const std::vector<std::size_t> shape = header.shape();
  BinaryLayout layout = dense(source, element, shape[0], shape[1], start + length);
  if (header.fortran_order() && layout.columns > 1) {
    layout.row_step = element.bytes;
    layout.column_step = layout.rows * element.bytes;
  }
  return layout;
}

}  // namespace

void check_shape(const std::string& name, std::size_t rows, std::size_t columns) {
  if (rows == 0 || columns == 0) throw NoRows(name + " has no values");
  if (columns > most_columns) {
    throw Error(name + " claims " + std::to_string(columns) + " columns, and the limit is " +
                std::to_string(most_columns));
  }
}

std::optional<BinaryLayout> binary_layout(const Source& source, const Collective& ranks) {
  if (source.bytes.starts_with("\x93NUMPY")) return npy(source);
  // The count of columns has a zero byte, which text does not.
  if (source.bytes.substr(0, 8).find('\0') == std::string_view::npos) return std::nullopt;
  static const std::map<std::string_view, Element> elements{
      {".fvecs", {'f', 4}}, {".ivecs", {'i', 4}}, {".bvecs", {'u', 1}}, {".fbin", {'f', 4}},
      {".ibin", {'i', 4}},  {".u8bin", {'u', 1}}, {".i8bin", {'i', 1}}, {".bin", {'f', 4}}};
  const auto found = elements.find(source.extension);
  if (found == elements.end()) return std::nullopt;
  if (source.extension.ends_with("vecs")) return vectors(source, found->second, ranks);
  // A count of 64 bits has zeros where that of the columns would be.
  const std::size_t bytes = count_at(source, 4) == 0 && source.bytes.size() >= 16 ? 8 : 4;
  const std::size_t columns = count_at(source, bytes, bytes);
  return dense(source, found->second, count_at(source, 0, bytes), columns, 2 * bytes);
}

}  // namespace coexec::table
