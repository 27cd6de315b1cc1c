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
  void subheading(const std::string& text);
  /// One that stands out.
  void caution(const std::string& text);
  /// Each item has a term, and what is said of it.
  void list(const std::vector<std::pair<std::string, std::string>>& items);
  void figure(const std::string& svg) { body_ += svg; }
  /// The first row is the header. A cell's shade, if it has one, is from -1, blue, to 1, orange.
  void table(const std::vector<std::vector<std::string>>& rows,
             const std::vector<std::vector<double>>& shades = {});

  std::string html() const;

 private:
  std::string title_;
  std::string body_;
};

}  // namespace coexec::report
