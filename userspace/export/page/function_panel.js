// All that the trace says about the selected function.
import { changeSettings, setting, watchSettings } from "./address.js";
import { histogramShapes, picture } from "./chart.js";
import { button, element, formatCount, paragraph } from "./common.js";
import { nameElement } from "./names.js";
import {
  FIGURES,
  functionLink,
  MARKS_LEGEND,
  marked,
  numberOf,
  showFigure,
  withSelectableRows,
} from "./profile_data.js";
import { slowCallList, waitList } from "./slow_calls.js";
import { plainTable } from "./table.js";

/** @typedef {import("./profile_data.js").ProfileData} ProfileData */
/** @typedef {import("./profile_data.js").ProfiledFunction} ProfiledFunction */

const STATE_MEANINGS = {
  exact: "Probes counted and timed its calls.",
  sampled: "All its calls were counted, but only some were timed. --keep NAME times all.",
  throttled:
    "It was called too often for the budget, so only its first calls were timed, and the rest is from samples. --keep NAME times all.",
  unprobed:
    "It had no probes, so its times are from samples. Record with -f NAME to count and time its calls.",
  inlined: "It was inlined, so it has no calls of its own, and its times are from samples.",
};

/** @type {(data: ProfileData, id: number, side: "caller" | "callee") => Node[]} */
function neighbours(data, id, side) {
  /** @type {(other: number) => boolean} */
  const isInlined = (other) => data.functions[other].state === "inlined";
  // An inlined function's time is also in its host's, so it must not be listed beside that.
  const edges = data.edges
    .filter((edge) => edge[side === "caller" ? "callee" : "caller"] === id)
    .filter((edge) => isInlined(id) || !isInlined(edge[side]))
    .sort((a, b) => numberOf(b.inclusive) - numberOf(a.inclusive));
  if (edges.length === 0) return [];
  const all = edges.reduce((sum, edge) => sum + numberOf(edge.inclusive), 0);
  const table = plainTable(
    [
      { title: "Function", kind: "name", show: (edge) => functionLink(data.functions[edge[side]]) },
      {
        title: "Inclusive",
        meaning: "The time of the calls between the two",
        show: (edge) => marked(edge.inclusive),
        share: (edge) => numberOf(edge.inclusive) / all,
      },
      { title: "Calls", show: (edge) => marked(edge.calls, formatCount) },
    ],
    edges,
    6,
  );
  return [withSelectableRows(table)];
}

/**
 * The buckets go up in steps of 1, 2, 5, 10 and so on, from 100 ns.
 * @type {(row: ProfiledFunction) => Node[]}
 */
function durations({ histogram: [first, ...counts] }) {
  const timed = counts.reduce((sum, calls) => sum + calls, 0);
  if (timed === 0) return [];
  let below = first;
  const buckets = counts.map((calls) => {
    const from = below;
    below = Math.max(from * (String(from)[0] === "2" ? 2.5 : 2), 100);
    return [from, below, calls];
  });
  return [
    paragraph(
      `Of the ${timed === 1 ? "one call that was" : `${formatCount(timed)} calls that were`} timed from start to end.`,
    ),
    picture("Durations", histogramShapes(buckets)),
  ];
}

/** @type {(data: ProfileData, id: number) => Node[]} */
function hotLines(data, id) {
  const { label, state } = data.functions[id];
  const lines = data.lines.filter((line) =>
    state === "inlined" ? label.split(" (")[0] === line.inlined : line.function === id,
  );
  if (lines.length === 0) return [];
  return plainTable(
    [
      {
        title: "Source",
        kind: "name",
        show: (line) => line.source + (line.inlined ? ` (inlined ${line.inlined})` : ""),
      },
      {
        title: "CPU",
        show: (line) => marked(line.cpu),
        share: (line) => numberOf(line.cpu) / numberOf(lines[0].cpu),
      },
    ],
    lines,
    5,
  );
}

/** @type {(data: ProfileData, id: number) => Node[]} */
function describeFunction(data, id) {
  const row = data.functions[id];
  const figures = Object.entries(FIGURES).map(([figure, { title, meaning }]) =>
    element("div", { title: meaning }, [
      element("dt", {}, [title]),
      element("dd", {}, [
        showFigure(row, /** @type {import("./profile_data.js").Figure} */ (figure)),
      ]),
    ]),
  );
  const calls = data.slowest.filter((call) => call.function === id);
  const waits = data.waits.filter((wait) => wait.stack.includes(id));
  /** @type {[string, Node[], string][]} */
  const parts = [
    ["Callers", neighbours(data, id, "caller"), "None was seen."],
    ["Callees", neighbours(data, id, "callee"), "None was seen."],
    ["Durations", durations(row), "No call was timed from start to end."],
    [
      "Hot lines",
      hotLines(data, id),
      row.source
        ? "No sample fell in its own code."
        : "No sample in it has a source line. Lines need a build with -g, or a debug file.",
    ],
    [
      "Slowest calls",
      calls.length > 0 ? slowCallList(data, calls, 10) : [],
      "The page holds none of its calls.",
    ],
    [
      "Waits",
      waits.length > 0 ? waitList(data, waits, 3) : [],
      "None of the listed waits has it on its stack.",
    ],
  ];
  return [
    element("div", { class: "toolbar" }, [
      element("h2", {}, [nameElement(row.label)]),
      button("Close", () => changeSettings({ function: "" })),
    ]),
    paragraph(
      [row.name === row.label ? "" : row.name, row.module, row.source].filter(Boolean).join(" · "),
    ),
    element("dl", { class: "figures" }, figures),
    paragraph(`${STATE_MEANINGS[row.state]} ${MARKS_LEGEND}`),
    ...parts.map(([title, nodes, otherwise]) =>
      element("div", { role: "region", "aria-label": title }, [
        element("h3", {}, [title]),
        ...(nodes.length > 0 ? nodes : [paragraph(otherwise)]),
      ]),
    ),
  ];
}

/** @type {(data: ProfileData) => HTMLElement} */
export function functionPanel(data) {
  const panel = element("section", {
    class: "panel",
    "aria-label": "Selected function",
    tabindex: -1,
  });
  watchSettings(["function"], () => {
    const id = data.functions.findIndex((row) => row.key === setting("function"));
    // A link in the panel is about to go, and the keyboard must not lose its place.
    const hadFocus = panel.contains(document.activeElement);
    panel.hidden = id < 0;
    panel.replaceChildren(...(id < 0 ? [] : describeFunction(data, id)));
    panel.scrollTop = 0;
    if (hadFocus) panel.focus({ preventScroll: true });
  });
  // Also when a tab comes back, which was out of the page while the selection changed.
  watchSettings(["function", "tab"], () => {
    for (const link of document.querySelectorAll("button.function"))
      link.setAttribute(
        "aria-current",
        String(link.getAttribute("data-key") === setting("function")),
      );
  });
  return panel;
}
