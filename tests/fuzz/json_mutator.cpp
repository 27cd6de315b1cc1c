// Changes one value of the JSON that ends an input. Most changes of bytes only break its syntax.
#include <random>

#include "apps/cli/common/json_reader.hpp"

extern "C" std::size_t LLVMFuzzerMutate(char* data, std::size_t size, std::size_t room);

namespace coexec::fuzz {
namespace {

using cli::Json;

void list_values(Json& json, std::vector<Json*>& values) {
  values.push_back(&json);
  if (!json.is_structured()) return;
  for (Json& inner : json) list_values(inner, values);
}

void change(Json& json, std::minstd_rand& random) {
  static const Json edges =
      Json::parse(R"([null, true, "", [], {}, 0, -0.0, 1, 2, 3, -1, 0.5, 1e-46,
    1e-320, 1e19, 3e38, 1e154, 1.7e308, 4294967296, 281474976710656, 18446744073709551615])");
  std::vector<Json*> values;
  list_values(json, values);
  Json& value = *values[random() % values.size()];
  const Json other = *values[random() % values.size()];
  const auto how = random() % 4;
  if (how == 0 && value.is_number()) {
    value = std::ldexp(value.get<double>(), static_cast<int>(random() % 257) - 128);
  } else if (how == 0 && value.is_structured() && !value.empty()) {
    value.erase(std::next(value.begin(), static_cast<int>(random() % value.size())));
  } else if (how == 1 && value.is_array()) {
    value.push_back(other);
  } else {
    value = how == 1 ? other : edges[random() % edges.size()];
  }
}

std::size_t mutate(char* data, std::size_t size, std::size_t room, unsigned seed) {
  std::minstd_rand random(seed);
  const std::string_view input(data, size);
  const std::size_t start = std::min(size, input.find('{'));
  try {
    if (random() % 2 == 0) return LLVMFuzzerMutate(data, size, room);
    Json json = cli::read_json("input", input.substr(start));
    change(json, random);
    return start + cli::to_text(json, -1).copy(data + start, room - start);
  } catch (const std::exception&) {
    return LLVMFuzzerMutate(data, size, room);
  }
}

}  // namespace
}  // namespace coexec::fuzz

extern "C" std::size_t LLVMFuzzerCustomMutator(char* data, std::size_t size, std::size_t room,
                                               unsigned seed) {
  return coexec::fuzz::mutate(data, size, room, seed);
}
