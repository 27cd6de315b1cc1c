#include "runtime/share/hazards.hpp"

#include <set>

namespace coexec::detail {
namespace {

using WordSpan = std::span<const std::string_view>;

bool starts_with_any(std::string_view word, std::initializer_list<std::string_view> starts) {
  return std::ranges::any_of(starts, [word](auto start) { return word.starts_with(start); });
}

bool is_sub_group_function(std::string_view name) {
  return starts_with_any(name, {"sub_group_", "intel_sub_group_", "get_sub_group_",
                                "get_max_sub_group_", "get_num_sub_groups"});
}

bool is_compilers_atomic(std::string_view name) {
  return starts_with_any(name, {"__sync_", "__atomic_", "__c11_atomic_", "__opencl_atomic_"});
}

/// OpenCL 1.2's, which prelude.cl allows on local memory.
const Names& atomic_functions() {
  // Never destroyed: a static Runtime's builds may go on after the program's statics have gone.
  static const Names& names = *new Names([] {
    Names all;
    for (const std::string family : {"atomic_", "atom_"}) {
      for (const char* operation :
           {"add", "sub", "inc", "dec", "min", "max", "and", "or", "xor", "xchg", "cmpxchg"})
        all.push_back(family + operation);
    }
    return all;
  }());
  return names;
}

/// The words after `at`, up to one of the signs in `ends`.
WordSpan up_to(const Words& words, std::size_t at, std::string_view ends) {
  const WordSpan rest = WordSpan(words).subspan(at + 1);
  return {rest.begin(), std::ranges::find_if(rest, [ends](std::string_view word) {
            return ends.find(word) != std::string_view::npos;
          })};
}

std::string_view last_name(WordSpan words) {
  const auto found = std::find_if(words.rbegin(), words.rend(), is_name);
  return found != words.rend() ? *found : "";
}

/// For a declaration that starts after `at`.
std::string_view declared_name(const Words& words, std::size_t at) {
  return last_name(up_to(words, at, ";,=[)"));
}

/// For a call at `at`: its first argument, up to the name of the memory.
WordSpan atomics_target(const Words& words, std::size_t at) { return up_to(words, at, ";,[+-."); }

std::set<std::string_view> declared_in(const Words& words, std::string_view space) {
  std::set<std::string_view> names;
  for (std::size_t at = 0; at < words.size(); ++at) {
    if (has_keyword({&words[at], 1}, space)) names.insert(declared_name(words, at));
  }
  return names;
}

/// This only saves a build, which finds the rest.
std::optional<std::string> plain_global_atomic(const KernelSource& source) {
  const Words& words = source.certain();
  const std::set globals = declared_in(words, "global");
  const std::set locals = declared_in(source.reached(), "local");
  for (std::size_t at = 0; at < words.size(); ++at) {
    if (std::ranges::count(atomic_functions(), words[at]) == 0 || source.defines(words[at]))
      continue;
    const WordSpan target = atomics_target(words, at);
    const std::string_view name = last_name(target);
    if (has_keyword(target, "global") || (globals.contains(name) && !locals.contains(name)))
      return std::string(words[at]);
  }
  return std::nullopt;
}

/// Apart from what atomics are used on, where it is only part of their types.
bool has_volatile(const Words& words, std::string_view space) {
  std::set<std::string_view> targets;
  std::set<std::string_view> declared;
  for (std::size_t at = 0; at < words.size(); ++at) {
    if (std::ranges::count(atomic_functions(), words[at]) > 0) {
      const WordSpan target = atomics_target(words, at);
      targets.insert(last_name(target));
      at += target.size();
    } else if (!is_name(words[at])) {
      const WordSpan rest = WordSpan(words).subspan(at + 1);
      const WordSpan type(rest.begin(), std::ranges::find_if_not(rest, is_name));
      if (has_keyword(type, "volatile") && has_keyword(type, space))
        declared.insert(declared_name(words, at));
    }
  }
  return !std::ranges::includes(targets, declared);
}

/// Before OpenCL 2, each is a constant.
bool has_global_variable(const KernelSource& source) {
  const std::string& options = source.options();
  if (options.find("-cl-std=") == std::string::npos ||
      options.find("-cl-std=CL1") != std::string::npos) {
    return false;
  }
  if (source.hides_names() && source.has_variables()) return true;
  const auto is_variable = [&](WordSpan declaration) {
    const Words words = source.spelt_out({declaration.begin(), declaration.end()});
    return !has_keyword(words, "constant") && !has_keyword(words, "sampler_t");
  };
  const Words& words = source.reached();
  for (std::size_t at = 1; at < words.size(); ++at) {
    if (words[at] != "static") continue;
    const WordSpan declaration = up_to(words, at, ";=[(");
    const std::size_t end = at + 1 + declaration.size();
    if (end < words.size() && words[end] != "(" &&
        is_variable(WordSpan(words).subspan(at - 1, declaration.size() + 2)))
      return true;
  }
  return std::ranges::any_of(source.variables(), is_variable);
}

}  // namespace

bool holds_pointers(const KernelSource& source, const Words& type) {
  int stars = 0;
  int braces = 0;
  int brackets = 0;
  for (const std::string_view word : source.spelt_out(type)) {
    braces += word == "{" ? 1 : word == "}" ? -1 : 0;
    brackets += word == "[" || word == "(" ? 1 : word == "]" || word == ")" ? -1 : 0;
    if (word == "*" && brackets == 0 && (braces > 0 || ++stars > 1)) return true;
    // A macro may stand for several parameters.
    if (word == ",") stars = 0;
  }
  return false;
}

bool takes_nested_pointers(const KernelSource& source) {
  return std::ranges::any_of(source.parameters(),
                             [&](const Words& type) { return holds_pointers(source, type); });
}

std::optional<std::string> plain_hazard(const KernelSource& source, bool lockstep) {
  if (source.text().empty())
    return "its program has no source, as one that was made from a binary or by linking has none";
  if (const auto name = plain_global_atomic(source)) return why_banned(*name);
  Names names = banned_names(source);
  std::erase_if(names, [](auto& name) { return std::ranges::count(atomic_functions(), name) > 0; });
  if (const auto name = plain_call(source, names)) return why_banned(*name);
  if (takes_nested_pointers(source)) return "one of its arguments has pointers in it";
  if (has_global_variable(source)) return "it may use a variable at program scope";

  const Words& words = source.reached();
  if (has_volatile(words, "global"))
    return "it has volatile global memory, through which its work-groups may be talking";
  if (lockstep && has_volatile(words, "local"))
    return "it has volatile local memory, and so may count on work-items running in lockstep";
  return std::nullopt;
}

Names banned_names(const KernelSource& source) {
  std::set<std::string> names{"printf",
                              "asm",
                              "__asm",
                              "__asm__",
                              "enqueue_kernel",
                              "get_sub_group_id",
                              "get_sub_group_local_id",
                              "get_sub_group_size"};
  names.insert(atomic_functions().begin(), atomic_functions().end());
  // OpenCL 2's functions cannot be used without one of these types.
  for (const std::string type : {"int", "uint", "long", "ulong", "half", "float", "double", "flag",
                                 "intptr_t", "uintptr_t", "size_t", "ptrdiff_t"})
    names.insert("atomic_" + type);
  const Words& words = source.all();
  for (std::size_t at = 0; at + 1 < words.size(); ++at) {
    if (words[at + 1] == "(" &&
        (is_sub_group_function(words[at]) || is_compilers_atomic(words[at])))
      names.emplace(words[at]);
  }
  return {names.begin(), names.end()};
}

const Names& group_names() {
  static const Names& names =
      *new Names{"get_group_id",        "get_num_groups", "get_local_id",
                 "get_local_linear_id", "get_local_size", "get_enqueued_local_size"};
  return names;
}

std::string why_banned(const std::string& name) {
  if (std::ranges::count(group_names(), name) > 0)
    return "it calls " + name + ", but was given no local size";
  if (std::ranges::count(atomic_functions(), name) > 0)
    return "it has global atomics (" + name + ")";
  if (name.starts_with("atomic_") || is_compilers_atomic(name))
    return "it has atomics that may be global (" + name + ")";
  if (is_sub_group_function(name))
    return "it calls " + name + ", and a CPU's sub-groups have another size";
  return "it uses " + name;
}

}  // namespace coexec::detail
