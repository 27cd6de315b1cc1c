// Where a text's rows are. Finding the ends of records is many times faster than parsing them, so
// one thread does it.
#include <algorithm>

#include "apps/table/text.hpp"

namespace coexec::table {
namespace {

/// Of the body, in bytes: from its first record to the first that is not its own.
struct Stretch {
  Range bytes;
  bool failed = false;
};

/// Takes the records from `start` that begin before `limit`.
Range index_from(TextFile& file, std::size_t start, std::size_t limit, std::size_t line) {
  constexpr std::size_t piece_bytes = std::size_t{256} << 10;
  const std::string_view body = file.dialect.body;
  file.pieces.clear();
  file.rows = 0;
  file.emptied_line = no_line;
  Range found{body.size(), body.size()};
  const auto end_piece = [&](std::size_t at) {
    if (!file.pieces.empty()) file.pieces.back().text.remove_suffix(body.size() - at);
  };
  Records records = file.records({0, line, body.substr(start)});
  std::size_t piece_start = 0;
  for (Record record; records.next(record); ++file.rows) {
    const auto at = static_cast<std::size_t>(record.text.data() - body.data());
    found.begin = std::min(found.begin, at);
    file.emptied_line = records.emptied_line();
    if (at >= limit) {
      found.end = at;
      break;
    }
    if (!file.pieces.empty() && at - piece_start < piece_bytes) continue;
    end_piece(at);
    file.pieces.push_back({file.rows, record.line, body.substr(piece_start = at)});
  }
  end_piece(found.end);
  return found;
}

}  // namespace

// A rank starts at the first line in its part of the bytes. That line may be inside a quoted field,
// which shows when the rank before ends elsewhere, and the rank then starts again from there.
void index_rows(TextFile& file, const Ranks& ranks) {
  const std::string_view body = file.dialect.body;
  const auto boundary = [&](std::size_t rank) {
    if (rank == 0 || rank == ranks.size()) return rank == 0 ? 0 : body.size();
    return std::min(body.size() - 1,
                    body.find(file.dialect.newline, body.size() * rank / ranks.size())) +
           1;
  };
  const auto lines_in = [&](Range bytes) -> std::size_t {
    return std::ranges::count(body.substr(bytes.begin, bytes.size()), file.dialect.newline);
  };
  const std::size_t rank = ranks.rank();
  const Range part{boundary(rank), boundary(rank + 1)};
  const std::size_t line =
      file.dialect.first_line + ranks.place(rank + 1 < ranks.size() ? lines_in(part) : 0).own.begin;

  std::optional<std::size_t> start = part.begin;
  std::exception_ptr failure;
  Stretch own;
  for (std::size_t agreed = 0; agreed < ranks.size();) {
    try {
      if (start) own = {index_from(file, *start, part.end, line + lines_in({part.begin, *start}))};
    } catch (const Error&) {
      own = {{*start, std::max(*start, part.end)}, true};
      failure = std::current_exception();
    }
    const std::vector<Stretch> all = ranks.each(own);
    const auto follows = [&](std::size_t at) {
      return at == 0 || all[at].bytes.begin == all[at - 1].bytes.end;
    };
    for (agreed = 0; agreed < all.size() && follows(agreed) && !all[agreed].failed;) ++agreed;
    if (agreed == rank && follows(rank)) std::rethrow_exception(failure);
    start = follows(rank) ? std::nullopt : std::optional(all[rank - 1].bytes.end);
  }
  file.place = ranks.place(file.rows);
  file.emptied_line = std::ranges::min(ranks.each(file.emptied_line));
}

// Another rank's rows are wanted only for a message, or near the top.
Record TextFile::record(std::size_t row) const {
  Piece piece{0, dialect.first_line, dialect.body};
  if (place.holds(row))
    piece =
        *std::prev(std::ranges::upper_bound(pieces, row -= place.own.begin, {}, &Piece::first_row));
  Records rest = records(piece);
  Record found;
  for (std::size_t at = piece.first_row; at <= row; ++at) rest.next(found);
  return found;
}

}  // namespace coexec::table
