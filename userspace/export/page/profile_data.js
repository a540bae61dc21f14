// The data of one trace, as profile_page.cc writes it, and what all its views share.
import { changeSettings, setting } from "./address.js";
import { button, element, formatCount, formatDuration } from "./common.js";
import { nameElement } from "./names.js";

/** @typedef {number | string | null} Marked A figure that is not exact is a text, as "~120". */
/** @typedef {number[]} Stack Functions, the innermost first. -1 stands for more of them. */
/** @typedef {"cpu" | "cpu_inclusive" | "blocked" | "inclusive" | "exclusive" | "calls" | "p50" | "p99" | "max"} Figure */

/**
 * Everything else refers to a function by its index in `functions`.
 * @typedef {object} FunctionFacts
 * @property {string} name
 * @property {string} label The shortest form that tells it from the others.
 * @property {string} key Stands for it in the address.
 * @property {string} module
 * @property {string} source
 * @property {"exact" | "sampled" | "throttled" | "unprobed" | "inlined"} state
 * @property {number[]} histogram The start of the first bucket, and then the calls in each.
 */
/** @typedef {FunctionFacts & Record<Figure, Marked>} ProfiledFunction */

/** @typedef {"cpu" | "wall" | "waiting"} Weight */
/** @typedef {{parent: number, function: number, remark?: string} & Partial<Record<Weight | "exclusive" | "calls", Marked>>} GraphNode */
/** @typedef {{nodes: GraphNode[], left_out: number}} Graph */
/** @typedef {{caller: number, callee: number, inclusive: Marked, calls: Marked}} CallEdge */
/** @typedef {{what: string, time: Marked, count: Marked, stack: Stack, waker: string, waker_stack: Stack}} WaitGroup */
/** @typedef {{function: number, level: number, calls: number, inclusive: Marked, waiting_ns: number}} RowBeneath */

/**
 * @typedef {object} SlowCall
 * @property {number} function
 * @property {Marked} duration
 * @property {number} start_ns
 * @property {number} thread
 * @property {string} values
 * @property {number | null} waiting_ns
 * @property {number} runnable_ns
 * @property {Stack} callers
 * @property {[string, Stack][]} findings Its waits, samples and events.
 * @property {RowBeneath[] | null} beneath Only for the slowest of all.
 * @property {boolean} is_ranked Otherwise its function ran only once.
 */

/**
 * @typedef {object} ProfileData
 * @property {"profile"} kind
 * @property {string} summary
 * @property {string} started
 * @property {number} started_unix_ms
 * @property {string} host
 * @property {number} lost
 * @property {string[]} alerts Those notes that cast doubt on every figure.
 * @property {string[]} notes
 * @property {number} cpu_ns These four are the wholes that shares are of.
 * @property {number} wall_ns
 * @property {number} self_ns CPU and blocked time.
 * @property {number} waiting_ns
 * @property {ProfiledFunction[]} functions
 * @property {number} listed_functions That many are in the text report, in this order.
 * @property {Graph} tree
 * @property {Graph} inverted_tree
 * @property {Graph} waiting
 * @property {Graph} inverted_waiting
 * @property {boolean} has_wait_stacks
 * @property {WaitGroup[]} waits
 * @property {number} waits_left_out
 * @property {SlowCall[]} slowest The slowest first.
 * @property {Record<number, string>} threads
 * @property {CallEdge[]} edges
 * @property {{function: number, source: string, inlined: string, cpu: Marked}[]} lines
 * @property {{name: string, module: string, reason: string}[]} skipped
 */

export const MARKS_LEGEND =
  "Marks: ~ an estimate, > at least, < at most, ? too short to time, - not measured.";

/** @type {Record<Figure, {title: string, meaning: string}>} */
export const FIGURES = {
  cpu: { title: "CPU", meaning: "time on a CPU in the function's own code" },
  inclusive: { title: "Inclusive", meaning: "wall-clock time from entry to return" },
  exclusive: { title: "Exclusive", meaning: "Inclusive less that of its probed callees" },
  calls: { title: "Calls", meaning: "how often it was called" },
  p50: { title: "p50", meaning: "the duration of its median call" },
  p99: { title: "p99", meaning: "the duration that 99% of its calls stay within" },
  max: { title: "Max", meaning: "its longest call" },
  cpu_inclusive: { title: "CPU with callees", meaning: "its CPU time and that of all it calls" },
  blocked: { title: "Blocked", meaning: "time asleep in its own code" },
};

/** @type {(figure: Marked | undefined) => number} */
export const numberOf = (figure) =>
  typeof figure === "string" ? Number(figure.slice(1)) : (figure ?? 0);

/** @type {(figure: Marked | undefined, format?: (value: number) => string) => string} */
export function marked(figure, format = formatDuration) {
  if (figure === null || figure === undefined) return "-";
  return (typeof figure === "string" ? figure[0] : "") + format(numberOf(figure));
}

/** @type {(row: ProfiledFunction, figure: Figure) => string} */
export const showFigure = (row, figure) =>
  marked(row[figure], figure === "calls" ? formatCount : formatDuration);

/**
 * Fills in what the page's data leaves out to save room.
 * @type {(functions: ProfiledFunction[]) => void}
 */
export function completeFunctions(functions) {
  /** @type {Map<string, number>} */
  const uses = new Map();
  for (const row of functions) {
    row.label ||= row.name;
    const earlier = uses.get(row.label) ?? 0;
    uses.set(row.label, earlier + 1);
    row.key = earlier === 0 ? row.label : `${row.label} (${earlier + 1})`;
  }
}

/**
 * A function's name, which selects it.
 * @type {(row: ProfiledFunction) => HTMLElement}
 */
export function functionLink(row) {
  const link = button("", () => changeSettings({ function: row.key }));
  link.append(nameElement(row.label));
  link.className = "function";
  link.title = row.name;
  link.dataset.key = row.key;
  link.setAttribute("aria-current", String(row.key === setting("function")));
  return link;
}

/**
 * Lets a click anywhere in a table's row select the function that the row names.
 * @type {(nodes: Node[]) => HTMLElement}
 */
export function withSelectableRows(nodes) {
  const area = element("div", { class: "selectable" }, nodes);
  area.addEventListener("click", ({ target }) => {
    if (!(target instanceof Element) || target.closest("button")) return;
    const link = target.closest("tr")?.querySelector("button.function");
    if (link instanceof HTMLElement) link.click();
  });
  return area;
}

/** @type {(data: ProfileData, text: string, stack: Stack) => HTMLElement} */
export function sentenceWithStack(data, text, stack) {
  const frames = stack.flatMap((id, level) => [
    level === 0 ? " " : " < ",
    id < 0 ? "…" : functionLink(data.functions[id]),
  ]);
  return element("p", { class: "stack" }, [text, ...frames]);
}
