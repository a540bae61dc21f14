// perfetto_query.js FOLDER TRACE SQL...: asks Perfetto's own trace processor, which FOLDER holds as
// WebAssembly for a web worker. Each query must give one column of text, and its rows are printed.
import { readFileSync } from "node:fs";
import { runInThisContext } from "node:vm";

const [folder, trace, ...queries] = process.argv.slice(2);

function varint(value) {
  return value < 128 ? [value] : [(value % 128) + 128, ...varint(Math.floor(value / 128))];
}
const field = (number, bytes) =>
  Buffer.concat([Buffer.from([...varint(number * 8 + 2), ...varint(bytes.length)]), bytes]);

// Just enough of a worker.
globalThis.self = { location: { href: "" } };
globalThis.importScripts = () => {};
globalThis.XMLHttpRequest = class {
  open() {}
  send() {
    this.response = readFileSync(`${folder}/trace_processor.wasm`);
  }
};
runInThisContext(readFileSync(`${folder}/engine_bundle.js`, "utf8"));
await new Promise((resolve) => setTimeout(resolve));
let replies = [];
const port = { postMessage: (bytes) => replies.push(bytes) };
self.onmessage({ data: port });

// The numbers are those of TraceProcessorRpc in Perfetto's trace_processor.proto.
function request(method, argument = Buffer.alloc(0)) {
  replies = [];
  port.onmessage({ data: field(1, Buffer.concat([Buffer.from([2 * 8, method]), argument])) });
  return Buffer.concat(replies).toString("latin1");
}

request(1, field(101, readFileSync(trace)));
request(2);
for (const query of queries) {
  const sql = `with rows(text) as (${query}) select '<' || hex(group_concat(text, char(10))) || '>' as cell from rows`;
  const reply = request(3, field(103, field(1, Buffer.from(sql))));
  const cell = reply.match(/<([0-9A-F]*)>\0/);
  if (!cell) throw new Error(reply);
  console.log(Buffer.from(cell[1], "hex").toString());
}
