// The page is HTML with inline SVG. It has no script, and loads nothing.

#include "compiler/explain/Report.h"

#include "llvm/ADT/StringExtras.h"

using llvm::ArrayRef;
using llvm::formatv;
using llvm::StringRef;

namespace tilec::explain {
namespace {

constexpr StringRef kStyle = R"(
:root { color-scheme: light dark; --ink: #1c2330; --faint: #667085; --rule: #d9dee7; --paper: #fff; }
@media (prefers-color-scheme: dark) {
  :root { --ink: #e4e8ef; --faint: #98a2b3; --rule: #39414f; --paper: #161a21; }
}
body { font: 15px/1.5 system-ui, sans-serif; color: var(--ink); background: var(--paper);
  max-width: 780px; margin: 2rem auto; padding: 0 1rem; }
h1 { font-size: 1.5rem; } h3 { font-size: 1rem; margin-bottom: .3rem; }
h2 { font-size: 1.2rem; border-top: 1px solid var(--rule); padding-top: 1rem; margin-top: 2rem; }
table { border-collapse: collapse; margin: .6rem 0; }
th { color: var(--faint); font-weight: 400; text-align: left; vertical-align: top;
  padding-right: 1.2rem; white-space: nowrap; }
p { color: var(--faint); margin: .2rem 0 .5rem; }
pre { font-size: 13px; white-space: pre-wrap; border-left: 3px solid #e0922f; padding-left: .8rem; }
svg { display: block; width: 100%; font-size: 12px; fill: var(--ink); }
svg line { stroke: var(--rule); } .dark { fill: #1c2330; font-size: 10px; }
)";

constexpr double kWidth = 780;
constexpr StringRef kBlue = "#3d7fd9", kOrange = "#e0922f";

std::string escape(StringRef text) {
  std::string result;
  llvm::raw_string_ostream out(result);
  llvm::printHTMLEscaped(text, out);
  return result;
}

/// Light colours, of which neighbours differ much.
std::string getColour(int64_t index) {
  return formatv("hsl({0} 65% 78%)", (210 + (index * 137)) % 360);
}

class Picture {
public:
  void box(double x, double y, double width, double height, StringRef colour) {
    body += formatv(
        R"(<rect x="{0:f1}" y="{1:f1}" width="{2:f1}" height="{3:f1}" fill="{4}"/>)",
        x, y, std::max(width, 0.5), height, colour);
  }
  void rule(double x1, double y1, double x2, double y2, StringRef style = "") {
    body += formatv(
        R"(<line x1="{0:f1}" y1="{1:f1}" x2="{2:f1}" y2="{3:f1}" style="{4}"/>)",
        x1, y1, x2, y2, style);
  }
  void dot(double x, double y, StringRef colour) {
    body += formatv(R"(<circle cx="{0:f1}" cy="{1:f1}" r="6" fill="{2}"/>)", x,
                    y, colour);
  }
  /// `y` is the middle of the text.
  void label(double x, double y, StringRef anchor, StringRef text,
             StringRef kind = "") {
    body += formatv(
        R"(<text x="{0:f1}" y="{1:f1}" text-anchor="{2}" class="{3}">{4}</text>)",
        x, y + 4, anchor, kind, escape(text));
  }
  /// A box with `number` in it, if that fits.
  void cell(double x, double y, double width, double height, int64_t number,
            int64_t colour) {
    box(x, y, width - 1, height - 1, getColour(colour));
    if (width >= 12 && height >= 10)
      label(x + (width / 2), y + (height / 2) - 1, "middle",
            std::to_string(number), "dark");
  }

  std::string finish(double height, StringRef description) const {
    return formatv(
               R"(<svg viewBox="0 0 {0:f0} {1:f0}" role="img" aria-label="{2}">{3}</svg>)",
               kWidth, height, escape(description), body)
               .str() +
           "\n";
  }

private:
  std::string body;
};

std::string formatTable(ArrayRef<Fact> facts) {
  std::string html = "<table>\n";
  for (const auto &[topic, text] : facts)
    html += "<tr><th>" + escape(topic) + "</th><td>" + escape(text) +
            "</td></tr>\n";
  return html + "</table>\n";
}

/// Both axes are logarithmic.
std::string drawRoofline(const Report &report) {
  constexpr double kLeft = 60, kBottom = 250, kDecades = 5, kRateDecades = 4.5;
  double peak = getPeak(report), bandwidth = report.machine->dramTerabytes;
  double top = std::log10(peak) + 0.4;
  auto getX = [&](double intensity) {
    return kLeft +
           ((kWidth - kLeft - 30) *
            std::clamp((std::log10(intensity) + 1) / kDecades, 0.0, 1.0));
  };
  auto getY = [&](double rate) {
    return kBottom *
           std::clamp((top - std::log10(rate)) / kRateDecades, 0.0, 1.0);
  };
  Picture picture;
  for (int decade = -1; decade < kDecades; ++decade) {
    double value = std::pow(10, decade);
    std::string text = decade < 0 ? "0.1" : formatv("{0:f0}", value).str();
    picture.rule(getX(value), 0, getX(value), kBottom);
    picture.label(getX(value), kBottom + 12, "middle", text);
    if (getY(value) > 0 && getY(value) < kBottom) {
      picture.rule(kLeft, getY(value), getX(INFINITY), getY(value));
      picture.label(kLeft - 6, getY(value), "end", text);
    }
  }
  picture.label(kWidth / 2, kBottom + 30, "middle", "FLOPs per byte");
  picture.label(kLeft + 6, 8, "start", "TFLOP/s");
  std::string roof = formatv("stroke:{0};stroke-width:3", kBlue);
  double ridge = peak / bandwidth,
         start = std::max(0.1, std::pow(10, top - kRateDecades) / bandwidth);
  picture.rule(getX(start), getY(start * bandwidth), getX(ridge), getY(peak),
               roof);
  picture.rule(getX(ridge), getY(peak), getX(INFINITY), getY(peak), roof);
  picture.label(getX(ridge), getY(peak) - 12, "middle",
                formatv("ridge {0:f0}", ridge).str());

  const cost::Estimate &estimate = report.estimate;
  if (estimate.flops > 0) {
    double x = getX(estimate.flops / estimate.bytes),
           rate = estimate.flops / estimate.time / 1e6;
    bool isRight = x > kWidth * 0.75;
    picture.dot(x, getY(rate), kOrange);
    picture.label(x + (isRight ? -8 : 8), getY(rate) + 16,
                  isRight ? "end" : "start",
                  "predicted: " + formatQuantity(rate) + " TFLOP/s");
  } else {
    picture.label(kWidth - 40, kBottom - 20, "end",
                  "This kernel has no dots, so only memory bounds it.");
  }
  return picture.finish(kBottom + 40, "The roofline");
}

std::string drawResources(const cost::GridEstimate &estimate) {
  constexpr double kLeft = 110, kSpan = kWidth - kLeft - 50, kRow = 20;
  Picture picture;
  for (auto [resource, busy] : llvm::enumerate(estimate.busy)) {
    double y = kRow * resource,
           share = busy > 0 ? std::min(busy / estimate.time, 1.0) : 0;
    picture.label(kLeft - 8, y + 7, "end",
                  getName(static_cast<cost::Resource>(resource)));
    picture.box(kLeft, y, kSpan, 14, "var(--rule)");
    picture.box(kLeft, y, kSpan * share, 14, kBlue);
    picture.label(kWidth, y + 7, "end", formatv("{0:f0}%", 100 * share).str());
  }
  return picture.finish(kRow * cost::kResources, "How busy each resource is");
}

/// Plays out the first iterations of the main loop. A stage is filled once the
/// iteration that last used it has ended.
std::string drawTimeline(const GridReport &grid) {
  constexpr double kLeft = 110, kRow = 26;
  const cost::Iteration &iteration = grid.estimate.iteration;
  int64_t stages = std::max<int64_t>(grid.stages, 1),
          count = std::clamp<int64_t>(std::llround(grid.estimate.iterations), 1,
                                      stages + 8);
  double work = std::max(iteration.tensor, iteration.vector);
  std::vector<double> loads, starts, ends;
  for (int64_t i = 0; i < count; ++i) {
    loads.push_back(std::max(i > 0 ? loads.back() + iteration.load : 0,
                             i >= stages ? ends[i - stages] : 0));
    starts.push_back(
        std::max(loads.back() + iteration.load, i > 0 ? ends.back() : 0));
    ends.push_back(starts.back() + (grid.stages > 0 ? iteration.time : work));
  }
  double scale = (kWidth - kLeft - 10) / std::max(ends.back(), 1e-6);

  Picture picture;
  auto drawLane = [&](int row, StringRef name, ArrayRef<double> times,
                      double delay, double length) {
    picture.label(kLeft - 8, (kRow * row) + 10, "end", name);
    for (auto [index, time] : llvm::enumerate(times))
      if (length > 0)
        picture.cell(kLeft + (scale * (time + delay)), kRow * row,
                     scale * length, kRow - 4, index, index % stages);
  };
  drawLane(0, "loads", loads, 0, iteration.load);
  drawLane(1, "tensor cores", starts, 0, iteration.tensor);
  drawLane(2, "ALU and SFU", starts,
           std::max(ends.front() - starts.front() - iteration.vector, 0.0),
           iteration.vector);
  picture.rule(kLeft, 3 * kRow, kWidth - 10, 3 * kRow);
  picture.label(kLeft, (3 * kRow) + 10, "start", "0");
  picture.label(kWidth - 10, (3 * kRow) + 10, "end",
                formatQuantity(ends.back()) + " us");
  return picture.finish((3 * kRow) + 22, "The pipeline's timeline");
}

/// The whole tile by warps, and its first corner by lanes. Of a tile of more
/// axes, the first slice of the last two.
std::string drawLayout(const LayoutReport &report) {
  constexpr int64_t kCornerRows = 16, kCornerColumns = 16, kMostCells = 64;
  constexpr double kSide = 370, kCornerCell = 16;
  const tilegpu::Layout &layout = report.layout;
  unsigned rank = layout.getRank();
  int64_t rows = rank > 1 ? report.shape[rank - 2] : 1,
          columns = report.shape.back();
  auto findOwner = [&](int64_t row, int64_t column) {
    int64_t warp = 0, lane = 0;
    for (unsigned axis = rank > 1 ? rank - 2 : 0; axis < rank; ++axis) {
      int64_t rest = axis + 1 == rank ? column : row;
      for (const tilegpu::Digit &digit :
           llvm::reverse(layout.getDigits(axis))) {
        (digit.unit == tilegpu::Unit::Warp ? warp : lane) +=
            rest % digit.size * digit.stride;
        rest /= digit.size;
      }
    }
    return std::pair(warp, lane);
  };

  Picture picture;
  double height = std::min<int64_t>(rows, kCornerRows) * kCornerCell;
  auto getStep = [&](unsigned axis, int64_t extent) {
    int64_t span = std::min(layout.getWarpSpan(axis), extent);
    return span * llvm::divideCeilSigned(extent, span * kMostCells);
  };
  int64_t rowStep = rank > 1 ? getStep(rank - 2, rows) : 1,
          columnStep = getStep(rank - 1, columns);
  for (int64_t row = 0; row < rows; row += rowStep) {
    for (int64_t column = 0; column < columns; column += columnStep) {
      int64_t warp = findOwner(row, column).first;
      picture.cell(kSide * column / columns, 20 + (height * row / rows),
                   kSide * std::min(columnStep, columns - column) / columns,
                   height * std::min(rowStep, rows - row) / rows, warp, warp);
    }
  }
  for (int64_t row = 0; row < std::min(rows, kCornerRows); ++row) {
    for (int64_t column = 0; column < std::min(columns, kCornerColumns);
         ++column) {
      int64_t lane = findOwner(row, column).second;
      picture.cell(kWidth - kSide + (kSide * column / kCornerColumns),
                   20 + (kCornerCell * row), kSide / kCornerColumns,
                   kCornerCell, lane, lane);
    }
  }
  picture.label(
      0, 8, "start",
      formatv("The warp that holds each part of {0} × {1}", rows, columns)
          .str());
  picture.label(kWidth - kSide, 8, "start",
                "The lane that holds each of the first elements");
  return picture.finish(height + 24, report.title);
}

} // namespace

std::string formatHtml(const Report &report) {
  std::string title = escape(report.title);
  std::string html =
      "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
      "<meta name=\"viewport\" content=\"width=device-width\">\n<title>" +
      title + "</title>\n<style>" + kStyle.str() + "</style>\n<h1>" + title +
      "</h1>\n" + formatTable(report.call) + "<h2>Roofline</h2>\n" +
      drawRoofline(report) + formatTable(report.roofline);
  if (!report.advice.empty())
    html += "<h2>Missed fast paths</h2>\n";
  for (const std::string &remark : report.advice)
    html += "<pre>" + escape(remark) + "</pre>\n";
  for (const GridReport &grid : report.grids) {
    html += "<h2>Grid at " + escape(grid.place) + "</h2>\n" +
            drawResources(grid.estimate) + formatTable(grid.facts) +
            formatTable(grid.steps);
    for (const LoopReport &loop : grid.loops)
      html +=
          "<h3>" + escape(loop.title) +
          "</h3>\n<div style=\"white-space: pre; font-family: monospace\">" +
          formatTable(loop.nodes) + "</div>\n";
    html +=
        "<h3>Timeline</h3>\n<p>The first iterations of the heaviest loop, as "
        "predicted. Those of one colour use the same stage.</p>\n" +
        drawTimeline(grid);
    for (const LayoutReport &layout : grid.layouts)
      html += "<h3>Layout: " + escape(layout.title) + "</h3>\n" +
              drawLayout(layout);
  }
  if (!report.candidates.empty())
    html += "<h2>Candidates</h2>\n" + formatTable(report.candidates);
  return html + "</html>\n";
}

} // namespace tilec::explain
