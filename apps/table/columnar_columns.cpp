#include "apps/table/columnar_columns.hpp"

#include <map>
#include <set>

#include <nlohmann/json.hpp>

#include "apps/table/binary.hpp"

namespace coexec::table {
namespace {

/// Lists of integers are tokens, masks or tags more often than they are vectors.
Picks vectors_among(std::span<const Field> fields, const Picks& picks) {
  Picks real;
  Picks bytes;
  for (const std::size_t pick : picks) {
    const Field& field = fields[pick];
    if (field.kind != Field::list) continue;
    if (field.element.real()) real.push_back(pick);
    if (field.element.bytes == 1) bytes.push_back(pick);
  }
  return real.empty() ? bytes : real;
}

class Chooser {
 public:
  Chooser(const Runtime& runtime, const ColumnarSource& file, const ReadOptions& options)
      : runtime_(runtime),
        file_(file),
        name_(file.source().name),
        fields_(file.fields()),
        names_(file.names()),
        options_(options) {}

  ColumnarChoice choose() {
    if (options_.expected && options_.columns.empty() && options_.ignore.empty())
      options_.expected = by_fields(*options_.expected);
    const Request request = requested_columns(name_, names_, options_);
    ColumnarChoice choice{.named = request.exact};
    std::vector<std::size_t> widths(fields_.size(), 1);
    const Picks picks = request.exact ? request.picks : by_default(request.picks);
    std::size_t dims = 0;
    for (const std::size_t field : picks) {
      if (fields_[field].kind > Field::absent) {
        throw Error(name_ + ": column " + label(field) + " holds " + fields_[field].type +
                    ", not numbers or lists of numbers");
      }
      if (is_list(field)) widths[field] = width_of(field);
      choice.element =
          dims == 0 ? fields_[field].element : promote(choice.element, fields_[field].element);
      choice.runs.push_back({field, widths[field], dims});
      check_shape(name_, 1, dims += widths[field]);
    }
    std::vector<std::size_t> starts(widths.size());
    std::exclusive_scan(widths.begin(), widths.end(), starts.begin(), std::size_t{1});
    choice.file_columns = starts.back() + widths.back() - 1;
    for (const auto& [field, width, first] : choice.runs) {
      const std::vector<Column> own = is_list(field)
                                          ? vector_columns(names_[field], width, starts[field])
                                          : std::vector<Column>{{names_[field], starts[field]}};
      choice.columns.insert(choice.columns.end(), own.begin(), own.end());
    }
    return choice;
  }

 private:
  std::string label(std::size_t field) const { return Column{names_[field], field + 1}.label(); }

  /// With one column for each vector. None if the file's own columns are the better guide.
  std::optional<Expected> by_fields(const Expected& model) {
    if (std::ranges::count(model.columns, "", &Column::name) > 0) {
      const auto is_number = [](const Field& field) { return field.kind == Field::number; };
      return std::ranges::all_of(fields_, is_number) ? std::optional(model) : std::nullopt;
    }
    const Picks all = all_columns(fields_.size());
    const Picks vectors = vectors_among(fields_, all);
    Expected expected{.file_columns = model.file_columns};
    for (std::span rest = std::span(model.columns); !rest.empty();) {
      auto [name, width] = leading_vector(rest);
      const bool flat = width == 0 || std::ranges::count(names_, rest[0].name) > 0;
      if (!flat && width == model.columns.size() && std::ranges::count(names_, name) == 0 &&
          !model.chosen && !options_.later_shard) {
        if (vectors.empty()) return std::nullopt;
        if (vectors.size() == 1) {
          runtime_.log(Severity::notice, stands_for(name_, names_[vectors[0]], name));
          name = names_[vectors[0]];
        }
      }
      if (!flat) expected_widths_[name] = width;
      expected.columns.push_back({flat ? rest[0].name : name, rest[0].number});
      rest = rest.subspan(flat ? 1 : width);
    }
    if (options_.later_shard && !model.chosen && expected_widths_.empty() && !vectors.empty()) {
      throw Error(name_ + " has vectors in " + label(vectors[0]) +
                  ", but the first file has none. Choose with --columns.");
    }
    return expected;
  }

  /// That of its first list with any values, or else the one that is expected.
  std::size_t width_of(std::size_t field) const {
    std::size_t width = 0;
    const auto look = [&](const ColumnarBatch& batch, std::size_t /*first*/, Range /*rows*/) {
      const Numbers numbers = batch.numbers(0);
      for (std::size_t row = 0; width == 0 && row < batch.rows(); ++row)
        width = numbers.valid_lists[row] ? numbers.lists[row].size() : 0;
      return width == 0;
    };
    if (fields_[field].kind == Field::list)
      file_.scan({0, file_.rows()}, {field}, ColumnarSource::batch_bytes / 16, look);
    const auto found = expected_widths_.find(names_[field]);
    const std::size_t expected = found == expected_widths_.end() ? 0 : found->second;
    if (width == 0 && expected == 0)
      throw Error(name_ + ": column " + label(field) + " has no values");
    if (width > 0 && expected > 0 && width != expected) {
      throw Error(name_ + ": column " + label(field) + " has lists of " + std::to_string(width) +
                  " values, but " + std::to_string(expected) + " are needed");
    }
    return std::max(width, expected);
  }

  bool is_list(std::size_t field) const {
    return fields_[field].kind == Field::list ||
           (fields_[field].kind == Field::absent && expected_widths_.contains(names_[field]));
  }

  std::set<std::string> pandas_index() const {
    const auto notes = nlohmann::json::parse(file_.file()->pandas, nullptr, false);
    std::set<std::string> names;
    if (!notes.contains("index_columns")) return names;
    for (const nlohmann::json& entry : notes["index_columns"]) {
      if (entry.is_string()) names.insert(entry.get<std::string>());
    }
    return names;
  }

  bool counts_up(std::size_t field) const {
    const Element element = fields_[field].element;
    if (element.real() || file_.rows() < fewest_for_an_id) return false;
    bool counting = true;
    std::uint64_t start = 0;
    file_.scan({0, file_.rows()}, {field}, 64,
               [&](const ColumnarBatch& batch, std::size_t, Range rows) {
                 const Numbers numbers = batch.numbers(0);
                 std::vector<std::int64_t> values(rows.size());
                 convert(element, numbers.values, element.bytes, values);
                 if (rows.begin == 0) start = values[0];
                 for (std::size_t i = 0; i < values.size(); ++i)
                   counting &= numbers.valid_values[i] && values[i] - start == rows.begin + i;
                 return counting;
               });
    return counting;
  }

  /// Takes those for which `goes` holds out of `picks`, and says why.
  template <class Goes>
  void leave_out(Picks& picks, const std::string& why, Goes goes) const {
    Picks gone;
    std::erase_if(picks,
                  [&](std::size_t field) { return goes(field) && (gone.push_back(field), true); });
    if (!gone.empty()) runtime_.log(Severity::notice, left_out(name_, names_, gone, why));
  }

  Picks by_default(Picks picks) const {
    const Picks vectors = vectors_among(fields_, picks);
    if (vectors.size() > 1) {
      throw Error(name_ + " has several columns of vectors: " +
                  list_columns(describe_columns(names_, vectors)) + ". Choose with --columns.");
    }
    const auto of_kind = [&](Field::Kind kind) {
      return [this, kind](std::size_t field) { return fields_[field].kind == kind; };
    };
    // The other columns are then no more likely to be the data than they are beside any vectors.
    if (const auto odd = std::ranges::find_if(picks, of_kind(Field::nested));
        vectors.empty() && odd != picks.end()) {
      throw Error(name_ + ": column " + label(*odd) + " holds " +
                  fields_[*odd].type.substr(0, 200) +
                  ". Save it as plain lists of numbers, or choose others with --columns.");
    }
    leave_out(picks, "no values", of_kind(Field::absent));
    leave_out(picks, "not numbers",
              [&](std::size_t field) { return fields_[field].kind > Field::list; });
    if (vectors.size() == 1) {
      leave_out(picks,
                "the vectors in " + label(vectors[0]) + " are the data; --columns can add to them",
                [&](std::size_t field) { return field != vectors[0]; });
      return picks;
    }
    if (picks.empty()) throw Error(name_ + " has no columns of numbers");
    if (picks.size() == 1) return picks;
    if (std::ranges::all_of(picks, of_kind(Field::list)))
      throw Error(name_ + " has only lists of integers. Choose with --columns.");
    leave_out(picks, "lists of integers. Name them in --columns to use them", of_kind(Field::list));
    const std::set<std::string> index = pandas_index();
    const auto is_index = [&](std::size_t field) { return index.contains(names_[field]); };
    if (!std::ranges::all_of(picks, is_index))
      leave_out(picks, "the index that pandas wrote", is_index);
    for (const std::size_t end : {std::size_t{0}, fields_.size() - 1}) {
      if (picks.size() == 1) break;
      leave_out(picks, as_a_row_id,
                [&](std::size_t field) { return field == end && counts_up(field); });
    }
    return picks;
  }

  const Runtime& runtime_;
  const ColumnarSource& file_;
  const std::string& name_;
  const std::vector<Field>& fields_;
  std::vector<std::string> names_;
  ReadOptions options_;
  std::map<std::string, std::size_t> expected_widths_;
};

}  // namespace

ColumnarChoice choose_fields(const Runtime& runtime, const ColumnarSource& file,
                             const ReadOptions& options) {
  check_shape(file.source().name, file.rows(), file.fields().size());
  return Chooser(runtime, file, options).choose();
}

}  // namespace coexec::table
