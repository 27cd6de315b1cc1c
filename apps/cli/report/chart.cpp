#include "apps/cli/report/chart.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include <fmt/core.h>

#include "apps/cli/report/page.hpp"
#include "apps/cli/report/words.hpp"

namespace coexec::report {
namespace {

// A page scales these, down to a telephone's width.
constexpr double width = 460;
constexpr double letter = 6.6;
constexpr double right = width - 24;
constexpr double below = 46;

std::string colour(std::size_t index) {
  // Okabe and Ito's colours stay apart for the colour-blind. After them, hues by the golden angle.
  constexpr std::array first{"#0072b2", "#e69f00", "#009e73", "#cc79a7",
                             "#56b4e9", "#d55e00", "#555555"};
  return index < first.size() ? first.at(index) : fmt::format("hsl({},55%,48%)", index * 137 % 360);
}

/// Maps values to pixels, and has round numbers for ticks.
class Scale {
 public:
  Scale(const Axis& axis, std::vector<double> values, double from, double to)
      : logarithmic_(axis.logarithmic), from_(from), to_(to) {
    std::erase_if(values, [this](double value) { return !shows(value); });
    const bool whole = std::ranges::all_of(values, [](double v) { return v == std::floor(v); });
    if (values.empty()) values = {1};
    if (axis.from_zero && !logarithmic_) values.push_back(0);
    low_ = along(std::ranges::min(values));
    high_ = along(std::ranges::max(values));
    if (high_ - low_ <= 1e-9 * std::abs(low_)) high_ = low_ + std::max(1.0, 1e-3 * std::abs(low_));
    const double rough = (high_ - low_) / 6;
    step_ = std::pow(10, std::floor(std::log10(rough)));
    step_ *= rough > 5 * step_ ? 10 : rough > 2 * step_ ? 5 : rough > step_ ? 2 : 1;
    if (logarithmic_ || whole) step_ = std::ceil(step_);
    low_ = std::floor(low_ / step_) * step_;
    high_ = std::ceil(high_ / step_) * step_;
  }

  bool shows(double value) const { return std::isfinite(along(value)); }
  double operator()(double value) const {
    return from_ + (along(value) - low_) / (high_ - low_) * (to_ - from_);
  }
  /// With the digits that tell it from the next.
  std::string label(double tick) const {
    const double size = std::max(std::abs(low_), std::abs(high_));
    const int digits = logarithmic_ ? 1 : static_cast<int>(std::log10(size / step_)) + 2;
    return fmt::format("{:.{}g}", tick, std::max(digits, size < 1e6 ? 6 : 1));
  }
  std::vector<double> ticks() const {
    std::vector<double> values;
    for (long i = 0; i <= std::min(20L, std::lround((high_ - low_) / step_)); ++i) {
      const double at = (std::round(low_ / step_) + static_cast<double>(i)) * step_;
      values.push_back(logarithmic_ ? std::pow(10, at) : at);
    }
    return values;
  }

 private:
  double along(double value) const { return logarithmic_ ? std::log10(value) : value; }

  bool logarithmic_;
  double from_;
  double to_;
  double low_ = 0;
  double high_ = 0;
  double step_ = 0;
};

double extent_of(const std::string& text) { return letter * static_cast<double>(width_of(text)); }

std::string fitted(const std::string& text, double room) {
  return shortened(text, static_cast<std::size_t>(room / letter));
}

/// The names of the colours, in as many lines as they need.
struct Legend {
  struct Key {
    std::string name;
    std::size_t colour = 0;
    double x = 0;
    double y = 0;
  };

  explicit Legend(const std::vector<std::string>& names) {
    constexpr double margin = 8;
    double x = width;
    for (std::size_t index = 0; index < names.size(); ++index) {
      if (names[index].empty()) continue;
      const std::string name = fitted(names[index], right - 24);
      if (x + 14 + extent_of(name) > right) {
        x = margin;
        bottom += 16;
      }
      keys.push_back({name, index, x, bottom});
      x += 28 + extent_of(name);
    }
  }

  std::vector<Key> keys;
  double bottom = 22;
};

class Canvas {
 public:
  /// `height` is that of the plot alone.
  Canvas(const std::string& title, const Legend& legend, double height)
      : top(legend.bottom + 14),
        bottom(top + height),
        svg_(fmt::format(
            R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1}" viewBox="0 0 {0} {1}" )"
            R"(role="img" font-family="sans-serif" font-size="12"><title>{2}</title>)"
            R"(<rect width="{0}" height="{1}" fill="#fff"/>)"
            R"(<text x="8" y="18" font-size="14" font-weight="bold">{2}</text>)",
            width, bottom + below, escape(fitted(title, 0.8 * width)))) {
    for (const Legend::Key& key : legend.keys) {
      box(key.x, key.y - 9, 10, 10, colour(key.colour));
      text(key.x + 14, key.y, "start", key.name);
    }
  }

  void text(double x, double y, const char* anchor, const std::string& text, int turn = 0) {
    svg_ += fmt::format(
        R"svg(<text transform="translate({:.1f} {:.1f}) rotate({})" text-anchor="{}">{}</text>)svg",
        x, y, turn, anchor, escape(text));
  }
  void path(const std::string& steps, const std::string& stroke, const char* style = "") {
    svg_ += fmt::format(R"(<path d="{}" fill="none" stroke="{}" {}/>)", steps, stroke, style);
  }
  void line(double x0, double y0, double x1, double y1, const std::string& stroke,
            const char* style = "") {
    path(fmt::format("M{:.1f} {:.1f}L{:.1f} {:.1f}", x0, y0, x1, y1), stroke, style);
  }
  void box(double x, double y, double across, double down, const std::string& fill) {
    svg_ += fmt::format(R"(<rect x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}" fill="{}"/>)",
                        x, y, across, down, fill);
  }
  void dot(double x, double y, double radius, const std::string& fill) {
    svg_ +=
        fmt::format(R"(<circle cx="{:.1f}" cy="{:.1f}" r="{}" fill="{}"/>)", x, y, radius, fill);
  }
  void x_axis(const Scale& scale, const std::string& name, double left) {
    double free_from = 0;
    for (const double tick : scale.ticks()) {
      line(scale(tick), top, scale(tick), bottom, "#e4e4e4");
      const std::string label = scale.label(tick);
      const double half = extent_of(label) / 2;
      if (scale(tick) - half < free_from || scale(tick) + half > width) continue;
      text(scale(tick), bottom + 16, "middle", label);
      free_from = scale(tick) + half + letter;
    }
    text((left + right) / 2, bottom + 36, "middle", fitted(name, right - left));
  }
  std::string svg() const { return svg_ + "</svg>\n"; }

  const double top;
  const double bottom;

 private:
  std::string svg_;
};

}  // namespace

std::string plot(const std::string& title, const Axis& x, const Axis& y,
                 const std::vector<Series>& series) {
  constexpr double left = 76;
  constexpr double height = 240;
  constexpr std::size_t most_markers = 40;
  std::vector<std::string> names;
  for (const Series& one : series) names.push_back(one.name);
  Canvas canvas(title, Legend(names), height);
  std::vector<double> xs;
  std::vector<double> ys;
  for (const Series& one : series) {
    for (const Point& point : one.points) {
      if (one.style != Series::Style::level) xs.push_back(point.x);
      ys.insert(ys.end(), {point.low, point.high});
    }
  }
  const Scale across(x, xs, left, right);
  const Scale up(y, ys, canvas.bottom, canvas.top);
  canvas.x_axis(across, x.name, left);
  for (const double tick : up.ticks()) {
    canvas.line(left, up(tick), right, up(tick), "#e4e4e4");
    canvas.text(left - 6, up(tick) + 4, "end", up.label(tick));
  }
  canvas.text(14, canvas.top + height / 2, "middle", fitted(y.name, height + 40), -90);

  for (std::size_t index = 0; index < series.size(); ++index) {
    const auto& [name, style, points] = series[index];
    const std::string ink = colour(index);
    std::string steps;
    for (const Point& point : points) {
      if (!across.shows(point.x) || !up.shows(point.low)) continue;
      const double at = across(point.x);
      if (style == Series::Style::level) {
        canvas.line(left, up(point.y), right, up(point.y), ink,
                    R"(stroke-width="2" stroke-dasharray="6 4")");
      } else if (style == Series::Style::dots) {
        canvas.dot(at, up(point.y), 2, ink);
      } else {
        steps += fmt::format("{}{:.1f} {:.1f}", steps.empty() ? 'M' : 'L', at, up(point.y));
        if (point.high > point.low) canvas.line(at, up(point.low), at, up(point.high), ink);
        if (points.size() <= most_markers) canvas.dot(at, up(point.y), 3, ink);
      }
    }
    if (!steps.empty()) canvas.path(steps, ink, R"(stroke-width="2")");
  }
  return canvas.svg();
}

std::string bars(const std::string& title, const std::string& unit,
                 const std::vector<std::string>& parts, const std::vector<Bar>& bars) {
  constexpr double pitch = 18;
  double left = 40;
  for (const Bar& bar : bars) left = std::clamp(extent_of(bar.name) + 14, left, width / 3);
  Canvas canvas(title, Legend(parts), pitch * static_cast<double>(bars.size()));
  std::vector<double> totals;
  for (const Bar& bar : bars) totals.push_back(std::reduce(bar.parts.begin(), bar.parts.end()));
  const Scale across({}, totals, left, right);
  canvas.x_axis(across, unit, left);
  for (std::size_t index = 0; index < bars.size(); ++index) {
    const double y = canvas.top + pitch * static_cast<double>(index);
    canvas.text(left - 6, y + 12, "end", fitted(bars[index].name, left - 8));
    double reached = 0;
    for (std::size_t part = 0; part < bars[index].parts.size(); ++part) {
      const double start = across(reached);
      reached += bars[index].parts[part];
      canvas.box(start, y + 2, across(reached) - start, pitch - 4,
                 colour(parts.empty() ? index : part));
    }
  }
  return canvas.svg();
}

}  // namespace coexec::report
