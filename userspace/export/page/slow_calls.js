// Single slow calls, and groups of waits, each as a line that opens.
import {
  element,
  formatCount,
  formatDuration,
  formatShare,
  paragraph,
  showInSteps,
} from "./common.js";
import { nameElement } from "./names.js";
import { functionLink, marked, numberOf, sentenceWithStack } from "./profile_data.js";
import { plainTable } from "./table.js";

/** @typedef {import("./profile_data.js").ProfileData} ProfileData */
/** @typedef {import("./profile_data.js").SlowCall} SlowCall */
/** @typedef {import("./profile_data.js").WaitGroup} WaitGroup */

const MOST_WAIT_FRAMES = 14;
const WAIT_FRAMES_IN_SUMMARY = 3;

/**
 * The first item begins open.
 * @template Item
 * @param {Item[]} items
 * @param {number} step
 * @param {(item: Item) => (Node | string)[]} summarise
 * @param {(item: Item) => Node[]} explain
 * @returns {Node[]}
 */
function openingList(items, step, summarise, explain) {
  const list = element("div");
  const more = showInSteps(items, step, list, (item) =>
    element("details", item === items[0] ? { open: "" } : {}, [
      element("summary", {}, summarise(item)),
      element("div", {}, explain(item)),
    ]),
  );
  return [list, more];
}

/** @type {(call: SlowCall) => string} */
function describeWaiting({ waiting_ns: waiting, runnable_ns: runnable }) {
  if (waiting === null) return "Its waiting is not known.";
  if (waiting === 0) return "It never left the CPU.";
  const part = runnable > waiting / 100 ? `, ${formatDuration(runnable)} of that for a CPU` : "";
  return `It waited ${formatDuration(waiting)} off the CPU${part}.`;
}

/** @type {(data: ProfileData, call: SlowCall) => Node[]} */
function calleesOfCall(data, call) {
  if (call.beneath === null)
    return [paragraph("'tracer report --view slowest -f NAME' also lists its callees.")];
  if (call.beneath.length === 0) return [];
  return plainTable(
    [
      {
        title: "Beneath it",
        kind: "name",
        show: (row) =>
          element("div", { style: `padding-left:${row.level - 1}em` }, [
            functionLink(data.functions[row.function]),
          ]),
      },
      {
        title: "Time",
        show: (row) => marked(row.inclusive),
        share: (row) => numberOf(row.inclusive) / numberOf(call.duration),
      },
      { title: "Waiting", show: (row) => marked(row.waiting_ns || null) },
      { title: "Calls", show: (row) => formatCount(row.calls) },
    ],
    call.beneath,
    call.beneath.length,
  );
}

/** @type {(data: ProfileData, calls: SlowCall[], step: number) => Node[]} */
export const slowCallList = (data, calls, step) =>
  openingList(
    calls,
    step,
    (call) => [
      `${marked(call.duration)} in `,
      nameElement(data.functions[call.function].label),
      call.values,
    ],
    (call) => [
      paragraph(
        `At ${new Date(data.started_unix_ms + call.start_ns / 1e6).toJSON()} (+${formatDuration(call.start_ns)}), on ${data.threads[call.thread]}. ${describeWaiting(call)}`,
      ),
      ...(call.callers.length > 0 ? [sentenceWithStack(data, "Called from", call.callers)] : []),
      ...call.findings.map(([text, stack]) =>
        sentenceWithStack(data, stack.length > 0 ? `${text}, in` : text, stack),
      ),
      ...calleesOfCall(data, call),
    ],
  );

/** @type {(data: ProfileData, waits: WaitGroup[], step: number) => Node[]} */
export const waitList = (data, waits, step) =>
  openingList(
    waits,
    step,
    (wait) => [
      `${marked(wait.time)} (${formatShare(numberOf(wait.time), data.waiting_ns)}): ${wait.what}`,
      ...wait.stack
        .slice(0, WAIT_FRAMES_IN_SUMMARY)
        .flatMap((id, level) => [
          level === 0 ? ", in " : " < ",
          nameElement(data.functions[id].label),
        ]),
    ],
    ({ count, stack, waker, waker_stack: wakerStack }) => [
      sentenceWithStack(
        data,
        `${marked(count, formatCount)} ${count === 1 ? "wait" : "waits"}${stack.length > 0 ? ", in" : ""}`,
        stack.length > MOST_WAIT_FRAMES ? [...stack.slice(0, MOST_WAIT_FRAMES), -1] : stack,
      ),
      ...(waker
        ? [
            sentenceWithStack(
              data,
              `Mostly woken by ${waker}${wakerStack.length > 0 ? ", in" : ""}`,
              wakerStack,
            ),
          ]
        : []),
    ],
  );
