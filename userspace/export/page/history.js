// The page for the history of a workload.
import { axisLabel, chartCard, gridLine, heightAt, mark, PLOT } from "./chart.js";
import { element, formatDuration, shape, showInSteps } from "./common.js";
import { sortableTable } from "./table.js";

/** @typedef {{self_ns: number, min_self_ns: number, max_self_ns: number}} Point */
/** @typedef {Point & {commit: string, dirty: boolean, date: string, subject: string, runs: number, functions: (Point & {name: string})[]}} Commit */
/** @typedef {{kind: "history", commits: Commit[]}} HistoryData The newest commit is the first. */

/** @type {(commit: Commit, digits: number) => string} */
const shortId = (commit, digits) => commit.commit.slice(0, digits) + (commit.dirty ? "-dirty" : "");

/** @type {(title: string, commits: Commit[], pointOf: (commit: Commit) => Point | undefined) => HTMLElement} */
function commitChart(title, commits, pointOf) {
  const most = Math.max(...commits.map((commit) => pointOf(commit)?.max_self_ns ?? 0), 1);
  const step = (PLOT.right - PLOT.left) / commits.length;
  const labelEvery = Math.ceil(commits.length / 6);
  const shapes = [0, 0.5, 1].flatMap((share) =>
    gridLine(heightAt(share), formatDuration(share * most)),
  );
  const marks = [];
  const clean = [];
  for (const [index, commit] of commits.entries()) {
    const x = PLOT.left + step * (index + 0.5);
    const point = pointOf(commit);
    if (index % labelEvery === 0) shapes.push(axisLabel(x, commit.commit.slice(0, 6)));
    if (!point) continue;
    const y = heightAt(point.self_ns / most);
    if (!commit.dirty) clean.push({ x, y, ns: point.self_ns });
    shapes.push(
      shape("line", {
        class: "curve",
        x1: x,
        x2: x,
        y1: heightAt(point.min_self_ns / most),
        y2: heightAt(point.max_self_ns / most),
      }),
    );
    const tip = `${formatDuration(point.self_ns)} at ${shortId(commit, 10)}: ${commit.subject}`;
    marks.push(
      mark("circle", { class: commit.dirty ? "mark hollow" : "mark", cx: x, cy: y, r: 3.5 }, tip),
    );
  }
  const line = shape("polyline", {
    class: "curve",
    points: clean.map(({ x, y }) => `${x},${y}`).join(" "),
  });
  const note =
    clean.length > 0
      ? `From ${formatDuration(clean[0].ns)} to ${formatDuration(clean[clean.length - 1].ns)}`
      : "Only from dirty trees";
  return chartCard(title, note, [...shapes, line, ...marks]);
}

/** @type {(data: HistoryData) => {summary: string, sections: Node[]}} */
export function historyPage(data) {
  const commits = [...data.commits].reverse();
  const names = new Set(data.commits.flatMap((commit) => commit.functions.map((row) => row.name)));
  const cards = element("div", { class: "cards" });
  const more = showInSteps([null, ...names], 24, cards, (name) =>
    commitChart(name ?? "All functions", commits, (commit) =>
      name === null ? commit : commit.functions.find((row) => row.name === name),
    ),
  );
  const table = sortableTable(
    [
      { title: "Commit", kind: "text", show: (row) => shortId(row, 10) },
      { title: "Date", kind: "text", show: (row) => row.date, key: (row) => row.date },
      { title: "Runs", show: (row) => String(row.runs) },
      {
        title: "All functions",
        show: (row) => formatDuration(row.self_ns),
        key: (row) => row.self_ns,
      },
      { title: "Subject", kind: "name", show: (row) => row.subject },
    ],
    data.commits,
  );
  return {
    summary:
      "Median self time, oldest commit first. Whiskers span the runs, and a hollow point is from a dirty tree.",
    sections: [element("section", {}, [cards, more]), element("section", {}, table)],
  };
}
