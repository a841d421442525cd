// The drawings: a ratio with its interval, timing samples, a test over several runs, and where an output's errors are.

// Places ratios from 1/reach to reach on a logarithmic axis, and those beyond at its ends.
function ratioScale(reach, width) {
  return (ratio) => width / 2 + (width / 2 - 6) * Math.max(-1, Math.min(1, Math.log(ratio) / Math.log(reach)));
}

function reachOf(some) {
  let reach = 1.1;
  for (const test of some) {
    for (const ratio of [test.ratio, test.low, test.high, 1 + (test.threshold ?? 0) / 80]) {
      if (finite(ratio) && ratio > 0) reach = Math.max(reach, ratio, 1 / ratio);
    }
  }
  return Math.min(reach, 4);
}

// The band is the threshold, either way.
function ratioMarks(test, x, y, height) {
  const limit = 1 + (test.threshold ?? 0) / 100;
  return [
    svg("rect", { class: "band", x: x(1 / limit), width: x(limit) - x(1 / limit), y: y - height / 2, height }),
    svg("line", { class: "rule", x1: x(1), x2: x(1), y1: y - height / 2, y2: y + height / 2 }),
    finite(test.low) && finite(test.high) &&
      svg("line", { class: "mark interval", x1: x(test.low), x2: x(test.high), y1: y, y2: y, "stroke-width": 2 }),
    svg("circle", { class: "mark", cx: x(test.ratio), cy: y, r: 3 }),
  ];
}

function ratioAxis(reach, width, y) {
  return [
    svg("text", { x: 0, y }, `faster, ${times(1 / reach, 2)}`),
    svg("text", { x: width / 2, y, "text-anchor": "middle" }, "1"),
    svg("text", { x: width, y, "text-anchor": "end" }, `slower, ${times(reach, 2)}`),
  ];
}

// Spreads dots over a strip, the same way each time.
const scatter = (i) => ((i * 0.618034) % 1) - 0.5;

function ratioChart(test) {
  const pairs = (test.pairs ?? []).map((ratio) => ({ ratio: ratio / 1000 }));
  const reach = reachOf([test, ...pairs]);
  const x = ratioScale(reach, 420);
  const height = pairs.length ? 44 : 24;
  return svg("svg", { class: test.tone, viewBox: `0 0 420 ${height + 16}`, role: "img", "aria-label": "The ratio and its interval" },
    ratioMarks(test, x, 12, 24),
    pairs.map((pair, i) => svg("circle", { class: "dot", cx: x(pair.ratio), cy: 34 + 10 * scatter(i), r: 2 })),
    ratioAxis(reach, 420, height + 12));
}

// `strips` are [label, a side with samples, tone].
function samplesChart(strips) {
  const values = strips.map(([, side]) => side.samples.map((part) => Math.max(part, 1) * side.ns / 1000));
  const least = Math.min(...values.flat()) / 1.01;
  const most = Math.max(...values.flat()) * 1.01;
  const x = (ns) => 36 + 380 * Math.log(ns / least) / Math.log(most / least);
  const bottom = 30 * strips.length;
  return svg("svg", { class: "samples", viewBox: `0 0 420 ${bottom + 16}`, role: "img", "aria-label": "Timing samples" },
    strips.map(([label, side, tone], row) => svg("g", { class: tone },
      svg("text", { x: 0, y: 30 * row + 19 }, label),
      values[row].map((ns, i) => svg("circle", { class: "dot", cx: x(ns), cy: 30 * row + 15 + 16 * scatter(i), r: 2 })),
      svg("line", { class: "mark", x1: x(side.ns), x2: x(side.ns), y1: 30 * row + 3, y2: 30 * row + 27, "stroke-width": 2 }))),
    svg("line", { class: "rule", x1: 36, x2: 416, y1: bottom, y2: bottom }),
    svg("text", { x: 36, y: bottom + 13 }, duration(least)),
    svg("text", { x: 416, y: bottom + 13, "text-anchor": "end" }, duration(most)));
}

// Joins the runs that have a finite `key`, on an axis from zero. A run that failed is marked.
function historyChart(points, key, format) {
  const most = Math.max(...points.map((point) => point[key]).filter(finite)) || 1;
  const x = (i) => 66 + 348 * i / Math.max(points.length - 1, 1);
  const y = (value) => (finite(value) ? 86 - 78 * value / most : 4);
  const line = points.map((point, i) => finite(point[key]) && `${x(i)},${y(point[key])}`).filter(Boolean);
  const when = (point) => (point.started || point.run || "").slice(0, point.started ? 10 : 24);
  return svg("svg", { class: "history", viewBox: "0 0 420 104", role: "img", "aria-label": "A value in each run" },
    svg("line", { class: "rule", x1: 62, x2: 418, y1: 86, y2: 86 }),
    svg("g", { class: "skip" }, svg("polyline", { class: "mark", points: line.join(" "), style: "fill: none" })),
    points.map((point, i) => svg("g", { class: ["PASS", "SKIP"].includes(point.verdict) ? point.verdict.toLowerCase() : "bad" },
      (key in point || point.verdict === "FAIL") && svg("circle", { class: "mark", cx: x(i), cy: y(point[key]), r: 3 },
        svg("title", {}, [point.run, point.started, point.verdict, key in point && format(point[key])].filter(Boolean).join(" · "))))),
    svg("text", { x: 58, y: 12, "text-anchor": "end" }, format(most)),
    svg("text", { x: 58, y: 89, "text-anchor": "end" }, "0"),
    svg("text", { x: 62, y: 101 }, when(points[0])),
    svg("text", { x: 418, y: 101, "text-anchor": "end" }, when(points.at(-1))));
}

const HEAT_NAMES = ["≤0.01", "≤0.1", "≤1", ">1", ">10", ">100", ">10³", ">10⁴", ">10⁵", "NaN, ∞"];

function heatMap(output) {
  const lines = output.map.slice(0, 64).map((line) => line.slice(0, 128));
  const left = 14 + 6.5 * String(output.rows - 1).length;
  const width = (420 - left) / Math.max(lines[0].length, 1);
  const height = Math.max(Math.min(160 / lines.length, 24), 2);
  const bottom = height * lines.length;
  const span = (i, parts, size) => {
    const [first, last] = [Math.ceil(i * size / parts), Math.ceil((i + 1) * size / parts) - 1];
    return first === last ? ` ${first}` : `s ${first} to ${last}`;
  };
  const blocks = lines.map((line, row) => [...line].map((level, column) => /\d/.test(level) &&
    svg("rect", { x: left + column * width, y: row * height, width, height, fill: `var(--heat${level})`, "data-level": level },
      svg("title", {}, `row${span(row, lines.length, output.rows)}, column${span(column, line.length, output.columns)}: ${HEAT_NAMES[level]}`))));
  return [
    svg("svg", { class: "heat", viewBox: `0 0 420 ${bottom + 18}`, role: "img", "aria-label": "Where the errors are", "shape-rendering": "crispEdges" },
      blocks,
      svg("text", { x: left - 5, y: 10, "text-anchor": "end" }, "0"),
      output.rows > 1 && svg("text", { x: left - 5, y: bottom, "text-anchor": "end" }, String(output.rows - 1)),
      svg("text", { x: left, y: bottom + 12 }, "0"),
      svg("text", { x: (left + 420) / 2, y: bottom + 12, "text-anchor": "middle" }, "last axis"),
      svg("text", { x: 420, y: bottom + 12, "text-anchor": "end" }, String(output.columns - 1))),
    html("div", { class: "legend" },
      HEAT_NAMES.map((name, level) => html("span", { style: `border-color: var(--heat${level})` }, name))),
    html("p", { class: "dim" }, "Each block's worst error, as a multiple of its limit." +
      (lines.some((line) => line.includes(".")) ? " Blank rows were not checked." : "")),
  ];
}
