#include "apps/cli/report/page.hpp"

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

void Page::table(const std::vector<std::vector<std::string>>& rows) {
  body_ += "<div class=\"wide\"><table>\n";
  for (const auto& row : rows) {
    const std::string tag = &row == &rows.front() ? "th>" : "td>";
    body_ += "<tr>";
    for (const std::string& cell : row)
      body_.append("<" + tag).append(escape(cell)).append("</" + tag);
    body_ += "</tr>\n";
  }
  body_ += "</table></div>\n";
}

std::string Page::html() const {
  return R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<style>
body { font: 15px/1.5 system-ui, sans-serif; color: #222; background: #fff; max-width: 1180px;
       margin: 2em auto; padding: 0 1em; overflow-wrap: anywhere; }
svg { max-width: 100%; height: auto; vertical-align: top; margin: 0 12px 12px 0; }
.wide { overflow-x: auto; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; overflow-wrap: normal; }
th, td { padding: 3px 10px; text-align: right; border-bottom: 1px solid #ddd; }
</style><title>)" +
         escape(title_) + "</title></head><body>\n<h1>" + escape(title_) + "</h1>\n" + body_ +
         "</body></html>\n";
}

}  // namespace coexec::report
