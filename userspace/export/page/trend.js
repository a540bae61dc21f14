// The page for the growth of functions.
import {
  axisLabel,
  chartCard,
  curve,
  heightAt,
  mark,
  pointLabel,
  valueAxis,
  widthAt,
} from "./chart.js";
import { element, formatCount, formatDuration, paragraph, showInSteps } from "./common.js";
import { nameElement, shortenName } from "./names.js";
import { sortableTable } from "./table.js";

/** @typedef {{size: number, cost: number}[]} Costs */
/** @typedef {{model: string, exponent: number, exponent_text: string, points: Costs, curve: Costs}} Fit */

/**
 * @typedef {object} FunctionTrend
 * @property {string} name
 * @property {string} label
 * @property {string} source
 * @property {number} largest_ns
 * @property {number} predicted_ns
 * @property {boolean} outgrows_program
 * @property {boolean} superlinear
 * @property {Fit | null} calls
 * @property {Fit | null} time
 * @property {{place: string, rounds: Fit}[]} loops
 */

/**
 * @typedef {object} TrendData
 * @property {"trend"} kind
 * @property {string} variable
 * @property {number} largest_size
 * @property {number} predicted_size
 * @property {string} summary
 * @property {string[]} verdicts
 * @property {Fit | null} total
 * @property {FunctionTrend[]} functions The highest predicted time first.
 * @property {string[]} notes
 */

/** @type {(fit: Fit | null) => string} */
const describeFit = (fit) => (fit ? `${fit.model}, exponent ${fit.exponent_text}` : "-");

/** @type {(row: FunctionTrend) => string} */
const flagsOf = (row) =>
  [row.superlinear && "worse than n log n", row.outgrows_program && "outgrows the program"]
    .filter(Boolean)
    .join(", ");

/** @type {(count: number) => string} */
const formatCompact = (count) => count.toLocaleString("en-US", { notation: "compact" });

/**
 * Both axes are linear and start at zero. On logarithmic ones every power would be a straight line.
 * @type {(fits: Fit[], format: (cost: number) => string) => {axes: Node[], place: (at: Costs[0]) => number[]}}
 */
function growthAxes(fits, format) {
  const all = fits.flatMap((fit) => [...fit.points, ...fit.curve]);
  const largest = Math.max(1, ...all.map(({ size }) => size));
  const most = Math.max(1, ...all.map(({ cost }) => cost));
  const sizes = [0, 0.5, 1].map((share) =>
    axisLabel(widthAt(share), formatCompact(share * largest)),
  );
  return {
    axes: [...valueAxis(most, format), ...sizes],
    place: ({ size, cost }) => [widthAt(size / largest), heightAt(Math.max(cost, 0) / most)],
  };
}

/** @type {(title: string, fit: Fit, format: (cost: number) => string, row?: FunctionTrend) => HTMLElement} */
function growthPlot(title, fit, format, row) {
  const flags = row ? flagsOf(row) : "";
  const isGuilty = row?.superlinear ?? false;
  const { axes, place } = growthAxes([fit], format);
  const marks = fit.points.map((point) => {
    const [cx, cy] = place(point);
    return mark(
      "circle",
      { cx, cy, r: 3.5 },
      `${format(point.cost)} at ${formatCount(point.size)}`,
    );
  });
  const growth =
    { "?": "No model fits well", constant: "Does not grow" }[fit.model] ?? `Grows as ${fit.model}`;
  const note = `${growth} (exponent ${fit.exponent_text}): twice the size costs ${(2 ** fit.exponent).toFixed(1)} times as much.`;
  return chartCard(
    title,
    flags ? `${isGuilty ? "✗ " : ""}${note} Flagged: ${flags}.` : note,
    [...axes, curve(fit.curve.map(place)), ...marks],
    isGuilty,
  );
}

/**
 * All functions on one scale, on which the one that grows fastest leaves the others behind.
 * @type {(functions: FunctionTrend[]) => HTMLElement[]}
 */
function overviewPlot(functions) {
  const rows = functions
    .flatMap((row) => (row.time ? [{ ...row, time: row.time }] : []))
    .slice(0, 12);
  if (rows.length < 2) return [];
  const { axes, place } = growthAxes(
    rows.map((row) => row.time),
    formatDuration,
  );
  const curves = rows.map((row) =>
    curve(row.time.curve.map(place), row.superlinear ? "curve guilty" : "curve"),
  );
  const labels = [];
  /** @type {number[]} */
  const taken = [];
  for (const row of rows.filter(flagsOf)) {
    const [x, y] = place(row.time.curve[row.time.curve.length - 1]);
    if (taken.some((other) => Math.abs(other - y) < 14)) continue;
    taken.push(y);
    labels.push(pointLabel(x, y, shortenName(row.label, 36)));
  }
  return [
    chartCard(
      "The costliest functions together",
      "Each line is one function's time. Those worse than n log n are red.",
      [...axes, ...curves, ...labels],
    ),
  ];
}

/** @type {(row: FunctionTrend) => (() => HTMLElement)[]} */
function plotsOf(row) {
  const plots = [
    { title: `Time of ${row.label}`, fit: row.time, format: formatDuration },
    {
      title: `Calls of ${row.label}`,
      fit: row.calls?.model === "constant" ? null : row.calls,
      format: formatCompact,
    },
    ...row.loops.map(({ place, rounds }) => ({
      title: `Loop at ${place} in ${row.label}`,
      fit: rounds,
      format: formatCompact,
    })),
  ];
  // A function is flagged for whichever of its costs grows fastest.
  const fastest = Math.max(...plots.map(({ fit }) => fit?.exponent ?? 0));
  return plots.flatMap(({ title, fit, format }) =>
    fit
      ? [() => growthPlot(title, fit, format, fit.exponent > fastest - 0.3 ? row : undefined)]
      : [],
  );
}

/** @type {(data: TrendData) => Node[]} */
function trendTable(data) {
  /** @type {(title: string, member: "time" | "calls") => import("./table.js").Column<FunctionTrend>} */
  const fitColumn = (title, member) => ({
    title,
    kind: "text",
    show: (row) => describeFit(row[member]),
    key: (row) => -(row[member]?.exponent ?? -9),
  });
  return sortableTable(
    "functions",
    [
      {
        title: "Function",
        kind: "name",
        show: (row) => nameElement(row.label),
        key: (row) => row.label,
        tip: (row) => row.name,
      },
      {
        title: `At ${data.variable}=${formatCount(data.predicted_size)}`,
        show: (row) => `~${formatDuration(row.predicted_ns)}`,
        key: (row) => row.predicted_ns,
      },
      {
        title: `At ${data.variable}=${formatCount(data.largest_size)}`,
        show: (row) => formatDuration(row.largest_ns),
        key: (row) => row.largest_ns,
      },
      fitColumn("Time", "time"),
      fitColumn("Calls", "calls"),
      {
        title: "Flagged",
        kind: "text",
        show: (row) => element("strong", { class: "bad" }, [flagsOf(row)]),
        tip: flagsOf,
      },
      { title: "Source", kind: "text", show: (row) => row.source },
    ],
    data.functions,
    (row) => `${row.name} ${row.label}`,
  );
}

/** @type {(data: TrendData) => {summary: string, sections: Node[]}} */
export function trendPage(data) {
  const { total } = data;
  const flagged = data.functions.filter(flagsOf);
  const plots = [
    ...overviewPlot(data.functions).map((plot) => () => plot),
    ...flagged.flatMap(plotsOf),
    ...(total ? [() => growthPlot("Time of the whole run", total, formatDuration)] : []),
    ...data.functions.filter((row) => !flagsOf(row)).flatMap(plotsOf),
  ];
  const cards = element("div", { class: "cards" });
  const more = showInSteps(plots, 6, cards, (draw) => draw());
  const tone = flagged.length > 0 ? "bad" : "good";
  return {
    summary: data.summary,
    sections: [
      element("section", {}, [
        ...data.verdicts.map((verdict) => paragraph(verdict, `verdict ${tone}`)),
        ...data.notes.map((note) => paragraph(note, "warn")),
      ]),
      element("section", {}, [
        paragraph(
          `Cost against ${data.variable}. The points are measured, and each line is the fitted model: a straight line is linear growth, and one that bends upward is worse.`,
        ),
        cards,
        more,
      ]),
      element("section", {}, [
        paragraph("~ marks a prediction, ? a poor fit, and - too little to measure."),
        ...trendTable(data),
      ]),
    ],
  };
}
