// devtools_totals.js PACKAGES TRACE: the calls and exclusive time of each function, as the trace
// engine of Chrome's developer tools reads them.
import { readFileSync } from "node:fs";

const [packages, trace] = process.argv.slice(2);
const folder = `${packages}/node_modules/@paulirish/trace_engine`;
globalThis.DOMRect = class {};
const { Helpers } = await import(`${folder}/models/trace/trace.js`);

const events = JSON.parse(readFileSync(trace, "utf8")).traceEvents;
const totals = {};
for (const tid of new Set(events.map((event) => event.tid))) {
  const slices = events.filter((event) => event.tid === tid && event.ph === "X");
  Helpers.Trace.sortTraceEventsInPlace(slices);
  // It drops a slice that does not nest.
  for (const [slice, node] of Helpers.TreeHelpers.treify(slices).entryToNode) {
    totals[slice.name] ??= { calls: 0, exclusive_ns: 0 };
    totals[slice.name].calls += 1;
    totals[slice.name].exclusive_ns += 1000 * node.selfTime;
  }
}
console.log(JSON.stringify(totals));
