#include "apps/table/columnar_columns.hpp"

#include <map>

#include "apps/table/binary.hpp"

namespace coexec::table {
namespace {

/// Lists of wider integers are tokens or tags far more often than they are vectors.
bool is_vector(const Field& field) {
  return field.kind == Field::list && (field.element.real() || field.element.bytes == 1);
}

class Chooser {
 public:
  Chooser(const Runtime& runtime, const ColumnarSource& file, const ReadOptions& options)
      : runtime_(runtime),
        file_(file),
        name_(file.source.name),
        fields_(file.fields()),
        names_(file.names()),
        options_(options) {}

  ColumnarChoice choose() {
    if (options_.expected) options_.expected = by_fields(*options_.expected);
    const Request request = requested_columns(name_, names_, options_);
    ColumnarChoice choice{.named = request.exact};
    std::vector<std::size_t> widths(fields_.size(), 1);
    const Picks picks = request.exact ? request.picks : by_default(request.picks);
    std::size_t dims = 0;
    for (const std::size_t field : picks) {
      if (fields_[field].kind == Field::other) {
        throw Error(name_ + ": column " + label(field) + " holds " + fields_[field].type +
                    ", not numbers or lists of numbers");
      }
      if (fields_[field].kind == Field::list) widths[field] = width_of(field);
      choice.element =
          dims == 0 ? fields_[field].element : promote(choice.element, fields_[field].element);
      choice.runs.push_back({field, widths[field], dims});
      check_shape(name_, 1, dims += widths[field]);
    }
    std::vector<std::size_t> starts(widths.size());
    std::exclusive_scan(widths.begin(), widths.end(), starts.begin(), std::size_t{1});
    choice.file_columns = starts.back() + widths.back() - 1;
    for (const auto& [field, width, first] : choice.runs) {
      const std::vector<Column> own = fields_[field].kind == Field::list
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
    const auto vectors = std::ranges::count_if(fields_, is_vector);
    Expected expected{.file_columns = model.file_columns};
    for (std::span rest = std::span(model.columns); !rest.empty();) {
      auto [name, width] = leading_vector(rest);
      const bool flat = width == 0 || std::ranges::count(names_, rest[0].name) > 0;
      // One vector stands for another, as a .npy file would, but never one of several.
      if (width == model.columns.size() && !flat && vectors == 1 &&
          std::ranges::count(names_, name) == 0)
        name = std::ranges::find_if(fields_, is_vector)->name;
      if (!flat) expected_widths_[name] = width;
      expected.columns.push_back({flat ? rest[0].name : name, rest[0].number});
      rest = rest.subspan(flat ? 1 : width);
    }
    return expected;
  }

  /// That of its first list with any values.
  std::size_t width_of(std::size_t field) const {
    std::size_t width = 0;
    file_.scan({0, file_.rows()}, {field}, ColumnarSource::batch_bytes / 16,
               [&](const ColumnarBatch& batch, std::size_t /*first*/, Range /*rows*/) {
                 const Numbers numbers = batch.numbers(0);
                 for (std::size_t row = 0; width == 0 && row < batch.rows(); ++row)
                   width = numbers.valid_lists[row] ? numbers.lists[row].size() : 0;
                 return width == 0;
               });
    if (width == 0) throw Error(name_ + ": column " + label(field) + " has no values");
    const auto expected = expected_widths_.find(names_[field]);
    if (options_.columns.empty() && expected != expected_widths_.end() &&
        expected->second != width) {
      throw Error(name_ + ": column " + label(field) + " has lists of " + std::to_string(width) +
                  " values, but " + std::to_string(expected->second) + " are needed");
    }
    return width;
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
    Picks vectors;
    std::ranges::copy_if(picks, std::back_inserter(vectors),
                         [&](std::size_t field) { return is_vector(fields_[field]); });
    if (vectors.size() > 1) {
      throw Error(name_ + " has several columns of vectors: " +
                  list_columns(describe_columns(names_, vectors)) + ". Choose with --columns.");
    }
    leave_out(picks, "not numbers",
              [&](std::size_t field) { return fields_[field].kind == Field::other; });
    if (vectors.size() == 1) {
      leave_out(picks,
                "the vectors in " + label(vectors[0]) + " are the data; --columns can add to them",
                [&](std::size_t field) { return field != vectors[0]; });
      return picks;
    }
    if (picks.empty()) throw Error(name_ + " has no columns of numbers");
    const auto is_list = [&](std::size_t field) { return fields_[field].kind == Field::list; };
    if (picks.size() > 1 && std::ranges::all_of(picks, is_list))
      throw Error(name_ + " has only lists of integers. Choose with --columns.");
    if (picks.size() > 1)
      leave_out(picks, "lists of integers. Name them in --columns to use them", is_list);
    const auto leave_out_index = [&](std::size_t index, const char* why) {
      leave_out(picks, why, [&](std::size_t field) { return field == index; });
    };
    for (const std::size_t field : Picks(picks)) {
      if (picks.size() == 1) break;
      if (names_[field].starts_with("__index_level_")) {
        leave_out_index(field, "the index that pandas wrote");
      } else if ((field == 0 || field + 1 == fields_.size()) && counts_up(field)) {
        leave_out_index(field, as_a_row_id);
      }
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
  check_shape(file.source.name, file.rows(), file.fields().size());
  return Chooser(runtime, file, options).choose();
}

}  // namespace coexec::table
