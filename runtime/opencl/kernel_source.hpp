// An OpenCL program's text as one of its kernels sees it: the definitions that the kernel reaches.
//
// It does not preprocess. It takes every branch of a condition, and cannot see included files or
// pasted names. So where a wrong answer would give a wrong result, ask the compiler: see bans.hpp.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "runtime/opencl/api.hpp"

namespace coexec::detail {

/// Names, numbers, quoted text and single signs, without comments.
using Words = std::vector<std::string_view>;

/// What a program was built from. Its `text` is empty if that was a binary, or several sources.
struct ProgramText {
  static ProgramText of(cl_kernel kernel, cl_device_id device);

  std::string text;
  std::string options;
  /// Whether the driver counts any variables at program scope. Intel's counts constants too.
  bool has_variables = false;
};

class KernelSource {
 public:
  KernelSource(ProgramText program, std::string kernel);
  KernelSource(const KernelSource&) = delete;
  KernelSource& operator=(const KernelSource&) = delete;

  const std::string& kernel() const { return kernel_; }
  const std::string& text() const { return program_.text; }
  const std::string& options() const { return program_.options; }
  bool has_variables() const { return program_.has_variables; }

  /// Of the whole program, and of its options.
  const Words& all() const { return all_; }
  /// Whether the compiler may meet names that are not among them.
  bool hides_names() const { return hides_names_; }
  bool defines(std::string_view name) const { return named_.contains(name); }
  /// Of the kernel, and of the functions, macros, types and variables that it may use.
  const Words& reached() const { return reached_; }
  /// Those of them that no condition or macro could leave out.
  const Words& certain() const { return certain_; }
  /// The declarations of the program's variables that the kernel may use.
  std::vector<Words> variables() const;
  /// One for each, if the kernel's definition is in sight.
  std::vector<Words> parameters() const;
  /// The words of `type`, and of the typedefs and structs behind it.
  Words spelt_out(const Words& type) const;
  /// The text with the functions that the kernel does not reach emptied, and renamed so that a call
  /// that was overlooked fails to build. Lines keep their numbers.
  std::string pruned() const;

  /// They refer to `text`.
  static Words words_of(std::string_view text);

 private:
  struct Token {
    std::string_view text;
    bool conditional = false;
  };
  using Tokens = std::vector<Token>;
  struct Definition {
    enum class Kind { function, macro, type, variable };

    Kind kind = Kind::function;
    Tokens tokens;
    std::size_t name = 0;  ///< A function's, among the tokens.
    bool reached = false;
  };

  /// Takes in the macros, and returns the code that is outside directives.
  Tokens read_directives();
  /// False if the brackets do not pair up.
  bool read_definitions(const Tokens& code);
  void add_declaration(Tokens tokens);
  /// The definitions that `roots` lead to, by the words that `follow` gives for each.
  std::vector<std::size_t> closure(Words roots,
                                   const std::function<Words(const Definition&)>& follow) const;
  Words certain_words(const Definition& definition) const;
  static Words words_in(const Definition& definition);

  ProgramText program_;
  std::string kernel_;
  std::vector<Definition> definitions_;
  std::multimap<std::string_view, std::size_t> named_;
  Words all_;
  Words reached_;
  Words certain_;
  bool hides_names_ = false;
};

bool is_name(std::string_view word);
/// Whether it is among them, with or without two underscores before it.
bool has_keyword(std::span<const std::string_view> words, std::string_view keyword);

}  // namespace coexec::detail
