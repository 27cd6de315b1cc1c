#include "apps/table/preamble.hpp"

#include "apps/table/numeric_header.hpp"

namespace coexec::table {
namespace {

class Reader : Preamble {
 public:
  Reader(const std::string& name, const Sample& sample, std::span<const Column> expected)
      : name_(name), sample_(sample), expected_(expected) {}

  Preamble read(std::optional<bool> has_header) {
    const std::vector<SampledRecord>& records = sample_.records;
    std::size_t at = 0;
    for (; at < records.size(); ++at) {
      const SampledRecord& record = records[at];
      const bool fits = record.fields.size() == sample_.columns;
      if (record.comment) {
        if (fits && record.numbers == 0 && record.words > 0) comment_ = &record;
      } else if (!fits) {
        if (header != nullptr || record.words <= record.numbers) break;
        take_misfit(record);
      } else if (has_header.has_value()) {
        if (!*has_header || header != nullptr) break;
        header = &record;
      } else if (!take(at)) {
        break;
      }
    }
    if (header == nullptr && has_header != false) header = comment_;
    start = at;
    return *this;
  }

 private:
  struct Tally {
    std::size_t words = 0;
    std::size_t numbers = 0;
  };

  bool numeric(std::size_t column) const { return sample_.syntax.shape[column] != Content::text; }

  /// Of the columns that hold numbers.
  Tally tally(const SampledRecord& record) const {
    Tally found;
    for (std::size_t column = 0; column < std::min(sample_.columns, record.cells.size());
         ++column) {
      if (!numeric(column)) continue;
      found.words += record.cells[column].kind == Cell::word ? 1 : 0;
      found.numbers += record.cells[column].numeric() ? 1 : 0;
    }
    return found;
  }

  bool is_heading(std::size_t at) const {
    if (at >= sample_.records.size()) return false;
    const SampledRecord& record = sample_.records[at];
    return record.fields.size() == sample_.columns && tally(record).words > 0 &&
           tally(record).numbers == 0;
  }

  /// A record of words with the wrong number of fields.
  void take_misfit(const SampledRecord& record) {
    const bool one_short = record.fields.size() + 1 == sample_.columns && record.numbers == 0;
    if (one_short && sample_.columns == 2 && sample_.syntax.delimiter == ',' && all_integers() &&
        record.fields[0].find(' ') == std::string::npos) {
      throw Error(name_ +
                  " has one name above two columns. If its commas are decimal marks, use "
                  "--delimiter ';' --decimal ','; if that line is a title, start it with #.");
    }
    // R names no column for its row names, and some programs end only the data's lines with a
    // delimiter.
    const bool plausible =
        record.record.text.starts_with('"') || sample_.syntax.delimiter != spaces;
    if (one_short && record.fields.size() > 1 && plausible) {
      header = &record;
    } else {
      title_lines.push_back(record.record.line);
    }
  }

  bool all_integers() const {
    return std::ranges::all_of(sample_.records, [](const SampledRecord& record) {
      return record.numbers == 0 || std::ranges::all_of(record.cells, [](const Cell& cell) {
               return cell.kind == Cell::unmarked;
             });
    });
  }

  /// False if the record is data.
  bool take(std::size_t at) {
    const SampledRecord& record = sample_.records[at];
    const auto [words, numbers] = tally(record);
    if (is_heading(at)) return take_heading(record);
    if (header != nullptr && header->words > 1) return false;
    if (record.words > record.numbers && is_heading(at + 1) && header == nullptr) {
      title_lines.push_back(record.record.line);
      return true;
    }
    if (header != nullptr) return false;
    // Against a row's being so unlike the rest: to stop for, and to speak of.
    constexpr double long_odds = 400;
    constexpr double odds = 20;
    const Unlikeness unlike = unlikeness(sample_, at);
    const bool like_an_axis = unlike.in_order && unlike.odds >= long_odds;
    if (counts_columns(at) || alone_in_quotes(at) || has_expected_names(record) ||
        (like_an_axis && unlike.counts)) {
      may_number = false;
      header = &record;
      return true;
    }
    if (words > 0) {
      const auto odd =
          std::ranges::find(record.cells, Cell::word, &Cell::kind) - record.cells.begin();
      doubt(record, ", column " + std::to_string(odd + 1) + ": \"" +
                        record.fields[odd].substr(0, 40) +
                        "\" is not a number, but others on the line are");
    }
    if (lists_years(at)) doubt(record, " may list years");
    if (has_empty_corner(at)) doubt(record, " starts with an empty cell above text");
    if (like_an_axis) doubt(record, " has numbers in order that are unlike the rows below");
    may_name = !may_number && unlike.odds >= (unlike.in_order ? odds : long_odds);
    return false;
  }

  [[noreturn]] void doubt(const SampledRecord& record, const std::string& why) const {
    refuse_nul(name_, record.record, sample_.syntax.newline);
    throw Error(name_ + " line " + std::to_string(record.record.line) + why +
                ". Use --header if the line names the columns, or --no-header if it is data.");
  }

  std::span<const SampledRecord> below(std::size_t at) const {
    return std::span(sample_.records).subspan(at + 1);
  }

  bool has_expected_names(const SampledRecord& record) const {
    return expected_.size() > 1 && std::ranges::all_of(expected_, [&](const Column& column) {
             return !column.name.empty() && column.number <= record.fields.size() &&
                    record.fields[column.number - 1] == column.name;
           });
  }

  /// As in a pivot table.
  bool has_empty_corner(std::size_t at) const {
    const SampledRecord& record = sample_.records[at];
    return record.fields[0].empty() && record.numbers > 0 && !below(at).empty() &&
           std::ranges::all_of(
               below(at), [](const SampledRecord& row) { return row.cells[0].kind == Cell::word; });
  }

  /// Every field is quoted, and the next line's numbers are not.
  bool alone_in_quotes(std::size_t at) const {
    const auto quotes = [](const SampledRecord& record) {
      return static_cast<std::size_t>(std::ranges::count(record.record.text, '"'));
    };
    const auto plain = [&](const SampledRecord& record) {
      return std::ranges::none_of(record.fields, [](const std::string& field) {
        return field.find(',') != std::string::npos;
      });
    };
    const SampledRecord& record = sample_.records[at];
    return quotes(record) == 2 * record.fields.size() &&
           std::ranges::none_of(record.fields,
                                [](const std::string& field) { return field.find('"') != npos; }) &&
           plain(record) && !below(at).empty() && below(at)[0].numbers > 0 &&
           quotes(below(at)[0]) <= 2 * below(at)[0].words;
  }

  /// Of two lines of words, one is a title or gives units.
  bool take_heading(const SampledRecord& record) {
    if (header == nullptr) {
      header = &record;
      return true;
    }
    // In one column a second word is more likely a bad value, unless the first was a sentence.
    if (sample_.columns == 1 && header->fields[0].find(' ') == std::string::npos) return false;
    // A text column has no unit, so this is a row with bad values.
    for (std::size_t column = 0; column < sample_.columns; ++column) {
      if (!numeric(column) && !record.fields[column].empty() && header->words >= record.words)
        return false;
    }
    const bool later = record.words > header->words || sample_.columns == 1 ||
                       (record.words == header->words && sample_.syntax.delimiter == spaces);
    title_lines.push_back((later ? header : &record)->record.line);
    if (later) header = &record;
    return true;
  }

  /// pandas names columns 0, 1, 2 when they have no names.
  bool counts_columns(std::size_t at) {
    const SampledRecord& record = sample_.records[at];
    const bool indexed = record.fields[0].empty();
    std::vector<std::string> names(record.fields.begin() + (indexed ? 1 : 0), record.fields.end());
    std::ranges::sort(names, {}, [](const std::string& name) {
      return std::pair(name.size(), std::string_view(name));
    });
    for (std::size_t column = 0; column < names.size(); ++column) {
      if (names[column] != std::to_string(column)) return false;
    }
    // It could be data, unless whole numbers are written no other place.
    const bool sure = indexed || (below(at).size() * names.size() >= 20 &&
                                  std::ranges::none_of(below(at), [](const SampledRecord& row) {
                                    return std::ranges::all_of(row.cells, [](Cell cell) {
                                      return cell.kind == Cell::unmarked;
                                    });
                                  }));
    may_number = !sure && names.size() > 1 && names == record.fields;
    return sure;
  }

  /// As in "country,2019,2020", or with no word, above a row that has nothing like them.
  bool lists_years(std::size_t at) const {
    const auto is_year = [](const Cell& cell) {
      return cell.numeric() && cell.value > 1800 && cell.value < 2200;
    };
    const SampledRecord& record = sample_.records[at];
    if (record.numbers < 2) return false;
    const Cell* last = nullptr;
    for (const Cell& cell : record.cells) {
      if (!cell.numeric()) continue;
      const bool follows =
          last == nullptr || (cell.value > last->value && cell.value <= last->value + 10);
      if (cell.kind != Cell::unmarked || !is_year(cell) || !follows) return false;
      last = &cell;
    }
    return record.words > 0 ||
           (!below(at).empty() && std::ranges::none_of(below(at)[0].cells, is_year));
  }

  const std::string& name_;
  const Sample& sample_;
  std::span<const Column> expected_;
  const SampledRecord* comment_ = nullptr;  ///< NumPy writes its header as one.
};

}  // namespace

Preamble read_preamble(const std::string& name, const Sample& sample,
                       std::optional<bool> has_header, std::span<const Column> expected) {
  return Reader(name, sample, expected).read(has_header);
}

}  // namespace coexec::table
