// The page for a heap.
import {
  axisLabel,
  chartCard,
  curve,
  heightAt,
  histogramShapes,
  valueAxis,
  widthAt,
} from "./chart.js";
import {
  element,
  formatCount,
  formatDuration,
  formatShare,
  formatSize,
  paragraph,
  showInSteps,
} from "./common.js";
import { choice, chosen, tabs } from "./controls.js";
import { addUpTotals, buildFrames, flameSection } from "./flame.js";
import { sortableTable } from "./table.js";

/** @typedef {"allocations" | "bytes" | "peak_bytes" | "live_bytes" | "temporary"} HeapFigure */
/** @typedef {{from: number, below: number, count: number}[]} HeapBuckets */
/** @typedef {{stack: number[], where: string}} HeapPlace */
/** @typedef {Record<HeapFigure, number> & HeapPlace} HeapSite */
/** @typedef {{time_ns: number, heap_bytes: number | null, rss_bytes: number}} HeapPoint */

/**
 * Each stack has indexes into `names`, the outermost first.
 * @typedef {object} HeapData
 * @property {"heap"} kind
 * @property {string} summary
 * @property {string} mark
 * @property {string[]} names
 * @property {string[]} labels The same in brief.
 * @property {{sizes: HeapBuckets, lifetimes_ns: HeapBuckets}} totals
 * @property {HeapSite[]} sites
 * @property {string[][]} errors Each has what happened, and then its places.
 * @property {(HeapPlace & {size: number, objects: number, distinct: number, saving_bytes: number})[]} duplicates
 * @property {HeapPoint[]} timeline
 * @property {string[]} notes
 */

/** @type {{value: HeapFigure, title: string, format: (value: number) => string}[]} */
const HEAP_FIGURES = [
  { value: "peak_bytes", title: "At the peak", format: formatSize },
  { value: "live_bytes", title: "At the end", format: formatSize },
  { value: "bytes", title: "Allocated", format: formatSize },
  { value: "allocations", title: "Allocations", format: formatCount },
  { value: "temporary", title: "Temporary", format: formatCount },
];

/** @type {(points: HeapPoint[]) => HTMLElement} */
function sizeChart(points) {
  const most = Math.max(1, ...points.flatMap((point) => [point.heap_bytes ?? 0, point.rss_bytes]));
  const end = Math.max(1, ...points.map((point) => point.time_ns));
  /** @type {(series: "heap_bytes" | "rss_bytes") => Node} */
  const line = (series) =>
    curve(
      points
        .filter((point) => point[series] !== null)
        .map((point) => [widthAt(point.time_ns / end), heightAt((point[series] ?? 0) / most)]),
      `size ${series}`,
    );
  const axes = [
    ...valueAxis(most, formatSize),
    ...[0, 0.5, 1].map((share) => axisLabel(widthAt(share), formatDuration(share * end))),
  ];
  return chartCard("Size over time", "The solid line is the heap, and the dashed one is RSS.", [
    ...axes,
    line("rss_bytes"),
    line("heap_bytes"),
  ]);
}

/** @type {(data: HeapData) => import("./flame.js").FlameGraph} */
function heapFlame(data) {
  const { value: figure, format } = chosen("figure", HEAP_FIGURES);
  /** @type {import("./flame.js").FlameNode[]} */
  const nodes = [];
  /** @type {Map<string, number>} */
  const indexes = new Map();
  for (const site of data.sites.filter((one) => one[figure] > 0)) {
    let parent = -1;
    for (const id of site.stack) {
      const key = `${parent} ${id}`;
      const [name, label] = [data.names[id], data.labels[id]];
      if (!indexes.has(key))
        indexes.set(key, nodes.push({ parent, id, name, label, total: 0 }) - 1);
      parent = indexes.get(key) ?? -1;
    }
    nodes[parent].total += site[figure];
  }
  const root = buildFrames(addUpTotals(nodes));
  return {
    root,
    legend: `Each function hangs from its caller. Click one to zoom.${data.mark ? " ~ marks an estimate from sampled blocks." : ""}`,
    whole: `${data.mark}${format(root.total)} in all`,
    describe: (frame) =>
      `${data.mark}${format(frame.total)} (${formatShare(frame.total, root.total)})`,
    colour: (frame) => [110 + (frame.name.length % 12) * 6, 45],
  };
}

/**
 * @template {string} Key
 * @param {Key} key
 * @param {string} title
 * @param {(value: number) => string} format
 * @returns {import("./table.js").Column<Record<Key, number>>}
 */
const numberColumn = (key, title, format) => ({
  title,
  show: (row) => format(row[key]),
  key: (row) => row[key],
});

/** @type {(errors: string[][]) => Node[]} */
function errorList(errors) {
  if (errors.length === 0) return [];
  const list = element("div");
  const more = showInSteps(errors, 5, list, ([what, ...places]) =>
    element("details", { open: "" }, [
      element("summary", {}, [what]),
      element(
        "div",
        {},
        places.map((place) => paragraph(place, "stack")),
      ),
    ]),
  );
  const found = `Found ${formatCount(errors.length)} ${errors.length === 1 ? "error" : "errors"}`;
  return [element("section", {}, [paragraph(found, "verdict bad"), list, more])];
}

/** @type {(data: HeapData) => {value: string, title: string, build: () => Node[]}[]} */
function heapTables(data) {
  /** @type {(row: HeapPlace) => string} */
  const namesOf = (row) =>
    row.stack
      .map((id) => data.names[id])
      .reverse()
      .join("\n");
  /** @type {(row: HeapPlace) => string} */
  const searched = (row) => `${row.where}\n${namesOf(row)}`;
  /** @type {import("./table.js").Column<HeapPlace>} */
  const where = { title: "Stack", kind: "name", show: (row) => row.where, tip: namesOf };
  const figures = HEAP_FIGURES.map(({ value: figure, title, format }) =>
    numberColumn(figure, title, (value) => data.mark + format(value)),
  );
  /** @type {import("./table.js").Column<HeapData["duplicates"][0]>[]} */
  const ofDuplicates = [
    where,
    numberColumn("saving_bytes", "Sharing saves", formatSize),
    numberColumn("size", "Size", formatSize),
    numberColumn("objects", "Blocks", formatCount),
    numberColumn("distinct", "Distinct", formatCount),
  ];
  /** @type {import("./table.js").Column<HeapSite>[]} */
  const ofSites = [where, ...figures];
  /** @type {[string, string, number, () => Node[]][]} */
  const all = [
    [
      "stacks",
      "Stacks",
      data.sites.length,
      () => sortableTable("stacks", ofSites, data.sites, searched),
    ],
    [
      "duplicates",
      "Duplicates",
      data.duplicates.length,
      () => sortableTable("duplicates", ofDuplicates, data.duplicates, searched),
    ],
  ];
  return all
    .filter(([value, , count]) => count > 0 || value === "stacks")
    .map(([value, title, count, build]) => ({
      value,
      title: `${title} (${formatCount(count)})`,
      build,
    }));
}

/** @type {(data: HeapData) => {summary: string, sections: Node[]}} */
export function heapPage(data) {
  /** @type {(title: string, note: string, buckets: HeapBuckets, format: (value: number) => string) => Node[]} */
  const histogram = (title, note, buckets, format) => {
    if (buckets.length === 0) return [];
    const counts = new Map(buckets.map(({ below, count }) => [below, count]));
    const filled = [];
    for (let below = buckets[0].below; below <= buckets[buckets.length - 1].below; below *= 2)
      filled.push([Math.floor(below / 2), below, counts.get(below) ?? 0]);
    return [chartCard(title, note, histogramShapes(filled, format))];
  };
  const charts = element("section", { class: "cards" }, [
    sizeChart(data.timeline),
    ...histogram("Sizes", "How many blocks had each size.", data.totals.sizes, formatSize),
    ...histogram(
      "Lifetimes",
      "Of those that were freed.",
      data.totals.lifetimes_ns,
      formatDuration,
    ),
  ]);
  return {
    summary: data.summary,
    sections: [
      ...errorList(data.errors),
      ...data.notes.map((note) => paragraph(note)),
      charts,
      flameSection("Flame graph", ["figure"], () => heapFlame(data), [
        choice("figure", "Width", HEAP_FIGURES),
      ]),
      tabs(heapTables(data)),
    ],
  };
}
