// An HTML page that is one file and needs no network or script.
#pragma once

#include <string>
#include <vector>

namespace coexec::report {

/// Text as HTML or SVG shows it, and as valid UTF-8.
std::string escape(const std::string& text);

/// Every method takes plain text, except figure().
class Page {
 public:
  explicit Page(std::string title) : title_(std::move(title)) {}

  void heading(const std::string& text);
  void paragraph(const std::string& text);
  void figure(const std::string& svg) { body_ += svg; }
  /// The first row is the header.
  void table(const std::vector<std::vector<std::string>>& rows);

  std::string html() const;

 private:
  std::string title_;
  std::string body_;
};

}  // namespace coexec::report
