#include "apps/cli/report/page.hpp"

#include <fmt/core.h>

#include "apps/cli/report/words.hpp"
#include "apps/table/columns.hpp"

namespace coexec::report {

std::string escape(const std::string& text) {
  std::string safe;
  for (const char c : table::as_utf8(text)) {
    if (c == '&' || c == '<' || c == '>' || c == '"' || c == '\'') {
      safe += "&#" + std::to_string(c) + ';';
    } else {
      safe += static_cast<unsigned char>(c) < ' ' ? ' ' : c;
    }
  }
  return safe;
}

void Page::heading(const std::string& text) { body_ += "<h2>" + escape(text) + "</h2>\n"; }

void Page::paragraph(const std::string& text) { body_ += "<p>" + escape(text) + "</p>\n"; }

void Page::subheading(const std::string& text) { body_ += "<h3>" + escape(text) + "</h3>\n"; }

void Page::caution(const std::string& text) {
  body_ += "<p class=\"caution\">" + escape(text) + "</p>\n";
}

void Page::list(const std::vector<std::pair<std::string, std::string>>& items) {
  body_ += "<dl>\n";
  for (const auto& [term, text] : items)
    body_ += "<dt>" + escape(term) + "</dt><dd>" + escape(text) + "</dd>\n";
  body_ += "</dl>\n";
}

void Page::table(const std::vector<std::vector<std::string>>& rows,
                 const std::vector<std::vector<double>>& shades) {
  // A longer cell may wrap, even within a word.
  constexpr std::size_t short_cell = 20;
  body_ += "<div class=\"wide\"><table>\n";
  for (std::size_t row = 0; row < rows.size(); ++row) {
    body_ += "<tr>";
    for (std::size_t column = 0; column < rows[row].size(); ++column) {
      const std::string& text = rows[row][column];
      const double shade =
          row < shades.size() && column < shades[row].size() ? shades[row][column] : 0;
      std::string attributes = width_of(text) > short_cell ? R"( class="long" dir="auto")" : "";
      if (std::abs(shade) >= 0.1) {
        attributes += fmt::format(R"css( style="background:rgba({},{:.2f})")css",
                                  shade > 0 ? "230,140,0" : "40,140,220",
                                  0.6 * std::min(1.0, std::abs(shade)));
      }
      body_ += fmt::format("<{0}{1}>{2}</{0}>", row == 0 ? "th" : "td", attributes, escape(text));
    }
    body_ += "</tr>\n";
  }
  body_ += "</table></div>\n";
}

std::string Page::html() const {
  return R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<style>
body { font: 15px/1.5 system-ui, sans-serif; color: #222; background: #fff; max-width: 1120px;
       margin: 1.5em auto; padding: 0 1em; overflow-wrap: anywhere; }
h1 { font-size: 1.6em; line-height: 1.25; }
h2 { font-size: 1.25em; margin: 1.4em 0 0.4em; }
h3 { font-size: 1em; margin: 1.2em 0 0.2em; }
.caution { border-left: 4px solid #e69f00; background: #fdf5e3; padding: 6px 12px; margin: 8px 0; }
dl { display: grid; grid-template-columns: max-content 1fr; gap: 4px 16px; }
dt { font-weight: 600; }
dd { margin: 0; }
svg { width: 100%; max-width: 540px; height: auto; vertical-align: top; margin: 0 0 12px; }
.wide { overflow-x: auto; margin-bottom: 1em; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: 3px 10px; text-align: right; border-bottom: 1px solid #ddd; white-space: nowrap; }
th { vertical-align: bottom; }
.long { white-space: normal; min-width: 9em; max-width: 22em; }
th:first-child, td:first-child { position: sticky; left: 0; background: #fff; text-align: left; }
@media (max-width: 640px) { dl { display: block; } dd { margin-bottom: 8px; } }
</style><title>)" +
         escape(title_) + "</title></head><body>\n<h1>" + escape(title_) + "</h1>\n" + body_ +
         "</body></html>\n";
}

}  // namespace coexec::report
