#include "runtime/opencl/bans.hpp"

#include <algorithm>

namespace coexec::detail {
namespace {

constexpr std::string_view ban_mark = "coexec_banned_";

bool may_mention(const KernelSource& source, const Names& names) {
  return source.hides_names() ||
         std::ranges::find_first_of(source.all(), names) != source.all().end();
}

}  // namespace

std::optional<std::string> plain_call(const KernelSource& source, const Names& names) {
  const Words& words = source.certain();
  for (std::size_t at = 0; at + 1 < words.size(); ++at) {
    if (words[at + 1] == "(" && std::ranges::count(names, words[at]) > 0 &&
        !source.defines(words[at]))
      return std::string(words[at]);
  }
  return std::nullopt;
}

cl_program build_without(const Names& names, const KernelSource& source, const std::string& prelude,
                         const std::string& options, Programs& programs) {
  std::string head = prelude;
  for (const std::string& name : names)
    head += fmt::format("#undef {0}\n#define {0} {1}{0}\n", name, ban_mark);
  head += "#line 1\n";
  const auto build = [&](const std::string& text) {
    try {
      // The caller has had the warnings, and may have made them errors.
      return programs.get(head + text, options + " -w", source.kernel(), Programs::Stored::no);
    } catch (const Unfit& failure) {
      const std::string_view log = failure.what();
      const std::size_t at = log.find(ban_mark);
      if (at == std::string_view::npos) throw;
      const std::string_view rest = log.substr(at + ban_mark.size());
      throw Banned(std::string(KernelSource::words_of(rest.substr(0, 80)).at(0)));
    }
  };
  try {
    if (may_mention(source, names)) return build(source.pruned());
  } catch (const Banned&) {
    throw;
  } catch (const Unfit&) {
    // It may need a function that it did not seem to.
  }
  return build(source.text());
}

std::optional<std::string> find_use(const KernelSource& source, const Names& names,
                                    Programs& programs) {
  if (!may_mention(source, names)) return std::nullopt;
  if (std::optional<std::string> name = plain_call(source, names)) return name;
  try {
    build_without(names, source, "", source.options(), programs);
  } catch (const Banned& name) {
    return name.what();
  } catch (const Unfit&) {
    // Its included files may have gone, and then the text must decide.
    const auto found = std::ranges::find_first_of(source.reached(), names);
    if (found != source.reached().end()) return std::string(*found);
  }
  return std::nullopt;
}

}  // namespace coexec::detail
