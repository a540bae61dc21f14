// The page for a comparison of two builds.
import { element, formatChange, formatCount, formatDuration, paragraph } from "./common.js";
import { choice, chosen } from "./controls.js";
import { addUpTotals, buildFrames, flameSection } from "./flame.js";
import { nameElement } from "./names.js";
import { sortableTable } from "./table.js";

/**
 * @typedef {object} Change
 * @property {string} name
 * @property {string} brief
 * @property {string} where
 * @property {string | null} measure
 * @property {string} module
 * @property {string} label
 * @property {boolean} fails
 * @property {string | null} cause
 * @property {string | null} [base_model]
 * @property {string | null} [target_model]
 * @property {number} base_ns
 * @property {number} target_ns
 * @property {number} delta_ns
 * @property {number | null} delta_percent
 * @property {number | null} delta_low_ns
 * @property {number | null} delta_high_ns
 * @property {number | null} base_calls
 * @property {number | null} target_calls
 * @property {Record<string, string | null>} quality
 */

/**
 * @typedef {object} ComparisonData
 * @property {"comparison"} kind
 * @property {"regression" | "no_regression" | "too_noisy"} verdict
 * @property {string} summary
 * @property {string} method
 * @property {{title: string, runs: number}} base
 * @property {{title: string, runs: number}} target
 * @property {Change} total
 * @property {Change[]} changes
 * @property {string[]} warnings
 * @property {string[][]} names Each in full, and in brief.
 * @property {number[][]} nodes Each has its parent, name, and self time in the base and the target.
 */

/** @type {(changes: Change[]) => Node[]} */
function changeTable(changes) {
  /** @type {(row: Change) => string} */
  const markOf = (row) => (row.measure === "samples" ? "~" : "");
  /** @type {(ns: number) => string} */
  const signed = (ns) => (ns < 0 ? "−" : "+") + formatDuration(Math.abs(ns));
  /** @type {(title: string, member: "base_calls" | "target_calls") => import("./table.js").Column<Change>} */
  const callsColumn = (title, member) => ({
    title,
    show: (row) =>
      row[member] === null
        ? "-"
        : (row.quality[member] === "exact" ? "" : ">") + formatCount(row[member]),
    key: (row) => row[member] ?? -1,
  });
  return sortableTable(
    "changes",
    [
      {
        title: "Function",
        kind: "name",
        show: (row) => nameElement(row.brief),
        key: (row) => row.name,
        tip: (row) => `${row.name} in ${row.module}`,
      },
      {
        title: "Label",
        kind: "text",
        show: (row) =>
          row.fails ? element("strong", { class: "bad" }, [`✗ ${row.label}`]) : row.label,
        key: (row) => row.label,
      },
      { title: "Target is", show: (row) => formatChange(row.delta_ns), key: (row) => row.delta_ns },
      {
        title: "%",
        show: (row) =>
          row.delta_percent === null
            ? "-"
            : `${row.delta_percent > 0 ? "+" : ""}${row.delta_percent.toFixed(1)}%`,
        key: (row) => row.delta_percent ?? Number.POSITIVE_INFINITY,
      },
      {
        title: "Interval",
        show: (row) =>
          row.delta_low_ns === null
            ? "-"
            : `${signed(row.delta_low_ns)} to ${signed(row.delta_high_ns ?? 0)}`,
      },
      {
        title: "Before",
        show: (row) => markOf(row) + formatDuration(row.base_ns),
        key: (row) => row.base_ns,
      },
      {
        title: "After",
        show: (row) => markOf(row) + formatDuration(row.target_ns),
        key: (row) => row.target_ns,
      },
      callsColumn("Calls before", "base_calls"),
      callsColumn("Calls after", "target_calls"),
      {
        title: "Why",
        kind: "text",
        show: (row) =>
          row.cause?.endsWith("order")
            ? `${row.base_model ?? "?"} to ${row.target_model}`
            : (row.cause ?? ""),
      },
      { title: "Where", kind: "text", show: (row) => row.where },
    ],
    changes,
    (row) => `${row.name} ${row.brief}`,
  );
}

const SIDES = [
  { value: "target", title: "Target" },
  { value: "base", title: "Base" },
];

/** @type {(data: ComparisonData) => import("./flame.js").FlameGraph} */
function differentialFlame(data) {
  const side = chosen("side", SIDES).value;
  const root = buildFrames(
    addUpTotals(
      data.nodes.map(([parent, id, before, after]) => ({
        parent,
        id,
        name: data.names[id][0],
        label: data.names[id][1],
        total: side === "target" ? after : before,
      })),
    ),
  );
  const changed = new Set(
    data.changes
      .filter((row) => !["NoChange", "TooNoisy"].includes(row.label))
      .map((row) => row.name),
  );
  const deltas = data.nodes.map(([, name, before, after]) =>
    changed.has(data.names[name][0]) ? after - before : 0,
  );
  const largest = deltas.reduce((most, delta) => Math.max(most, Math.abs(delta)), 1);
  return {
    root,
    legend: `Widths are the ${side}'s times. Red is slower in the target's own code, blue faster, and grey no clear change. Click a frame to zoom.`,
    whole: `${formatDuration(root.total)} in the ${side}`,
    describe: (frame) => {
      const [, , before, after] = data.nodes[frame.index];
      return `self time ${formatDuration(before)} before and ${formatDuration(after)} after, ${formatChange(after - before)}`;
    },
    colour: (frame) => [
      deltas[frame.index] > 0 ? 4 : 212,
      deltas[frame.index] === 0 ? 6 : 45 + 55 * Math.sqrt(Math.abs(deltas[frame.index]) / largest),
    ],
  };
}

/** @type {(data: ComparisonData) => {summary: string, sections: Node[]}} */
export function comparisonPage(data) {
  const tone = { regression: "bad", no_regression: "good", too_noisy: "warn" }[data.verdict];
  const { base_ns: before, target_ns: after, delta_ns: delta } = data.total;
  const verdict = element("section", {}, [
    paragraph(data.summary, `verdict ${tone}`),
    paragraph(
      `All functions: ${formatDuration(before)} in the base and ${formatDuration(after)} in the target, which is ${formatChange(delta)}.`,
    ),
    ...data.warnings.map((warning) => paragraph(`Warning: ${warning}`, "warn")),
  ]);
  const table =
    data.changes.length > 0
      ? [
          paragraph(
            "Before and After are the time in the function's own code, and ~ marks one from samples. ✗ marks a change that fails the comparison; the others are too small, or may be noise.",
          ),
          ...changeTable(data.changes),
        ]
      : [paragraph("No change is above the cutoff.")];
  return {
    summary: `Base: ${data.base.title}. Target: ${data.target.title}. Runs: ${data.base.runs} and ${data.target.runs}. Method: ${data.method}.`,
    sections: [
      verdict,
      ...(data.nodes.length > 0
        ? [
            flameSection("Differential flame graph", ["side"], () => differentialFlame(data), [
              choice("side", "Widths", SIDES),
            ]),
          ]
        : []),
      element("section", {}, table),
    ],
  };
}
