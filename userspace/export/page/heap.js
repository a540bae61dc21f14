// The page for a heap.
import { axisLabel, chartCard, gridLine, heightAt, histogramShapes, PLOT } from "./chart.js";
import {
  element,
  formatCount,
  formatDuration,
  formatShare,
  formatSize,
  paragraph,
  shape,
  tabs,
} from "./common.js";
import { buildFrames, flameSection } from "./flame.js";
import { sortableTable } from "./table.js";

/** @typedef {"allocations" | "bytes" | "peak_bytes" | "live_bytes" | "temporary"} HeapFigure */
/** @typedef {{from: number, below: number, count: number}[]} HeapBuckets */
/** @typedef {Record<HeapFigure, number> & {stack: number[]}} HeapSite */
/** @typedef {{time_ns: number, heap_bytes: number | null, rss_bytes: number}} HeapPoint */

/**
 * Each stack has indexes into `names`, the outermost first.
 * @typedef {object} HeapData
 * @property {"heap"} kind
 * @property {string} summary
 * @property {string} mark
 * @property {[string, string][]} names In full, and in brief.
 * @property {{sizes: HeapBuckets, lifetimes_ns: HeapBuckets}} totals
 * @property {HeapSite[]} sites
 * @property {{kind: string, count: number, bytes: number, stack: number[], allocated_at: number[] | null, freed_at: number[] | null}[]} errors
 * @property {{stack: number[], size: number, objects: number, distinct: number, saving_bytes: number}[]} duplicates
 * @property {HeapPoint[]} timeline
 * @property {string[]} notes
 */

/** @type {[HeapFigure, string, (value: number) => string][]} */
const HEAP_FIGURES = [
  ["peak_bytes", "At the peak", formatSize],
  ["live_bytes", "At the end", formatSize],
  ["bytes", "Allocated", formatSize],
  ["allocations", "Allocations", formatCount],
  ["temporary", "Temporary", formatCount],
];

/** @type {(points: HeapPoint[]) => HTMLElement} */
function sizeChart(points) {
  const most = Math.max(1, ...points.flatMap((point) => [point.heap_bytes ?? 0, point.rss_bytes]));
  const end = Math.max(1, ...points.map((point) => point.time_ns));
  /** @type {(share: number) => number} */
  const xAt = (share) => PLOT.left + share * (PLOT.right - PLOT.left);
  /** @type {(series: "heap_bytes" | "rss_bytes") => Node} */
  const line = (series) =>
    shape("polyline", {
      class: `size ${series}`,
      points: points
        .filter((point) => point[series] !== null)
        .map((point) => `${xAt(point.time_ns / end)},${heightAt((point[series] ?? 0) / most)}`)
        .join(" "),
    });
  const axes = [0, 0.5, 1].flatMap((share) => [
    ...gridLine(heightAt(share), formatSize(share * most)),
    axisLabel(xAt(share), formatDuration(share * end)),
  ]);
  return chartCard("Size over time", "The solid line is the heap, and the dashed one is RSS.", [
    ...axes,
    line("rss_bytes"),
    line("heap_bytes"),
  ]);
}

/** @type {(data: HeapData, figure: HeapFigure, title: string, format: (value: number) => string) => Node[]} */
function heapFlame(data, figure, title, format) {
  /** @type {{parent: number, name: string, label: string, self: number}[]} */
  const nodes = [];
  /** @type {Map<string, number>} */
  const indexes = new Map();
  for (const site of data.sites.filter((one) => one[figure] > 0)) {
    let parent = -1;
    for (const id of site.stack) {
      const key = `${parent} ${id}`;
      const [name, label] = data.names[id];
      if (!indexes.has(key)) indexes.set(key, nodes.push({ parent, name, label, self: 0 }) - 1);
      parent = indexes.get(key) ?? -1;
    }
    nodes[parent].self += site[figure];
  }
  const root = buildFrames(nodes);
  /** @type {import("./flame.js").FlameStyle} */
  const style = {
    colour: (frame) => [110 + (frame.name.length % 12) * 6, 45],
    describe: (frame) =>
      `${data.mark}${format(frame.total)}, ${formatShare(frame.total, root.total)}`,
    describeAll: (total) => `${data.mark}${format(total)} in all`,
  };
  return [flameSection(title, root, style, "Each function hangs from its caller.")];
}

/**
 * @template Row
 * @param {HeapData} data
 * @param {string} title
 * @param {(row: Row) => number[] | null} stackOf
 * @returns {import("./table.js").Column<Row>}
 */
function stackColumn(data, title, stackOf) {
  /** @type {(row: Row, form: number) => string[]} */
  const names = (row, form) => (stackOf(row) ?? []).map((id) => data.names[id][form]).reverse();
  return {
    title,
    kind: "name",
    show: (row) => names(row, 1).join(" < "),
    tip: (row) => names(row, 0).join("\n"),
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

/** @type {(data: HeapData) => [string, () => Node[]][]} */
function heapTables(data) {
  /** @type {(row: {stack: number[]}) => string} */
  const searched = (row) => row.stack.map((id) => data.names[id][0]).join("\n");
  /** @type {import("./table.js").Column<{stack: number[]}>} */
  const where = stackColumn(data, "Stack", (row) => row.stack);
  const figures = HEAP_FIGURES.map(([figure, title, format]) =>
    numberColumn(figure, title, (value) => data.mark + format(value)),
  );
  /** @type {import("./table.js").Column<HeapData["errors"][0]>[]} */
  const ofErrors = [
    { title: "Error", kind: "text", show: (row) => row.kind },
    numberColumn("count", "Count", formatCount),
    numberColumn("bytes", "Bytes", formatSize),
    where,
    stackColumn(data, "Allocated at", (row) => row.allocated_at),
    stackColumn(data, "Freed at", (row) => row.freed_at),
  ];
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
  /** @type {[string, number, () => Node[]][]} */
  const all = [
    ["Errors", data.errors.length, () => sortableTable(ofErrors, data.errors, searched)],
    ["Stacks", data.sites.length, () => sortableTable(ofSites, data.sites, searched)],
    [
      "Duplicates",
      data.duplicates.length,
      () => sortableTable(ofDuplicates, data.duplicates, searched),
    ],
  ];
  return all
    .filter(([title, count]) => count > 0 || title === "Stacks")
    .map(([title, count, build]) => [`${title} (${formatCount(count)})`, build]);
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
      ...data.notes.map((note) => paragraph(note)),
      charts,
      tabs(
        HEAP_FIGURES.map(([figure, title, format]) => [
          title,
          () => heapFlame(data, figure, title, format),
        ]),
      ),
      tabs(heapTables(data)),
    ],
  };
}
