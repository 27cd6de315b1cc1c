#include "apps/table/folders.hpp"

#include <algorithm>
#include <array>
#include <filesystem>
#include <tuple>

#include "apps/table/source.hpp"
#include "apps/table/stream.hpp"

namespace coexec::table {
namespace {

namespace fs = std::filesystem;

/// Spark, Hadoop and Arrow keep such names for markers, checksums and unfinished work.
bool is_hidden(const fs::path& name) {
  return name.native().starts_with('.') || name.native().starts_with('_');
}

/// What is published beside a data set.
bool is_document(const fs::path& name) {
  constexpr std::array extensions{".json", ".md", ".html", ".yaml", ".yml", ".crc"};
  return name.stem() == "README" || name.stem() == "LICENSE" ||
         std::ranges::count(extensions, extension_of(name)) > 0;
}

void add_files(const fs::path& folder, Listing& listing) {
  std::error_code failure;
  for (fs::directory_iterator at(folder, failure), end; at != end; at.increment(failure)) {
    if (is_hidden(at->path().filename())) continue;
    if (std::error_code unknown; at->is_directory(unknown)) {
      if (at->is_symlink(unknown) &&
          fs::canonical(folder).native().starts_with(fs::canonical(*at).native() + '/'))
        throw Error(at->path().native() + " is a link to a folder above it");
      add_files(*at, listing);
    } else {
      (is_document(at->path().filename()) ? listing.documents : listing.paths)
          .push_back(at->path());
    }
  }
  if (failure) cannot_read(folder, failure.value());
}

/// Takes the first character off `text`, or all of its first number.
auto next_key(std::string_view& text) {
  const std::size_t digits = std::min(text.size(), text.find_first_not_of("0123456789"));
  std::string_view piece = text.substr(0, std::max<std::size_t>(1, digits));
  text.remove_prefix(piece.size());
  if (digits == 0) {
    return std::tuple(piece[0] == '/' ? 0 : static_cast<unsigned char>(piece[0]), std::size_t{0},
                      std::string_view());
  }
  piece.remove_prefix(std::min(piece.size(), piece.find_first_not_of('0')));
  return std::tuple(int{'0'}, piece.size(), piece);
}

}  // namespace

bool precedes_naturally(std::string_view a, std::string_view b) {
  std::string_view rest_of_a = a;
  std::string_view rest_of_b = b;
  while (!rest_of_a.empty() && !rest_of_b.empty()) {
    if (const auto order = next_key(rest_of_a) <=> next_key(rest_of_b); std::is_neq(order))
      return std::is_lt(order);
  }
  return rest_of_a.empty() && rest_of_b.empty() ? a < b : rest_of_a.empty();
}

Listing list_shards(std::span<const std::string> given) {
  Listing listing;
  for (const std::string& path : given) {
    if (std::error_code unknown; path == "-" || !fs::is_directory(path, unknown)) {
      listing.paths.push_back(path);
      continue;
    }
    const auto before = static_cast<std::ptrdiff_t>(listing.paths.size());
    add_files(path, listing);
    if (std::ssize(listing.paths) == before) throw Error(path + " is a folder with no data files");
    std::sort(listing.paths.begin() + before, listing.paths.end(), precedes_naturally);
  }
  std::ranges::sort(listing.documents, precedes_naturally);
  return listing;
}

bool would_be_shard(const std::string& path, const std::string& folder) {
  std::error_code unknown;
  if (!fs::is_directory(folder, unknown)) return false;
  // The way to a file outside starts with "..", which counts as hidden.
  const fs::path way = fs::relative(fs::absolute(path), folder, unknown);
  return !way.empty() && std::ranges::none_of(way, is_hidden) && !is_document(way.filename());
}

}  // namespace coexec::table
