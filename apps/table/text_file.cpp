// Each rank, and each worker within it, starts at the first line in its part of the bytes. That
// line may be inside a quoted field, which shows when the part before ends elsewhere. The part is
// then indexed again from there.
#include "apps/table/text_file.hpp"

#include <algorithm>

#include "apps/common/paging.hpp"
#include "apps/table/inputs.hpp"

namespace coexec::table {
namespace {

/// Of the body, in bytes: from its first record to the first that is not its own.
struct ByteRange {
  Range bytes;
  bool failed = false;
};

struct Index {
  Range bytes;  ///< As in ByteRange.
  Range lines;  ///< Of the same two records.
  std::vector<TextFile::Piece> pieces;
  std::size_t rows = 0;
  Oddities oddities;

  /// `next` starts where this ends, and may count its lines from anywhere.
  void append(const Index& next) {
    const std::size_t shift = lines.end - next.lines.begin;
    for (const auto& [row, line, text] : next.pieces)
      pieces.push_back({rows + row, line + shift, text});
    oddities.include(next.oddities, shift);
    bytes.end = next.bytes.end;
    lines.end = next.lines.end + shift;
    rows += next.rows;
  }
};

/// The start of the first line after `at`.
std::size_t next_line(const Dialect& dialect, std::size_t at) {
  return std::min(dialect.body.size() - 1, dialect.body.find(dialect.syntax.newline, at)) + 1;
}

/// Takes the records that begin within `bytes`, which start on `line`.
Index index_serially(const TextFile& file, Range bytes, std::size_t line) {
  constexpr std::size_t piece_bytes = std::size_t{256} << 10;
  const std::string_view body = file.dialect.body;
  Index index{{body.size(), body.size()}, {no_line, no_line}};
  const auto end_piece = [&](std::size_t at) {
    if (!index.pieces.empty()) index.pieces.back().text.remove_suffix(body.size() - at);
  };
  Records records = file.records({0, line, body.substr(bytes.begin)});
  std::size_t piece_start = 0;
  for (Record record; records.next(record); ++index.rows) {
    const auto at = static_cast<std::size_t>(record.text.data() - body.data());
    index.bytes.begin = std::min(index.bytes.begin, at);
    index.lines.begin = std::min(index.lines.begin, record.line);
    if (at >= bytes.end) {
      index.bytes.end = at;
      index.lines.end = record.line;
      break;
    }
    if (!index.pieces.empty() && at - piece_start < piece_bytes) continue;
    end_piece(at);
    file.source.tend();
    index.pieces.push_back({index.rows, record.line, body.substr(piece_start = at)});
  }
  end_piece(index.bytes.end);
  // With no record there is no line to count from, and the part before has seen the same.
  if (index.lines.begin != no_line) index.oddities = records.oddities();
  return index;
}

Index index_in_parallel(const Runtime& runtime, const TextFile& file, Range bytes,
                        std::size_t line) {
  constexpr std::size_t least_bytes = std::size_t{256} << 10;
  const std::size_t size = bytes.end - std::min(bytes.begin, bytes.end);
  const std::size_t count = std::clamp<std::size_t>(size / least_bytes, 1, 4 * runtime.workers());
  std::vector<std::size_t> starts{bytes.begin};
  for (std::size_t part = 1; part < count; ++part) {
    starts.push_back(
        std::min(bytes.end, next_line(file.dialect, bytes.begin + size * part / count)));
    file.source.tend();
  }
  starts.push_back(bytes.end);

  std::vector<std::optional<Index>> parts(count);
  runtime.for_each(count, 1, [&](Range one) {
    try {
      parts[one.begin] = index_serially(file, {starts[one.begin], starts[one.end]}, line);
    } catch (const Error&) {
      // If the fault is real it is met again below, where its line is known.
    }
  });
  Index whole =
      parts[0] ? std::move(*parts[0]) : index_serially(file, {starts[0], starts[1]}, line);
  for (std::size_t part = 1; part < count; ++part) {
    if (!parts[part] || parts[part]->bytes.begin != whole.bytes.end)
      parts[part] = index_serially(file, {whole.bytes.end, starts[part + 1]}, whole.lines.end);
    whole.append(*parts[part]);
  }
  return whole;
}

}  // namespace

void index_rows(const Runtime& runtime, TextFile& file, const Collective& ranks) {
  const std::string_view body = file.dialect.body;
  const auto boundary = [&](std::size_t rank) {
    if (rank == 0 || rank == ranks.size()) return rank == 0 ? 0 : body.size();
    return next_line(file.dialect, body.size() * rank / ranks.size());
  };
  const auto lines_in = [&](Range bytes) -> std::size_t {
    const std::string_view text = body.substr(bytes.begin, bytes.size());
    std::size_t lines = 0;
    in_steps(runtime, text.size(), step_bytes, [&](Range some) {
      lines +=
          std::ranges::count(text.substr(some.begin, some.size()), file.dialect.syntax.newline);
    });
    return lines;
  };
  const std::size_t rank = ranks.rank();
  const Range part{boundary(rank), boundary(rank + 1)};
  const std::size_t line =
      file.dialect.first_line + ranks.place(rank + 1 < ranks.size() ? lines_in(part) : 0).own.begin;

  std::optional<std::size_t> start = part.begin;
  std::exception_ptr failure;
  Index index;
  ByteRange own;
  for (std::size_t agreed = 0; agreed < ranks.size();) {
    try {
      if (start) {
        index = index_in_parallel(runtime, file, {*start, part.end},
                                  line + lines_in({part.begin, *start}));
        own = {index.bytes};
      }
    } catch (const Error&) {
      own = {{*start, std::max(*start, part.end)}, true};
      failure = std::current_exception();
    }
    const std::vector<ByteRange> all = ranks.each(own);
    const auto follows = [&](std::size_t at) {
      return at == 0 || all[at].bytes.begin == all[at - 1].bytes.end;
    };
    for (agreed = 0; agreed < all.size() && follows(agreed) && !all[agreed].failed;) ++agreed;
    if (agreed == rank && follows(rank)) std::rethrow_exception(failure);
    start = follows(rank) ? std::nullopt : std::optional(all[rank - 1].bytes.end);
  }
  file.pieces = std::move(index.pieces);
  file.rows = index.rows;
  file.place = ranks.place(file.rows);
  file.oddities = file.dialect.oddities;
  for (const Oddities& found : ranks.each(index.oddities)) file.oddities.include(found);
}

std::span<const std::string_view> TextFile::fields_again(Splitter& splitter,
                                                         const Record& record) const {
  const std::span fields = splitter.split(record);
  if (fields.size() < dialect.names.size()) throw Error(complaint_of_change(source.name));
  return fields.first(dialect.names.size());
}

// Another rank's rows are wanted only for a message, or near the top.
Record TextFile::record(std::size_t row) const {
  Piece piece{0, dialect.first_line, dialect.body};
  if (place.holds(row))
    piece =
        *std::prev(std::ranges::upper_bound(pieces, row -= place.own.begin, {}, &Piece::first_row));
  source.tend();
  Records rest = records(piece);
  Record found;
  for (std::size_t at = piece.first_row; at <= row; ++at) rest.next(found);
  return found;
}

}  // namespace coexec::table
