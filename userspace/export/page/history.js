// The page for the history of a workload.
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
import { element, formatDuration, paragraph, shape, showInSteps } from "./common.js";
import { sortableTable } from "./table.js";

/** @typedef {{self_ns: number, min_self_ns: number, max_self_ns: number}} Point */

/**
 * What 'history check' says of a commit.
 * @typedef {object} Check
 * @property {"regression" | "no_regression" | "too_noisy"} verdict
 * @property {string} summary
 * @property {string} base
 * @property {string[]} slower The names of the functions that fail it.
 */

/** @typedef {Point & {commit: string, dirty: boolean, date: string, subject: string, runs: number, check: Check | null, functions: (Point & {name: string})[]}} Commit */
/** @typedef {{kind: "history", commits: Commit[], functions: {name: string, label: string}[]}} HistoryData The newest commit is the first. */

/** @type {(commit: Commit) => string} */
const shortId = (commit) => commit.commit.slice(0, 10) + (commit.dirty ? "-dirty" : "");

/** @type {(commit: Commit) => boolean} */
const regressed = (commit) => commit.check?.verdict === "regression";

/** @type {(title: string, commits: Commit[], pointOf: (commit: Commit) => Point | undefined, isGuilty: (commit: Commit) => boolean) => HTMLElement} */
function commitChart(title, commits, pointOf, isGuilty) {
  const most = Math.max(...commits.map((commit) => pointOf(commit)?.max_self_ns ?? 0), 1);
  const labelEvery = Math.ceil(commits.length / 6);
  const shapes = valueAxis(most, formatDuration);
  const marks = [];
  const clean = [];
  for (const [index, commit] of commits.entries()) {
    const x = widthAt((index + 0.5) / commits.length);
    const point = pointOf(commit);
    if (index % labelEvery === 0) shapes.push(axisLabel(x, commit.commit.slice(0, 7)));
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
    const tip = `${formatDuration(point.self_ns)} at ${shortId(commit)}: ${commit.subject}`;
    const kind = commit.dirty ? "hollow" : isGuilty(commit) ? "guilty" : "";
    marks.push(
      mark("circle", { class: `mark ${kind}`, cx: x, cy: y, r: isGuilty(commit) ? 5.5 : 3.5 }, tip),
    );
    if (isGuilty(commit)) marks.push(pointLabel(x, y, commit.commit.slice(0, 7)));
  }
  const note =
    clean.length > 0
      ? `From ${formatDuration(clean[0].ns)} to ${formatDuration(clean[clean.length - 1].ns)}`
      : "Only from dirty trees";
  return chartCard(title, note, [...shapes, curve(clean.map(({ x, y }) => [x, y])), ...marks]);
}

/** @type {(commits: Commit[]) => Node[]} */
function commitVerdicts(commits) {
  const guilty = commits.filter(regressed);
  if (guilty.length > 0) {
    return guilty.flatMap((commit) => [
      paragraph(`${shortId(commit)} ${commit.subject}`, "verdict bad"),
      paragraph(`${commit.check?.summary} Its base is ${commit.check?.base}.`, ""),
    ]);
  }
  const checks = commits.flatMap((commit) => commit.check ?? []);
  if (checks.length === 0)
    return [paragraph("No commit has a base to be compared with.", "verdict")];
  return checks.some(({ verdict }) => verdict === "too_noisy")
    ? [
        paragraph(
          "No regression is certain, but some commits are too noisy to decide.",
          "verdict warn",
        ),
      ]
    : [paragraph("No regression.", "verdict good")];
}

/** @type {(commit: Commit) => Node | string} */
function verdictCell({ check }) {
  if (check?.verdict === "regression") return element("strong", { class: "bad" }, ["✗ Regression"]);
  return check ? { no_regression: "No regression", too_noisy: "Too noisy" }[check.verdict] : "-";
}

/** @type {(data: HistoryData) => {summary: string, sections: Node[]}} */
export function historyPage(data) {
  const commits = [...data.commits].reverse();
  const slower = new Set(commits.flatMap((commit) => commit.check?.slower ?? []));
  const functions = [...data.functions].sort(
    (a, b) => Number(slower.has(b.name)) - Number(slower.has(a.name)),
  );
  const cards = element("div", { class: "cards" });
  const more = showInSteps([null, ...functions], 24, cards, (shown) =>
    shown === null
      ? commitChart("All functions", commits, (commit) => commit, regressed)
      : commitChart(
          shown.label,
          commits,
          (commit) => commit.functions.find((row) => row.name === shown.name),
          (commit) => commit.check?.slower.includes(shown.name) ?? false,
        ),
  );
  const table = sortableTable(
    "commits",
    [
      { title: "Subject", kind: "name", show: (row) => row.subject },
      { title: "Commit", kind: "text", show: shortId },
      { title: "Verdict", kind: "text", show: verdictCell, tip: (row) => row.check?.summary ?? "" },
      {
        title: "All functions",
        show: (row) => formatDuration(row.self_ns),
        key: (row) => row.self_ns,
      },
      { title: "Runs", show: (row) => String(row.runs) },
      { title: "Date", kind: "text", show: (row) => row.date, key: (row) => row.date },
    ],
    data.commits,
    (row) => `${row.commit} ${row.subject}`,
  );
  const legend = paragraph(
    "Median self time, oldest commit first. Whiskers span the runs. A red point is a regression, and a hollow one is from a tree with uncommitted changes.",
  );
  return {
    summary:
      "Each commit is compared with its nearest ancestor that has runs, as 'tracer history check' does.",
    sections: [
      element("section", {}, commitVerdicts(data.commits)),
      element("section", {}, [legend, cards, more]),
      element("section", {}, table),
    ],
  };
}
