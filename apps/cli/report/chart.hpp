// Plots, as SVG.
#pragma once

#include <string>
#include <vector>

namespace coexec::report {

struct Point {
  double x = 0;
  double y = 0;
  double low = y;  ///< The ends of its error bar.
  double high = y;
};

struct Series {
  enum class Style {
    line,
    dots,
    level,  ///< A dashed line across the plot, at its one point's y.
  };

  std::string name;  ///< For the legend, unless empty.
  Style style = Style::line;
  std::vector<Point> points;
};

struct Axis {
  std::string name;
  bool from_zero = true;
  bool logarithmic = false;
};

/// Series take the colours in order. Points that an axis cannot show are left out.
std::string plot(const std::string& title, const Axis& x, const Axis& y,
                 const std::vector<Series>& series);

struct Bar {
  std::string name;
  std::vector<double> parts;
};

/// Horizontal bars, stacked from `parts`. With no names for those, each bar has its own colour.
std::string bars(const std::string& title, const std::string& unit,
                 const std::vector<std::string>& parts, const std::vector<Bar>& bars);

}  // namespace coexec::report
