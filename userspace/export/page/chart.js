// Small charts, as SVG.
import { element, formatCount, formatDuration, paragraph, shape } from "./common.js";

/** The chart's own units. */
export const PLOT = { width: 420, height: 170, left: 56, right: 400, top: 12, bottom: 148 };

/** @type {(title: string, shapes: Node[]) => SVGElement} */
export const picture = (title, shapes) =>
  shape(
    "svg",
    { viewBox: `0 0 ${PLOT.width} ${PLOT.height}`, role: "group", "aria-label": title },
    shapes,
  );

/** @type {(title: string, note: string, shapes: Node[], isCulprit?: boolean) => HTMLElement} */
export const chartCard = (title, note, shapes, isCulprit = false) =>
  element("div", { class: isCulprit ? "card culprit" : "card" }, [
    element("h3", {}, [title]),
    paragraph(note),
    picture(title, shapes),
  ]);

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

/** @type {(share: number) => number} */
export const widthAt = (share) => PLOT.left + share * (PLOT.right - PLOT.left);

/**
 * Linear, from zero to `most`.
 * @type {(most: number, format: (value: number) => string) => Node[]}
 */
export const valueAxis = (most, format) =>
  [0, 0.5, 1].flatMap((share) =>
    gridLine(heightAt(share), share === 0 ? "0" : format(share * most)),
  );

/** @type {(points: number[][], kind?: string) => Node} */
export const curve = (points, kind = "curve") =>
  shape("polyline", { class: kind, points: points.join(" ") });

/**
 * Names a point, on whichever side of it has room.
 * @type {(x: number, y: number, text: string) => Node}
 */
export function pointLabel(x, y, text) {
  const isLeft = x > widthAt(0.3);
  return shape(
    "text",
    {
      class: "point-label",
      x: x + (isLeft ? -9 : 9),
      y: Math.max(y - 4, 10),
      "text-anchor": isLeft ? "end" : "start",
    },
    [text],
  );
}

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
