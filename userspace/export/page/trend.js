// The page for the growth of functions.
import { axisLabel, chartCard, gridLine, heightAt, mark, PLOT } from "./chart.js";
import { element, formatCount, formatDuration, paragraph, shape, showInSteps } from "./common.js";
import { sortableTable } from "./table.js";

/** @typedef {{exponent: number, r2: number, model: string, poor: boolean, points: {size: number, cost: number, model_cost: number}[]}} Fit */

/**
 * @typedef {object} FunctionTrend
 * @property {string} name
 * @property {string | null} inlined_in
 * @property {number} largest_ns
 * @property {number} predicted_ns
 * @property {boolean} outgrows_program
 * @property {boolean} superlinear
 * @property {Fit | null} calls
 * @property {Fit | null} time
 * @property {{offset: number, source_line: number | null, rounds: Fit}[]} loops
 */

/** @typedef {{kind: "trend", variable: string, largest_size: number, predicted_size: number, total: Fit | null, functions: FunctionTrend[], notes: string[]}} TrendData */

/** @type {(fit: Fit | null) => string} */
const describeFit = (fit) =>
  fit
    ? `${fit.model}${fit.poor ? " (a poor fit)" : ""}, exponent ${fit.exponent.toFixed(2).replace("-0.00", "0.00")}`
    : "-";

/** @type {(title: string, fit: Fit, format: (cost: number) => string) => HTMLElement} */
function growthPlot(title, fit, format) {
  const logs = fit.points
    .flatMap((point) => [point.cost, Math.max(point.model_cost, 1)])
    .map(Math.log10);
  // Whole decades, so that a flat line looks flat.
  const lowest = Math.floor(Math.min(...logs));
  const decades = Math.max(Math.ceil(Math.max(...logs)) - lowest, 1);
  const first = fit.points[0].size;
  const span = Math.log(fit.points[fit.points.length - 1].size / first);
  /** @type {(size: number) => number} */
  const xOf = (size) =>
    PLOT.left + 10 + ((PLOT.right - PLOT.left - 20) * Math.log(size / first)) / span;
  /** @type {(cost: number) => number} */
  const yOf = (cost) => heightAt((Math.log10(Math.max(cost, 1)) - lowest) / decades);
  const shapes = [];
  for (let step = 0; step <= decades; step += Math.ceil(decades / 4)) {
    shapes.push(
      ...gridLine(heightAt(step / decades), format(10 ** (lowest + step)).replace(/\.0+ /, " ")),
    );
  }
  shapes.push(
    shape("polyline", {
      class: "curve",
      points: fit.points.map((point) => `${xOf(point.size)},${yOf(point.model_cost)}`).join(" "),
    }),
  );
  let labelled = Number.NEGATIVE_INFINITY;
  for (const { size, cost } of fit.points) {
    shapes.push(
      mark(
        "circle",
        { cx: xOf(size), cy: yOf(cost), r: 3.5 },
        `${format(cost)} at ${formatCount(size)}`,
      ),
    );
    if (xOf(size) - labelled < 60) continue;
    labelled = xOf(size);
    shapes.push(axisLabel(labelled, formatCount(size)));
  }
  return chartCard(title, `${describeFit(fit)}, R² ${fit.r2.toFixed(3)}`, shapes);
}

/** @type {(data: TrendData) => {summary: string, sections: Node[]}} */
export function trendPage(data) {
  /** @type {(row: FunctionTrend) => string} */
  const nameOf = (row) => (row.inlined_in ? `${row.name}, inlined in ${row.inlined_in}` : row.name);
  /** @type {(row: FunctionTrend) => string} */
  const flagsOf = (row) =>
    [row.superlinear && "worse than n log n", row.outgrows_program && "outgrows the program"]
      .filter(Boolean)
      .join(", ");
  /** @type {(count: number) => string} */
  const compact = (count) => count.toLocaleString("en-US", { notation: "compact" });
  const plots = [
    { title: "Time of the whole run", fit: data.total, format: formatDuration },
    ...data.functions.flatMap((row) => [
      { title: `Time of ${nameOf(row)}`, fit: row.time, format: formatDuration },
      {
        title: `Calls of ${nameOf(row)}`,
        fit: row.calls?.model === "constant" ? null : row.calls,
        format: compact,
      },
      ...row.loops.slice(0, 3).map((loop) => ({
        title: `Loop at ${loop.source_line ? `line ${loop.source_line}` : `offset ${loop.offset}`} in ${nameOf(row)}`,
        fit: loop.rounds,
        format: compact,
      })),
    ]),
  ].flatMap(({ title, fit, format }) => (fit ? [() => growthPlot(title, fit, format)] : []));
  const cards = element("div", { class: "cards" });
  const more = showInSteps(plots, 9, cards, (draw) => draw());
  const table = sortableTable(
    [
      {
        title: `At ${formatCount(data.predicted_size)}`,
        show: (row) => `~${formatDuration(row.predicted_ns)}`,
        key: (row) => row.predicted_ns,
      },
      {
        title: `At ${formatCount(data.largest_size)}`,
        show: (row) => formatDuration(row.largest_ns),
        key: (row) => row.largest_ns,
      },
      {
        title: "Time",
        kind: "text",
        show: (row) => describeFit(row.time),
        key: (row) => -(row.time?.exponent ?? -9),
      },
      {
        title: "Calls",
        kind: "text",
        show: (row) => describeFit(row.calls),
        key: (row) => -(row.calls?.exponent ?? -9),
      },
      { title: "Function", kind: "name", show: nameOf, key: nameOf, tip: nameOf },
      {
        title: "Flagged",
        kind: "text",
        show: (row) => element("strong", { class: "bad" }, [flagsOf(row)]),
      },
    ],
    data.functions,
    nameOf,
  );
  return {
    summary: `Growth with ${data.variable}, the highest predicted time first. Both axes are logarithmic, and each line is the named model.`,
    sections: [
      element("section", {}, [cards, more]),
      element("section", {}, [...table, ...data.notes.map((note) => paragraph(note, "warn"))]),
    ],
  };
}
