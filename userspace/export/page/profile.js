// The page for one trace.
import { chartCard, histogramShapes } from "./chart.js";
import {
  button,
  element,
  formatCount,
  formatDuration,
  formatShare,
  paragraph,
  searchBox,
  showInSteps,
  tabs,
} from "./common.js";
import { buildFrames, flameSection } from "./flame.js";
import { sortableTable, tableAround, tableRow } from "./table.js";

/** @typedef {import("./flame.js").Frame} Frame */
/** @typedef {[number | null, string]} Marked A figure, and the sign of its quality. */

/**
 * @typedef {object} ProfiledFunction
 * @property {string} name
 * @property {string} label
 * @property {string} module
 * @property {string} source
 * @property {string} state
 * @property {Marked} cpu
 * @property {Marked} blocked
 * @property {Marked} self
 * @property {Marked} total
 * @property {Marked} inclusive
 * @property {Marked} calls
 * @property {Marked} p50
 * @property {Marked} p99
 * @property {Marked} max
 * @property {number[][]} buckets
 */

/** @typedef {{name: string, level: number, calls: number, inclusive_ns: number, quality: string, waiting_ns: number}} CallsBeneath */

/**
 * @typedef {object} SlowCall
 * @property {string} name
 * @property {string} [values]
 * @property {string} quality
 * @property {string} time
 * @property {string} thread
 * @property {number} duration_ns
 * @property {number | null} waiting_ns
 * @property {number | null} runnable_ns
 * @property {number} pid
 * @property {number} tid
 * @property {string[]} callers
 * @property {CallsBeneath[]} beneath
 */

/**
 * @typedef {object} ProfileData
 * @property {"profile"} kind
 * @property {string} summary
 * @property {string} started
 * @property {string} host
 * @property {number} lost
 * @property {string[]} notes
 * @property {ProfiledFunction[]} functions
 * @property {number[][]} nodes Each has its parent, function, self time and calls.
 * @property {SlowCall[]} slowest
 * @property {{name: string, module: string, reason: string}[]} skipped
 */

/** @type {Record<string, string>} */
const signs = { exact: "", estimate: "~", lower_bound: ">", upper_bound: "<" };

/** @type {(figure: Marked, format: (value: number) => string) => string} */
const marked = ([value, sign], format) => (value === null ? "-" : sign + format(value));

/** @type {(row: ProfiledFunction) => boolean} */
const isSampled = (row) => row.state === "unprobed" || row.state === "throttled";

/** @type {(functions: ProfiledFunction[]) => Node[]} */
function functionTable(functions) {
  const allCpu = functions.reduce((sum, row) => sum + (row.cpu[0] ?? 0), 0);
  /** @typedef {"cpu" | "blocked" | "total" | "inclusive" | "p50" | "p99" | "max"} TimeMember */
  /** @type {(title: string, member: TimeMember) => import("./table.js").Column<ProfiledFunction>} */
  const timeColumn = (title, member) => ({
    title,
    show: (row) => marked(row[member], formatDuration),
    key: (row) => row[member][0] ?? -1,
  });
  const table = sortableTable(
    [
      timeColumn("CPU", "cpu"),
      {
        title: "Share",
        show: (row) => formatShare(row.cpu[0] ?? 0, allCpu),
        share: (row) => (row.cpu[0] ?? 0) / allCpu,
      },
      timeColumn("Blocked", "blocked"),
      timeColumn("Total", "total"),
      timeColumn("Inclusive", "inclusive"),
      {
        title: "Calls",
        show: (row) => marked(row.calls, formatCount),
        key: (row) => row.calls[0] ?? -1,
      },
      timeColumn("p50", "p50"),
      timeColumn("p99", "p99"),
      timeColumn("Max", "max"),
      {
        title: "Function",
        kind: "name",
        show: (row) => row.label,
        key: (row) => row.label,
        tip: (row) => row.name,
      },
      { title: "State", kind: "text", show: (row) => row.state, key: (row) => row.state },
      {
        title: "Where",
        kind: "text",
        show: (row) => row.source || row.module,
        key: (row) => row.module + row.source,
        tip: (row) => row.module,
      },
    ],
    functions,
    (row) => `${row.name} ${row.module} ${row.source}`,
  );
  return [
    ...table,
    paragraph(
      "CPU and Blocked are a function's own. Total adds those of all beneath it, and is its width in the flame graph. " +
        "Inclusive is wall-clock time. ~ is an estimate, > at least, < at most, and ? too short to time.",
    ),
  ];
}

/** @typedef {Record<"total" | "self" | "calls", (frame: Frame) => string>} FrameTexts */

/** @type {(root: Frame, texts: FrameTexts) => Node[]} */
function callTree(root, texts) {
  const body = element("tbody");
  /** @type {import("./table.js").Column<Frame>[]} */
  const columns = [
    { title: "Total", show: texts.total },
    {
      title: "Share",
      show: (frame) => formatShare(frame.total, root.total),
      share: (frame) => frame.total / root.total,
    },
    { title: "Self", show: texts.self },
    { title: "Calls", show: texts.calls },
    { title: "Function", kind: "name", show: () => "", tip: (frame) => frame.name },
  ];
  /**
   * Returns what removes the rows again. The heavy paths begin open.
   * @type {(frames: Frame[], level: number, above: Element | null) => () => void}
   */
  const addRows = (frames, level, above) => {
    /** @type {(() => void)[]} */
    const removers = [];
    // From the last, since each goes right under `above`.
    for (const frame of [...frames].reverse()) {
      const row = tableRow(columns, frame);
      if (above) above.after(row);
      else body.prepend(row);
      /** @type {(() => void) | null} */
      let close = null;
      const toggle = () => {
        close?.();
        close = close ? null : addRows(frame.children, level + 1, row);
        opener.textContent = `${close ? "▾" : "▸"} ${frame.label}`;
        opener.setAttribute("aria-expanded", String(close !== null));
      };
      const opener = button(`▸ ${frame.label}`, toggle);
      opener.setAttribute("aria-expanded", "false");
      row.cells[4].append(frame.children.length > 0 ? opener : `\u00a0 ${frame.label}`);
      row.cells[4].style.paddingLeft = `${10 + 14 * Math.min(level, 30)}px`;
      if (frame.total > root.total / 10 && frame.children.length <= 100 && level < 50) toggle();
      removers.push(() => {
        close?.();
        row.remove();
      });
    }
    return () => {
      for (const remove of removers) remove();
    };
  };
  addRows(root.children, 0, null);
  return [tableAround(columns, body)];
}

/** @type {(functions: ProfiledFunction[]) => Node[]} */
function histograms(functions) {
  const cards = element("div", { class: "cards" });
  const footer = element("div");
  /** @type {(filter: string) => void} */
  const show = (filter) => {
    const wanted = functions.filter(
      (row) => row.buckets.length > 0 && !isSampled(row) && row.name.toLowerCase().includes(filter),
    );
    const more = showInSteps(wanted, 12, cards, (row) =>
      chartCard(
        row.label,
        `p50 ${marked(row.p50, formatDuration)}, p99 ${marked(row.p99, formatDuration)}, max ${marked(row.max, formatDuration)}`,
        histogramShapes(row.buckets),
      ),
    );
    footer.replaceChildren(
      wanted.length > 0 ? more : paragraph("No such function was timed to the end of the run."),
    );
  };
  show("");
  return [
    element("div", { class: "toolbar" }, [searchBox("Filter the histograms", show)]),
    cards,
    footer,
  ];
}

/** @type {(call: SlowCall, index: number) => Node} */
function slowCall(call, index) {
  const runnable = call.runnable_ns
    ? `, ${formatDuration(call.runnable_ns)} of that for a CPU`
    : "";
  const waiting =
    call.waiting_ns === null
      ? ""
      : ` It waited ${formatDuration(call.waiting_ns)} off the CPU${runnable}.`;
  const facts = element("div", {}, [
    paragraph(
      `At ${call.time}, on thread ${call.tid} (${call.thread}) of process ${call.pid}.${waiting}`,
    ),
  ]);
  if (call.callers.length > 0) facts.append(paragraph(`Called from ${call.callers.join(" ← ")}`));
  if (call.beneath.length > 0) {
    const table = sortableTable(
      [
        {
          title: "Beneath it",
          show: (row) => signs[row.quality] + formatDuration(row.inclusive_ns),
          share: (row) => row.inclusive_ns / call.duration_ns,
        },
        { title: "Waiting", show: (row) => formatDuration(row.waiting_ns) },
        { title: "Calls", show: (row) => formatCount(row.calls) },
        {
          title: "Function",
          kind: "name",
          show: (row) => "\u00a0\u00a0".repeat(row.level - 1) + row.name,
        },
      ],
      call.beneath,
    );
    facts.append(...table);
  }
  const title = `${signs[call.quality]}${formatDuration(call.duration_ns)} in ${call.name}${call.values ? ` ${call.values}` : ""}`;
  return element("details", index === 0 ? { open: "" } : {}, [
    element("summary", {}, [title]),
    facts,
  ]);
}

/** @type {(data: ProfileData, throttled: ProfiledFunction[]) => Node[]} */
function omissions(data, throttled) {
  const rows = [
    ...throttled.map((row) => ({ ...row, reason: "throttled: its time is from clock samples" })),
    ...data.skipped,
  ];
  const counts = `Lost records: ${formatCount(data.lost)}. Throttled: ${formatCount(throttled.length)}. Skipped: ${formatCount(data.skipped.length)}.`;
  const table = sortableTable(
    [
      {
        title: "Function",
        kind: "name",
        show: (row) => row.name,
        key: (row) => row.name,
        tip: (row) => row.name,
      },
      { title: "Module", kind: "text", show: (row) => row.module, key: (row) => row.module },
      { title: "Why", kind: "text", show: (row) => row.reason, key: (row) => row.reason },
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
  const root = buildFrames(
    data.nodes.map(([parent, index, self]) => ({
      parent,
      self,
      name: data.functions[index].name,
      label: data.functions[index].label,
    })),
  );
  /** @type {(frame: Frame) => ProfiledFunction} */
  const functionOf = (frame) => data.functions[data.nodes[frame.index][1]];
  /** @type {FrameTexts} */
  const texts = {
    total: (frame) => functionOf(frame).total[1] + formatDuration(frame.total),
    self: (frame) => functionOf(frame).self[1] + formatDuration(frame.self),
    calls: (frame) =>
      data.nodes[frame.index][3] === 0
        ? "-"
        : functionOf(frame).calls[1] + formatCount(data.nodes[frame.index][3]),
  };
  const flame = flameSection(
    "Flame graph",
    root,
    {
      colour: (frame) => [
        (isSampled(functionOf(frame)) ? 195 : 14) + ((data.nodes[frame.index][1] * 13) % 30),
        88,
      ],
      describe: (frame) =>
        `${texts.total(frame)} (${formatShare(frame.total, root.total)}), self ${texts.self(frame)}, calls ${texts.calls(frame)}`,
    },
    "Callees hang beneath their callers. Orange is timed by probes, and blue by clock samples.",
  );
  const functions = [...data.functions].sort((a, b) => (b.cpu[0] ?? 0) - (a.cpu[0] ?? 0));
  const throttled = functions.filter((row) => row.state === "throttled");
  const panels = tabs([
    ["Functions", () => functionTable(functions)],
    ["Call tree", () => callTree(root, texts)],
    ["Histograms", () => histograms(functions)],
    [
      "Slowest calls",
      () =>
        data.slowest.length > 0
          ? data.slowest.map(slowCall)
          : [paragraph("This trace holds no single calls.")],
    ],
    [`Gaps and notes (${data.notes.length})`, () => omissions(data, throttled)],
  ]);
  return {
    summary: `${data.summary}. On ${data.host}, ${data.started}.`,
    sections: [flame, panels],
  };
}
