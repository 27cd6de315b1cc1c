// Reads JSON that a user gave: a model, a checkpoint or a sweep's config.
#pragma once

#include "apps/cli/common/outcome.hpp"

namespace coexec::cli {

/// Far above real use. The library copies and prints by recursion, and finds a key by trying each.
constexpr std::size_t deepest_json = 64;
constexpr std::size_t most_json_keys = 1024;  ///< In one object.

/// The text is from the file called `name`. Throws Error beyond a limit, having read no further,
/// and Json::exception if it is not JSON.
Json read_json(const std::string& name, std::string_view text);

/// Such as 3 or 3.0. Throws std::invalid_argument for any other number, which a cast would bend.
std::size_t count_at(const Json& object, const char* key);

/// The message, without the library's tag.
std::string reason_of(const Json::exception& error);

}  // namespace coexec::cli
