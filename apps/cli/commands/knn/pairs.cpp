// `coexec knn --radius`.
#include "apps/cli/commands/knn/searches.hpp"
#include "apps/cli/common/console.hpp"
#include "apps/cli/common/steps.hpp"
#include "apps/knn/groups.hpp"
#include "apps/knn/radius.hpp"
#include "kernels/common/random.hpp"

namespace coexec::knn {
namespace {

/// Takes pairs in order, and writes them a batch at a time.
template <Real T>
class PairWriter {
 public:
  PairWriter(cli::Job& job, const std::string& path, const Tables& in) : job_(job), in_(in) {
    if (path.empty()) return;
    file_ = &job.outputs().open(path);
    if (table::is_table_format(path)) {
      table_.emplace(*file_);
    } else if (file_->is_draft()) {
      file_->write(table::npy_header<double>(0, 3));
    } else {
      throw Error("cannot write " + path +
                  ": a .npy file starts with its number of rows, which a "
                  "pipe cannot be told in time. Use .csv or .parquet.");
    }
  }

  void add(std::size_t query, Neighbour<T> match) {
    constexpr std::size_t batch = 16384;
    queries_.push_back(static_cast<std::int64_t>(query));
    rows_.push_back(match.row);
    squares_.push_back(match.distance);
    if (rows_.size() == batch) flush();
  }

  void finish() {
    flush();
    if (table_) return table_->finish();
    if (file_ != nullptr) file_->overwrite_start(table::npy_header<double>(count, 3));
  }

  std::size_t count = 0;
  std::size_t digest = 0;
  std::vector<std::vector<std::string>> preview;

 private:
  void flush() {
    constexpr std::size_t most_shown = 5;
    const bool timed = file_ != nullptr;
    if (timed) job_.enter(cli::Job::Phase::write);
    cli::to_file_rows(job_.runtime(), in_.queries.table, queries_);
    cli::to_file_rows(job_.runtime(), in_.base.table, rows_);
    std::vector<T> distances(squares_.size());
    std::ranges::transform(squares_, distances.begin(), [](T s) { return std::sqrt(s); });
    for (std::size_t i = 0; i < rows_.size() && preview.size() < most_shown; ++i) {
      preview.push_back({shown(in_.queries, queries_[i]), shown(in_.base, rows_[i]),
                         fmt::format("{:.6g}", distances[i])});
    }
    if (file_ != nullptr) table_ ? write_table(distances) : write_array(distances);
    count += rows_.size();
    digest = Random(digest)(cli::hash_of<std::int64_t>(queries_) ^
                            3 * cli::hash_of<std::int64_t>(rows_) ^ cli::hash_of<T>(distances));
    queries_.clear();
    rows_.clear();
    squares_.clear();
    tend(job_.runtime());
    if (timed) job_.enter(cli::Job::Phase::run);
  }

  static std::string shown(const Input& input, std::int64_t row) {
    return input.ids ? (*input.ids)[row].value_or("") : std::to_string(row);
  }

  void write_array(std::span<const T> distances) const {
    std::vector<double> values;
    values.reserve(3 * rows_.size());
    for (std::size_t i = 0; i < rows_.size(); ++i) {
      values.insert(values.end(), {static_cast<double>(queries_[i]), static_cast<double>(rows_[i]),
                                   distances[i]});
    }
    file_->write(bytes_of<double>(values));
  }

  void write_table(std::span<const T> distances) {
    using table::OutputColumn;
    std::vector columns{OutputColumn::of(in_.self ? "i" : "query", queries_.data()),
                        OutputColumn::of(in_.self ? "j" : "base", rows_.data()),
                        OutputColumn::of("distance", distances.data())};
    std::vector<T> similarities(squares_.size());
    std::ranges::transform(squares_, similarities.begin(), similarity_of<T>);
    if (in_.options.metric == Metric::cosine)
      columns.push_back(OutputColumn::of("similarity", similarities.data()));
    if (in_.queries.ids)
      columns.push_back(in_.queries.ids->of(columns[0].name + "_id", columns[0]));
    if (in_.base.ids) columns.push_back(in_.base.ids->of(columns[1].name + "_id", columns[1]));
    table_.value().append(std::move(columns), rows_.size());
  }

  cli::Job& job_;
  const Tables& in_;
  table::OutputFile* file_ = nullptr;
  std::optional<table::TableWriter> table_;
  std::vector<std::int64_t> queries_;
  std::vector<std::int64_t> rows_;
  std::vector<T> squares_;
};

template <Real T>
cli::Outcome find_pairs(cli::Job& job, const PairSearch& search, const Tables& in) {
  const table::Table& base = in.base.table;
  const std::size_t queries = in.queries.table.rows;
  const double radius =
      search.similarity ? std::sqrt(2 - 2 * *search.similarity) : search.radius.value();
  PairWriter<T> writer(job, search.pairs, in);
  Groups groups(job.runtime(), in.self ? base.rows : 0);
  const auto take = [&](std::size_t query, std::span<const Neighbour<T>> matches) {
    for (const Neighbour<T> match : matches) {
      writer.add(query, match);
      if (in.self) groups.join(static_cast<std::int64_t>(query), match.row);
    }
    if (query % 1024 == 0 && !job.quiet())
      cli::show_progress(fmt::format("row {} of {}: {} pairs", query, queries, writer.count));
  };
  search_radius<T>(job.runtime(), base.view<T>(),
                   in.self ? std::nullopt : std::optional(in.queries.table.view<T>()),
                   {radius, in.options.metric, in.options.kernel, search.similarity}, take);
  writer.finish();

  job.enter(cli::Job::Phase::write);
  if (!in.options.standardize) table::note_dominant_column(job.runtime(), base);
  if (!search.groups.empty()) {
    const SharedArray<std::int64_t> lowest = groups.lowest_rows();
    cli::to_file_rows(job.runtime(), base, lowest);
    cli::write_rows_by_row(job, {search.groups, base, in.base.ids, {"group", true}}, lowest, 1,
                           in.base.ids, "group_id");
  }

  cli::Outcome outcome = job.finish(base);
  cli::Json keys = {{"queries", queries}, {"radius", radius}, {"pairs", writer.count}};
  outcome.summary +=
      fmt::format("{} pair{} within {:.6g}", writer.count, writer.count == 1 ? "" : "s", radius);
  if (search.similarity)
    outcome.summary += fmt::format(", which is a similarity of {}", *search.similarity);
  if (in.self) {
    keys["groups"] = groups.count();
    outcome.summary +=
        fmt::format("\n{} groups: keeping the first row of each would leave out {} rows",
                    groups.count(), base.rows - groups.count());
  }
  outcome.summary += '\n';
  if (writer.count > 0) {
    writer.preview.insert(writer.preview.begin(),
                          {in.self ? "i" : "query", in.self ? "j" : "base", "distance"});
    outcome.summary += '\n' + cli::tabulate(writer.preview);
    if (search.pairs.empty()) outcome.summary += "(--pairs writes them all)\n";
  }
  cli::add_to_report(outcome, keys);
  outcome.digest = [digest = writer.digest] { return digest; };
  return outcome;
}

}  // namespace

void PairSearch::check_formats() const {
  if (table::extension_of(pairs) != ".npy") table::check_table_format(pairs, ", .npy");
  cli::check_indices_format(groups);
}

cli::Outcome PairSearch::run(cli::Job& job, const Tables& in) const {
  cli::Outcome outcome;
  cli::on_rows(
      in.base.table, [&]<class T>(StoredRows<T>) { outcome = find_pairs<T>(job, *this, in); },
      &in.queries.table);
  return outcome;
}

}  // namespace coexec::knn
