// Small charts, as SVG.
import { element, formatCount, formatDuration, paragraph, shape } from "./common.js";

/** The chart's own units. */
export const PLOT = { width: 420, height: 170, left: 56, right: 400, top: 12, bottom: 148 };

/** @type {(title: string, note: string, shapes: Node[]) => HTMLElement} */
export function chartCard(title, note, shapes) {
  const picture = shape(
    "svg",
    { viewBox: `0 0 ${PLOT.width} ${PLOT.height}`, role: "group", "aria-label": title },
    shapes,
  );
  return element("div", {}, [element("h3", {}, [title]), paragraph(note), picture]);
}

/** @type {(y: number, text: string) => Node[]} */
export const gridLine = (y, text) => [
  shape("line", { class: "grid", x1: PLOT.left, x2: PLOT.right, y1: y, y2: y }),
  shape("text", { x: PLOT.left - 6, y: y + 4, "text-anchor": "end" }, [text]),
];

/** @type {(x: number, text: string) => Node} */
export const axisLabel = (x, text) =>
  shape("text", { x, y: PLOT.bottom + 16, "text-anchor": "middle" }, [text]);

/** @type {(tag: string, attributes: Record<string, string | number>, tip: string) => Node} */
export const mark = (tag, attributes, tip) =>
  shape(tag, { class: "mark", ...attributes }, [shape("title", {}, [tip])]);

/** @type {(share: number) => number} */
export const heightAt = (share) => PLOT.bottom - share * (PLOT.bottom - PLOT.top);

/**
 * Takes the start, end and calls of each bucket.
 * @type {(buckets: number[][], format?: (bound: number) => string) => Node[]}
 */
export function histogramShapes(buckets, format = formatDuration) {
  const most = Math.max(...buckets.map((bucket) => bucket[2]), 1);
  const width = (PLOT.right - PLOT.left) / Math.max(buckets.length, 5);
  const labelEvery = Math.ceil(buckets.length / 6);
  const shapes = [...gridLine(heightAt(0), "0"), ...gridLine(heightAt(1), formatCount(most))];
  for (const [index, [from, below, calls]] of buckets.entries()) {
    const x = PLOT.left + index * width;
    // A single slow call is what one looks for here, so it must show.
    const y = Math.min(heightAt(calls / most), PLOT.bottom - (calls > 0 ? 2 : 0));
    const tip = `${formatCount(calls)} from ${format(from)} to ${format(below)}`;
    shapes.push(mark("rect", { x: x + 1, y, width: width - 2, height: PLOT.bottom - y }, tip));
    if (index % labelEvery === 0) shapes.push(axisLabel(x, format(from).replace(/\.0+ /, " ")));
    if (index === buckets.length - 1 && buckets.length % labelEvery === 0) {
      shapes.push(axisLabel(x + width, format(below).replace(/\.0+ /, " ")));
    }
  }
  return shapes;
}
