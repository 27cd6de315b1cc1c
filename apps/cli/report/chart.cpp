#include "apps/cli/report/chart.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include <fmt/core.h>

#include "apps/cli/report/page.hpp"

namespace coexec::report {
namespace {

constexpr double width = 560;
constexpr double top = 52;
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

class Canvas {
 public:
  Canvas(const std::string& title, double height)
      : bottom(height - below),
        svg_(fmt::format(
            R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1}" viewBox="0 0 {0} {1}" )"
            R"(role="img" font-family="sans-serif" font-size="12"><title>{2}</title>)"
            R"(<rect width="{0}" height="{1}" fill="#fff"/>)"
            R"(<text x="8" y="18" font-size="14" font-weight="bold">{2}</text>)",
            width, height, escape(title))) {}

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
  void key(const std::string& name, const std::string& fill) {
    if (name.empty() || key_at_ > right) return;
    box(key_at_, 29, 10, 10, fill);
    text(key_at_ + 14, 38, "start", name);
    key_at_ += 28 + 6.5 * static_cast<double>(name.size());
  }
  void x_axis(const Scale& scale, const std::string& name, double left) {
    for (const double tick : scale.ticks()) {
      line(scale(tick), top, scale(tick), bottom, "#e4e4e4");
      text(scale(tick), bottom + 16, "middle", fmt::format("{:.7g}", tick));
    }
    text((left + right) / 2, bottom + 36, "middle", name);
  }
  std::string svg() const { return svg_ + "</svg>\n"; }

  const double bottom;

 private:
  std::string svg_;
  double key_at_ = 8;
};

}  // namespace

std::string plot(const std::string& title, const Axis& x, const Axis& y,
                 const std::vector<Series>& series) {
  constexpr double left = 76;
  constexpr std::size_t most_markers = 40;
  Canvas canvas(title, 340);
  std::vector<double> xs;
  std::vector<double> ys;
  for (const Series& one : series) {
    for (const Point& point : one.points) {
      if (one.style != Series::Style::level) xs.push_back(point.x);
      ys.insert(ys.end(), {point.low, point.high});
    }
  }
  const Scale across(x, xs, left, right);
  const Scale up(y, ys, canvas.bottom, top);
  canvas.x_axis(across, x.name, left);
  for (const double tick : up.ticks()) {
    canvas.line(left, up(tick), right, up(tick), "#e4e4e4");
    canvas.text(left - 6, up(tick) + 4, "end", fmt::format("{:.5g}", tick));
  }
  canvas.text(14, (top + canvas.bottom) / 2, "middle", y.name, -90);

  for (std::size_t index = 0; index < series.size(); ++index) {
    const auto& [name, style, points] = series[index];
    const std::string ink = colour(index);
    canvas.key(name, ink);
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
  constexpr double left = 120;
  constexpr double pitch = 16;
  Canvas canvas(title, top + below + pitch * static_cast<double>(bars.size()));
  std::vector<double> totals;
  for (const Bar& bar : bars) totals.push_back(std::reduce(bar.parts.begin(), bar.parts.end()));
  const Scale across({}, totals, left, right);
  canvas.x_axis(across, unit, left);
  for (std::size_t part = 0; part < parts.size(); ++part) canvas.key(parts[part], colour(part));
  for (std::size_t index = 0; index < bars.size(); ++index) {
    const double y = top + pitch * static_cast<double>(index);
    canvas.text(left - 6, y + 12, "end", bars[index].name);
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
