#include "apps/table/unpacking.hpp"

#include <set>

#include "apps/table/cell.hpp"

namespace coexec::table {
namespace {

/// Those of `picks` that are the data. Beside columns of numbers, a short list is more often a
/// place, a range, sizes, tags or a colour.
Picks vectors_among(const Dialect& dialect, const Picks& picks) {
  const bool numbers = std::ranges::any_of(picks, [&](std::size_t field) {
    return dialect.syntax.shape[field] == Content::numbers && !dialect.declared_text[field] &&
           !(field == 0 && dialect.numbered);
  });
  Picks real;
  Picks whole;
  for (const std::size_t field : picks) {
    const List& list = dialect.lists[field];
    const bool vector = list.regular && list.size >= (list.real && list.bracketed ? 3 : 8);
    if (numbers ? vector : list.size > 0) (list.real ? real : whole).push_back(field);
  }
  return real.empty() ? whole : real;
}

std::string vector_name(const Dialect& dialect, std::size_t field) {
  return plain_name({dialect.names[field], field + 1});
}

/// The fields that have the names of a model's vectors.
Picks named_vectors(const Dialect& dialect, const Expected& model) {
  std::set<std::string> wanted;
  for (std::size_t j = 0; j < model.columns.size(); ++j)
    wanted.insert(leading_vector(std::span(model.columns).subspan(j)).first);
  Picks fields;
  for (std::size_t field = 0; field < dialect.names.size(); ++field) {
    if (dialect.lists[field].size > 0 && wanted.contains(vector_name(dialect, field)))
      fields.push_back(field);
  }
  return fields;
}

TextRequest only(const Dialect& dialect, const Picks& fields) {
  Unpacking unpacking(dialect, fields);
  Request request{unpacking.columns_of(fields), true};
  return {std::move(unpacking), std::move(request)};
}

/// None if the model's columns are plain ones here.
std::optional<TextRequest> as_in_model(const Runtime& runtime, const std::string& file,
                                       const Dialect& dialect, const ReadOptions& options) {
  const Expected& model = *options.expected;
  const auto [vector, width] = leading_vector(model.columns);
  if (const Picks named = named_vectors(dialect, model); !named.empty()) {
    if (width == model.columns.size()) return only(dialect, named);
    Unpacking unpacking(dialect, named);
    Request request = requested_columns(file, unpacking.names(), options);
    return TextRequest{std::move(unpacking), std::move(request)};
  }
  if (width < model.columns.size() &&
      !std::ranges::all_of(model.columns, &std::string::empty, &Column::name))
    return std::nullopt;
  const Picks vectors = vectors_among(dialect, all_columns(dialect.names.size()));
  if (vectors.size() != 1 || dialect.lists[vectors[0]].size != model.columns.size())
    return std::nullopt;
  if (!vector.empty())
    runtime.log(Severity::notice, stands_for(file, vector_name(dialect, vectors[0]), vector));
  return only(dialect, vectors);
}

}  // namespace

Unpacking::Unpacking(const Dialect& dialect, const Picks& vectors) {
  if (vectors.empty()) {
    names_ = dialect.names;
    return;
  }
  widths_.resize(dialect.names.size());
  for (const std::size_t field : vectors) widths_[field] = dialect.lists[field].size;
  for (std::size_t field = 0; field < widths_.size(); ++field) {
    if (widths_[field] == 0) names_.push_back(dialect.names[field]);
    for (Column& column : vector_columns(vector_name(dialect, field), widths_[field], 1))
      names_.push_back(std::move(column.name));
    fields_.resize(names_.size(), field);
  }
}

Picks Unpacking::columns_of(const Picks& fields) const {
  if (!has_vectors()) return fields;
  Picks columns;
  for (const std::size_t field : fields) {
    const auto own = std::ranges::equal_range(fields_, field);
    for (auto at = own.begin(); at != own.end(); ++at) columns.push_back(at - fields_.begin());
  }
  return columns;
}

std::vector<Column> Unpacking::describe(const Picks& columns) const {
  std::vector<Column> described = describe_columns(names_, columns);
  for (Column& column : described) column.in_vector = in_vector(column.number - 1);
  return described;
}

std::optional<std::size_t> Unpacking::unpack(std::span<const std::string_view> fields,
                                             std::vector<std::string_view>& cells) const {
  cells.clear();
  for (std::size_t field = 0; field < widths_.size(); ++field) {
    if (widths_[field] == 0) {
      cells.push_back(fields[field]);
      continue;
    }
    const std::size_t start = cells.size();
    if (classify(fields[field]).kind != Cell::missing) append_items(fields[field], cells);
    if (cells.size() == start) cells.resize(start + widths_[field]);
    if (cells.size() != start + widths_[field]) return field;
  }
  return std::nullopt;
}

TextRequest request_from_text(const Runtime& runtime, const std::string& file,
                              const Dialect& dialect, const ReadOptions& options) {
  if (options.expected && options.columns.empty() && options.ignore.empty()) {
    if (auto matched = as_in_model(runtime, file, dialect, options)) return std::move(*matched);
  }
  Request request = requested_columns(file, dialect.names, options);
  if (request.exact) {
    Picks lists = request.picks;
    std::erase_if(lists,
                  [&](std::size_t at) { return request.matched || dialect.lists[at].size == 0; });
    Unpacking unpacking(dialect, lists);
    request.picks = unpacking.columns_of(request.picks);
    return {std::move(unpacking), std::move(request)};
  }
  const Picks vectors = vectors_among(dialect, request.picks);
  if (vectors.empty()) return {{dialect, {}}, std::move(request)};
  if (vectors.size() > 1) {
    throw Error(
        file + " has several columns of vectors: " +
        list_columns(describe_columns(dialect.names, vectors)) + ". Choose with --columns" +
        (dialect.syntax.enclosed ? ", or if they are rows, put each on its own line." : "."));
  }
  std::erase(request.picks, vectors[0]);
  if (!request.picks.empty()) {
    runtime.log(
        Severity::notice,
        left_out(file, dialect.names, request.picks,
                 "the vectors in " + Column{dialect.names[vectors[0]], vectors[0] + 1}.label() +
                     " are the data; --columns can add to them"));
  }
  return only(dialect, vectors);
}

}  // namespace coexec::table
