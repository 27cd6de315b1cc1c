#include "runtime/opencl/kernel_source.hpp"

#include <algorithm>
#include <cctype>

namespace coexec::detail {
namespace {

bool in_word(unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; }

/// The length of the backslash and line end at the start of `text`, or 0.
std::size_t continuation(std::string_view text) {
  return text.starts_with("\\\n") ? 2 : text.starts_with("\\\r\n") ? 3 : 0;
}

/// Of the comment or space at the start of `text`, or 0. A line's end is not space.
std::size_t ignored_length(std::string_view text) {
  if (text.starts_with("/*")) return std::min(text.find("*/", 2), text.size() - 2) + 2;
  if (text.starts_with("//")) {
    std::size_t at = 0;
    while (at < text.size() && text[at] != '\n')
      at += std::max<std::size_t>(1, continuation(text.substr(at)));
    return at;
  }
  const bool space = text[0] != '\n' && static_cast<unsigned char>(text[0]) <= ' ';
  return space ? 1 : continuation(text);
}

std::size_t word_length(std::string_view text) {
  if (text.starts_with("##")) return 2;
  if (text[0] != '"' && text[0] != '\'')
    return std::max<std::size_t>(1, std::ranges::find_if_not(text, in_word) - text.begin());
  std::size_t at = 1;
  while (at < text.size() && text[at] != '\n' && text[at] != text[0])
    at += text[at] == '\\' ? 2 : 1;
  // An apostrophe may stand alone, in text that a condition leaves out.
  return at < text.size() && text[at] == text[0] ? at + 1 : 1;
}

/// The words of each line, where a comment or a backslash makes one line of several.
std::vector<Words> lines_of(std::string_view text) {
  std::vector<Words> lines(1);
  for (std::size_t length = 0; !text.empty(); text.remove_prefix(length)) {
    length = ignored_length(text);
    if (length > 0) continue;
    length = word_length(text);
    if (text[0] == '\n') {
      lines.emplace_back();
    } else {
      lines.back().push_back(text.substr(0, length));
    }
  }
  return lines;
}

int nesting(std::string_view word) {
  return word == "(" || word == "[" || word == "{"   ? 1
         : word == ")" || word == "]" || word == "}" ? -1
                                                     : 0;
}

}  // namespace

bool is_name(std::string_view word) {
  return in_word(word[0]) && std::isdigit(static_cast<unsigned char>(word[0])) == 0;
}

bool has_keyword(std::span<const std::string_view> words, std::string_view keyword) {
  return std::ranges::any_of(words, [keyword](std::string_view word) {
    return word.substr(word.starts_with("__") ? 2 : 0) == keyword;
  });
}

ProgramText ProgramText::of(cl_kernel kernel, cl_device_id device) {
  auto* program = query<cl_program>(clGetKernelInfo, kernel, CL_KERNEL_PROGRAM);
  std::size_t size = 0;
  // A driver may answer for a program with no source by an error.
  if (clGetProgramInfo(program, CL_PROGRAM_SOURCE, 0, nullptr, &size) != CL_SUCCESS || size <= 1)
    return {};
  std::size_t variables = 0;
  clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE,
                        sizeof variables, &variables, nullptr);
  return {query_text(clGetProgramInfo, program, CL_PROGRAM_SOURCE) + '\n',
          query_text(clGetProgramBuildInfo, program, device, CL_PROGRAM_BUILD_OPTIONS),
          variables > 0};
}

Words KernelSource::words_of(std::string_view text) {
  Words words;
  for (const Words& line : lines_of(text)) words.insert(words.end(), line.begin(), line.end());
  return words;
}

KernelSource::KernelSource(ProgramText program, std::string kernel)
    : program_(std::move(program)), kernel_(std::move(kernel)) {
  // A compiler allows a byte order mark only at the very start, where a prelude will go.
  if (text().starts_with("\xEF\xBB\xBF")) program_.text.erase(0, 3);
  Words roots = words_of(options());
  all_ = roots;
  hides_names_ = std::ranges::count(roots, "include") > 0;
  if (!read_definitions(read_directives()) || !defines(kernel_)) {
    for (Definition& definition : definitions_) definition.reached = true;
    reached_ = all_;
    return;
  }
  roots.push_back(kernel_);
  reached_ = roots;
  for (const std::size_t index : closure(roots, words_in)) {
    definitions_[index].reached = true;
    std::ranges::copy(words_in(definitions_[index]), std::back_inserter(reached_));
  }
  const auto certain = [this](const Definition& each) { return certain_words(each); };
  for (const std::size_t index : closure({kernel_}, certain))
    std::ranges::copy(certain(definitions_[index]), std::back_inserter(certain_));
}

KernelSource::Tokens KernelSource::read_directives() {
  Tokens code;
  int conditions = 0;
  for (const Words& line : lines_of(text())) {
    all_.insert(all_.end(), line.begin(), line.end());
    const bool directive = !line.empty() && line[0] == "#";
    const std::string_view what = directive && line.size() > 1 ? line[1] : "";
    conditions += what.starts_with("if") ? 1 : what == "endif" ? -1 : 0;
    hides_names_ |= what == "include" || std::ranges::count(line, "##") > 0;
    Tokens tokens;
    for (const std::string_view word : line) tokens.push_back({word, conditions > 0});
    // A loop's pragma must go when the loop is pruned.
    const bool of_loop =
        what == "pragma" && line.size() > 2 && (line[2].ends_with("unroll") || line[2] == "clang");
    if (!directive || of_loop) code.insert(code.end(), tokens.begin(), tokens.end());
    if (what != "define" || line.size() < 3) continue;
    named_.emplace(line[2], definitions_.size());
    definitions_.push_back({Definition::Kind::macro, {tokens.begin() + 2, tokens.end()}});
  }
  return code;
}

bool KernelSource::read_definitions(const Tokens& code) {
  Tokens tokens;
  std::size_t list = 0;  // Where the last one that follows a name opens.
  bool in_function = false;
  bool in_linkage = false;
  int depth = 0;
  for (const Token& token : code) {
    const std::string_view before = tokens.empty() ? ";" : tokens.back().text;
    // A file that C++ includes too may stand inside `extern "C" {`.
    const bool opens_linkage = token.text == "{" && before == "\"C\"";
    if (depth == 0 && (opens_linkage || (in_linkage && token.text == "}"))) {
      in_linkage = opens_linkage;
      tokens.clear();
      list = 0;
      continue;
    }
    if (depth == 0 && token.text == "(" && is_name(before) && !before.starts_with("__attribute"))
      list = tokens.size();
    if (depth == 0 && token.text == "{")
      in_function = list > 0 && before == ")" && tokens[0].text != "typedef";
    tokens.push_back(token);
    depth += nesting(token.text);
    if (depth < 0) return false;
    if (depth > 0 || (!in_function && token.text != ";")) continue;
    if (in_function) {
      named_.emplace(tokens[list - 1].text, definitions_.size());
      definitions_.push_back({Definition::Kind::function, std::move(tokens), list - 1});
    } else {
      add_declaration(std::move(tokens));
    }
    tokens.clear();
    list = 0;
    in_function = false;
  }
  return depth == 0;
}

void KernelSource::add_declaration(Tokens tokens) {
  const bool typedefs = std::ranges::count(tokens, "typedef", &Token::text) > 0;
  bool variable = false;
  int depth = 0;
  for (std::size_t at = 0; at + 1 < tokens.size(); depth += nesting(tokens[at++].text)) {
    const std::string_view word = tokens[at].text;
    const std::string_view next = tokens[at + 1].text;
    const bool declared =
        next == ";" || next == "," || next == "=" || next == "[" || next.starts_with("__attribute");
    if (depth > 0 || !is_name(word) || (!declared && next != "{")) continue;
    if (word == "kernel" || word == "__kernel" || word == "struct" || word == "union" ||
        word == "enum")
      continue;
    named_.emplace(word, definitions_.size());
    variable |= declared && !typedefs && (at == 0 || tokens[at - 1].text != "struct");
  }
  definitions_.push_back(
      {variable ? Definition::Kind::variable : Definition::Kind::type, std::move(tokens)});
}

Words KernelSource::words_in(const Definition& definition) {
  Words words;
  for (const Token& token : definition.tokens) words.push_back(token.text);
  return words;
}

/// A macro may drop its arguments, so they are not certain.
Words KernelSource::certain_words(const Definition& definition) const {
  const auto is_macro = [this](std::string_view name) {
    const auto found = named_.find(name);
    return found != named_.end() && definitions_[found->second].kind == Definition::Kind::macro;
  };
  Words words;
  int depth = 0;
  std::string_view before;
  for (const Token& token : definition.tokens) {
    if (depth > 0 || (token.text == "(" && is_macro(before))) {
      depth += nesting(token.text);
    } else if (!token.conditional) {
      words.push_back(token.text);
    }
    // A macro's own definition starts with its name.
    before = &token == definition.tokens.data() ? "" : token.text;
  }
  return words;
}

std::vector<std::size_t> KernelSource::closure(
    Words roots, const std::function<Words(const Definition&)>& follow) const {
  std::vector<bool> seen(definitions_.size());
  std::vector<std::size_t> found;
  while (!roots.empty()) {
    const auto [first, last] = named_.equal_range(roots.back());
    roots.pop_back();
    for (auto each = first; each != last; ++each) {
      if (seen[each->second]) continue;
      seen[each->second] = true;
      found.push_back(each->second);
      std::ranges::copy(follow(definitions_[each->second]), std::back_inserter(roots));
    }
  }
  return found;
}

std::vector<Words> KernelSource::variables() const {
  std::vector<Words> found;
  for (const Definition& definition : definitions_) {
    if (definition.reached && definition.kind == Definition::Kind::variable)
      found.push_back(words_in(definition));
  }
  return found;
}

std::vector<Words> KernelSource::parameters() const {
  std::vector<Words> found;
  const auto [first, last] = named_.equal_range(kernel_);
  for (auto each = first; each != last; ++each) {
    const auto& [kind, tokens, name, reached] = definitions_[each->second];
    if (kind != Definition::Kind::function) continue;
    found.emplace_back();
    int depth = 1;
    for (std::size_t at = name + 2; (depth += nesting(tokens[at].text)) > 0; ++at) {
      if (depth == 1 && tokens[at].text == ",") {
        found.emplace_back();
      } else {
        found.back().push_back(tokens[at].text);
      }
    }
  }
  return found;
}

Words KernelSource::spelt_out(const Words& type) const {
  const auto of_types = [](const Definition& definition) {
    const bool macro = definition.kind == Definition::Kind::macro;
    Words words =
        macro || definition.kind == Definition::Kind::type ? words_in(definition) : Words();
    // There, it is likelier to be a product.
    if (macro && !has_keyword(words, "global")) std::erase(words, "*");
    return words;
  };
  Words words = type;
  for (const std::size_t index : closure(type, of_types))
    std::ranges::copy(of_types(definitions_[index]), std::back_inserter(words));
  return words;
}

std::string KernelSource::pruned() const {
  std::string kept;
  std::size_t done = 0;
  const auto replace = [&](std::string_view word, const std::string& by) {
    const auto at = static_cast<std::size_t>(word.data() - text().data());
    kept.append(text(), done, at - done).append(by);
    done = at + word.size();
  };
  for (const auto& [kind, tokens, name, reached] : definitions_) {
    if (kind != Definition::Kind::function || reached) continue;
    replace(tokens[name].text, "coexec_unused_" + std::to_string(done) + "(void) {}");
    for (const Token& token : std::span(tokens).subspan(name + 1)) replace(token.text, "");
  }
  return kept.append(text(), done);
}

}  // namespace coexec::detail
