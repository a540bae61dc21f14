// The page for one trace: a flame graph and tables, beside the function that is selected in them.
import { callTree } from "./call_tree.js";
import { element, formatCount, formatShare, paragraph } from "./common.js";
import { tabs } from "./controls.js";
import { functionPanel } from "./function_panel.js";
import { nameElement } from "./names.js";
import {
  completeFunctions,
  FIGURES,
  functionLink,
  MARKS_LEGEND,
  numberOf,
  showFigure,
  withSelectableRows,
} from "./profile_data.js";
import { profileFlameSection } from "./profile_flame.js";
import { slowCallList, waitList } from "./slow_calls.js";
import { sortableTable } from "./table.js";

/** @typedef {import("./profile_data.js").ProfileData} ProfileData */
/** @typedef {import("./profile_data.js").Figure} Figure */
/** @typedef {import("./table.js").Column<import("./profile_data.js").ProfiledFunction>} FunctionColumn */

/** @type {(data: ProfileData) => Node[]} */
function functionTable(data) {
  const [cpu, ...others] = /** @type {Figure[]} */ (Object.keys(FIGURES)).map(
    /** @returns {FunctionColumn} */ (figure) => ({
      ...FIGURES[figure],
      show: (row) => showFigure(row, figure),
      key: (row) => (row[figure] === null ? -1 : numberOf(row[figure])),
    }),
  );
  const table = sortableTable(
    "functions",
    [
      { title: "Function", kind: "name", show: functionLink, key: (row) => row.label },
      cpu,
      {
        title: "%",
        meaning: "its share of all CPU time",
        show: (row) => (row.cpu === null ? "-" : formatShare(numberOf(row.cpu), data.cpu_ns)),
        share: (row) => numberOf(row.cpu) / data.cpu_ns,
      },
      ...others,
      {
        title: "Where",
        kind: "text",
        show: (row) => row.source || row.module,
        key: (row) => row.module + row.source,
        tip: (row) => row.module,
      },
    ],
    data.functions.slice(0, data.listed_functions),
    (row) => `${row.name} ${row.label} ${row.module} ${row.source}`,
  );
  const meanings = [FIGURES.cpu, FIGURES.inclusive, FIGURES.exclusive, FIGURES.blocked].map(
    ({ title, meaning }) => `${title} is ${meaning}.`,
  );
  return [
    paragraph(`${meanings.join(" ")} ${MARKS_LEGEND} Click a row to select its function.`),
    withSelectableRows(table),
  ];
}

/** @type {(data: ProfileData) => Node[]} */
function slowestCalls(data) {
  const calls = data.slowest.filter((call) => call.is_ranked);
  if (calls.length === 0) return [paragraph("This trace holds no single calls.")];
  return [
    paragraph(`The slowest few calls of each function. ${MARKS_LEGEND}`),
    ...slowCallList(data, calls, 25),
  ];
}

/** @type {(data: ProfileData) => Node[]} */
function allWaits(data) {
  if (data.waits.length === 0) return [paragraph("This trace holds no waits.")];
  const cut =
    data.waits_left_out > 0
      ? ` The ${formatCount(data.waits_left_out)} smallest groups are left out.`
      : "";
  return [
    paragraph(
      `Time off the CPU in all threads, by what was waited for and where. ${MARKS_LEGEND}${cut}`,
    ),
    ...waitList(data, data.waits, 25),
  ];
}

/** @type {(data: ProfileData) => Node[]} */
function omissions(data) {
  const throttled = data.functions.filter((row) => row.state === "throttled");
  const rows = [
    ...throttled.map(({ name, module }) => ({
      name,
      module,
      reason: "throttled: its time is from clock samples",
    })),
    ...data.skipped,
  ];
  const counts = `Lost records: ${formatCount(data.lost)}. Throttled: ${formatCount(throttled.length)}. Skipped: ${formatCount(data.skipped.length)}.`;
  const table = sortableTable(
    "gaps",
    [
      {
        title: "Function",
        kind: "name",
        show: (row) => nameElement(row.name),
        key: (row) => row.name,
      },
      { title: "Module", kind: "text", show: (row) => row.module, key: (row) => row.module },
      { title: "Why", kind: "name", show: (row) => row.reason, key: (row) => row.reason },
    ],
    rows,
    (row) => `${row.name} ${row.reason}`,
  );
  return [
    paragraph(counts, ""),
    ...data.notes.map((note) => paragraph(note, "warn")),
    ...(rows.length > 0 ? table : []),
  ];
}

/** @type {(data: ProfileData) => {summary: string, sections: Node[]}} */
export function profilePage(data) {
  completeFunctions(data.functions);
  const views = element("div", {}, [
    profileFlameSection(data),
    tabs([
      { value: "functions", title: "Functions", build: () => functionTable(data) },
      { value: "tree", title: "Call tree", build: () => callTree(data) },
      { value: "slowest", title: "Slowest calls", build: () => slowestCalls(data) },
      { value: "waits", title: "Waits", build: () => allWaits(data) },
      {
        value: "notes",
        title: `Gaps and notes (${data.notes.length})`,
        build: () => omissions(data),
      },
    ]),
  ]);
  return {
    summary: `${data.summary}. On ${data.host}, ${data.started}.`,
    sections: [
      ...data.alerts.map((text) => element("p", { class: "alert", role: "alert" }, [text])),
      element("div", { class: "beside" }, [views, functionPanel(data)]),
    ],
  };
}
