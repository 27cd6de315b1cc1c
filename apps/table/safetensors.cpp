#include "apps/table/safetensors.hpp"

#include <map>

#include <nlohmann/json.hpp>

namespace coexec::table {
namespace {

constexpr std::size_t length_bytes = sizeof(std::uint64_t);
/// The format allows 100 MB. This has room for 100,000 tensors, and is quick to refuse.
constexpr std::size_t longest_header = std::size_t{16} << 20;

std::uint64_t header_length(const Source& source) {
  std::uint64_t length = 0;
  std::memcpy(&length, source.bytes.data(), std::min(length_bytes, source.bytes.size()));
  return length;
}

struct Entry {
  std::string name;
  std::string type;
  std::vector<std::size_t> shape;
  Range bytes;  ///< In the file.
};

class Directory {
 public:
  explicit Directory(const Source& source) : source_(source) {
    const std::uint64_t length = header_length(source);
    if (source.bytes.size() < length_bytes || length > source.bytes.size() - length_bytes)
      throw Error(source.name + " is cut short in its safetensors header");
    if (length > longest_header)
      damaged("it has " + std::to_string(length) + " bytes, and the limit is 16 MiB");
    const auto header =
        nlohmann::json::parse(source.bytes.substr(length_bytes, length), nullptr, false);
    if (!header.is_object()) damaged("it is not a JSON object");
    std::size_t end = length_bytes + length;
    for (const auto& item : header.items()) {
      if (item.key() == "__metadata__") continue;
      entries.push_back(parse(item.key(), item.value(), length_bytes + length));
      end = std::max(end, entries.back().bytes.end);
    }
    if (end < source.bytes.size()) {
      throw Error(source.name + " is too long: " + std::to_string(source.bytes.size() - end) +
                  " bytes follow its last tensor");
    }
  }

  /// None unless it is rows of real numbers.
  std::optional<BinaryLayout> layout_of(const Entry& entry) const {
    static const std::map<std::string, Element> elements{
        {"F64", {'f', 8}}, {"F32", {'f', 4}}, {"F16", {'f', 2}}, {"BF16", {'b', 2}},
        {"I64", {'i', 8}}, {"I32", {'i', 4}}, {"I16", {'i', 2}}, {"I8", {'i', 1}},
        {"U64", {'u', 8}}, {"U32", {'u', 4}}, {"U16", {'u', 2}}, {"U8", {'u', 1}},
        {"BOOL", {'u', 1}}};
    const auto found = elements.find(entry.type);
    if (found == elements.end() || entry.shape.empty() || entry.shape.size() > 2)
      return std::nullopt;
    const Element element = found->second;
    const std::size_t rows = entry.shape[0];
    const std::size_t columns = entry.shape.size() == 2 ? entry.shape[1] : 1;
    std::size_t row_bytes = 0;
    std::size_t bytes = 0;
    if (__builtin_mul_overflow(columns, element.bytes, &row_bytes) ||
        __builtin_mul_overflow(rows, row_bytes, &bytes) || bytes != entry.bytes.size()) {
      damaged("tensor " + label(entry) + " claims " + std::to_string(rows) + " x " +
              std::to_string(columns) + " values, and has " + std::to_string(entry.bytes.size()) +
              " bytes");
    }
    return BinaryLayout{element, rows, columns, entry.bytes.begin, row_bytes, element.bytes};
  }

  Tensor tensor_of(const Entry& entry) const {
    const std::optional<BinaryLayout> layout = layout_of(entry);
    if (!layout) {
      const bool flat = entry.shape.size() == 1 || entry.shape.size() == 2;
      throw Error(source_.name + ": tensor " + label(entry) +
                  (flat ? " holds values of type " + Column{entry.type.substr(0, 16)}.label() +
                              ", which coexec does not read. Convert it to float16."
                        : " has " + std::to_string(entry.shape.size()) +
                              " dimensions. Reshape it to one row for each item."));
    }
    check_shape(source_.name, layout->rows, layout->columns);
    return {entry.name, *layout};
  }

  const Entry* find(const std::string& name) const {
    const auto found = std::ranges::find(entries, name, &Entry::name);
    return name.empty() || found == entries.end() ? nullptr : &*found;
  }

  std::string catalogue() const {
    std::vector<Column> names;
    for (const Entry& entry : entries) names.push_back({entry.name, names.size() + 1});
    return list_columns(names);
  }

  std::vector<Entry> entries;

 private:
  static std::string label(const Entry& entry) { return Column{entry.name.substr(0, 200)}.label(); }

  [[noreturn]] void damaged(const std::string& why) const {
    throw Error(source_.name + " has a damaged safetensors header: " + why);
  }

  Entry parse(const std::string& name, const nlohmann::json& fields, std::size_t start) const {
    Entry entry{name};
    const auto counts = [&](const char* key) {
      const auto list = fields.find(key);
      if (list == fields.end() || !list->is_array() ||
          !std::all_of(list->begin(), list->end(), [](auto& n) { return n.is_number_unsigned(); }))
        damaged("tensor " + label(entry) + " has no valid " + key);
      return list->get<std::vector<std::size_t>>();
    };
    entry.shape = counts("shape");
    const std::vector<std::size_t> offsets = counts("data_offsets");
    const auto type = fields.find("dtype");
    if (offsets.size() != 2 || offsets[0] > offsets[1] || type == fields.end() ||
        !type->is_string())
      damaged("tensor " + label(entry) + " has no valid dtype or data_offsets");
    if (offsets[1] > source_.bytes.size() - start) {
      throw Error(source_.name + " is cut short: its header claims " + std::to_string(offsets[1]) +
                  " bytes of tensors, and " + std::to_string(source_.bytes.size() - start) +
                  " follow");
    }
    entry.type = type->get<std::string>();
    entry.bytes = {start + offsets[0], start + offsets[1]};
    return entry;
  }

  const Source& source_;
};

}  // namespace

bool is_safetensors(const Source& source) {
  return source.extension == ".safetensors" ||
         (source.bytes.size() > length_bytes && source.bytes[length_bytes] == '{' &&
          header_length(source) <= longest_header);
}

TensorChoice choose_tensor(const Source& source, const ReadOptions& options) {
  const Directory directory(source);
  TensorChoice choice{.options = options};
  const bool expected = options.expected && options.columns.empty();
  const std::string wanted =
      expected ? leading_vector(options.expected->columns).first : options.columns;
  const Entry* chosen = directory.find(wanted);
  if (chosen != nullptr) choice.options.columns.clear();
  std::vector<const Entry*> left;
  for (const Entry& entry : directory.entries) {
    if (entry.name.empty() || (entry.name != options.id && entry.name != options.label))
      left.push_back(&entry);
  }
  if (chosen == nullptr && left.empty()) throw NoRows(source.name + " has no tensor to use");
  // Of a file's only tensor, --columns may also choose columns by their numbers.
  const bool insisted = expected ? options.expected->chosen && !wanted.empty()
                                 : wanted.find_first_not_of("0123456789-, ") != std::string::npos;
  if (chosen == nullptr && (left.size() > 1 || insisted)) {
    throw Error(source.name +
                (wanted.empty() ? " has several tensors" : " has no tensor \"" + wanted + '"') +
                ". Choose one with --columns: " + directory.catalogue() + ".");
  }
  choice.tensor = directory.tensor_of(chosen != nullptr ? *chosen : *left[0]);

  for (const Entry& entry : directory.entries) {
    const std::optional<BinaryLayout> layout = directory.layout_of(entry);
    if (layout && layout->columns == 1 && layout->rows == choice.tensor.layout.rows)
      choice.others.push_back({entry.name, *layout});
  }
  for (std::string* word : {&choice.options.label, &choice.options.id}) {
    if (directory.find(*word) == nullptr) continue;
    if (std::ranges::count(choice.others, *word, &Tensor::name) == 0)
      throw Error(source.name + ": tensor \"" + *word + "\" does not have one number for each row");
    word->clear();
    choice.options.keeps_cells = true;
  }
  return choice;
}

Table read_safetensors(const Runtime& runtime, const Source& source, const ReadOptions& options) {
  TensorChoice choice = choose_tensor(source, options);
  if (options.expected && options.columns.empty()) {
    const std::string wanted = leading_vector(options.expected->columns).first;
    if (!wanted.empty() && wanted != choice.tensor.name)
      runtime.log(Severity::notice, stands_for(source.name, choice.tensor.name, wanted));
  }
  Table table = read_binary(runtime, source, choice.tensor.layout, choice.options);
  for (Column& column : table.columns)
    column = {choice.tensor.name + '[' + std::to_string(column.number - 1) + ']', column.number,
              true};
  if (!table.binary) return table;
  for (Tensor& other : choice.others) {
    other.layout.offset += table.first_file_row * other.layout.row_step;
    other.layout.rows = table.file_rows;
  }
  table.binary = std::make_shared<BinaryFile>(
      BinaryFile{source, table.binary->layout, std::move(choice.others)});
  return table;
}

}  // namespace coexec::table
