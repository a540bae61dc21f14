// The flame graph of one trace, by CPU, waiting or wall-clock time, and either way up.
import { formatCount, formatDuration, formatShare } from "./common.js";
import { choice, chosen } from "./controls.js";
import { buildFrames, flameSection } from "./flame.js";
import { marked, numberOf } from "./profile_data.js";

/** @typedef {import("./profile_data.js").ProfileData} ProfileData */

/** @type {{value: import("./profile_data.js").Weight, title: string, figure: string, inverted: string, meaning: string}[]} */
const WEIGHTS = [
  {
    value: "cpu",
    title: "CPU",
    figure: "CPU with callees",
    inverted: "CPU",
    meaning: "time on a CPU",
  },
  {
    value: "waiting",
    title: "Waiting",
    figure: "Waiting",
    inverted: "Waiting",
    meaning: "time off the CPU",
  },
  {
    value: "wall",
    title: "Wall clock",
    figure: "Inclusive",
    inverted: "CPU plus Blocked",
    meaning: "time, running or not",
  },
];

const DIRECTIONS = [
  { value: "callees", title: "Top-down" },
  { value: "callers", title: "Inverted" },
];

/** @type {(data: ProfileData, graph: import("./profile_data.js").Graph, weight: import("./profile_data.js").Weight) => import("./flame.js").Frame} */
export function framesOf(data, graph, weight) {
  const nodes = graph.nodes.map((node) => {
    const { name, label } = data.functions[node.function];
    return { parent: node.parent, id: node.function, name, label, total: numberOf(node[weight]) };
  });
  const whole = graph === data.inverted_tree && weight === "wall" ? "self" : weight;
  return buildFrames(nodes, data[`${whole}_ns`]);
}

/** @type {(data: ProfileData) => import("./flame.js").FlameGraph} */
function profileFlame(data) {
  const weight = chosen("weight", WEIGHTS);
  const isInverted = chosen("direction", DIRECTIONS).value === "callers";
  const isWaiting = weight.value === "waiting";
  const graphs = isWaiting
    ? [data.waiting, data.inverted_waiting]
    : [data.tree, data.inverted_tree];
  const graph = graphs[Number(isInverted)];
  const root = framesOf(data, graph, weight.value);
  const figure = isInverted ? weight.inverted : weight.figure;
  const source = !isWaiting ? figure : data.has_wait_stacks ? "as in the Waits tab" : "Blocked";
  const legend = [
    `Width is ${weight.meaning} (${source}).`,
    isInverted
      ? "The top row is where the time was spent, and callers hang beneath."
      : "Callees hang beneath their callers.",
    "Orange functions are timed by probes, and blue ones only sampled. Click one to zoom and select it.",
    graph.left_out > 0 ? `The ${formatCount(graph.left_out)} smallest frames are left out.` : "",
  ];
  return {
    root,
    legend: root.total > 0 ? legend.join(" ") : "This trace has no such time.",
    whole: `${formatDuration(root.total)} in all threads together`,
    describe: (frame) => {
      const node = graph.nodes[frame.index];
      const width = `${figure} ${marked(node[weight.value])} (${formatShare(frame.total, root.total)})`;
      if (graph !== data.tree) return width;
      const inclusive = weight.value === "wall" ? "" : `, Inclusive ${marked(node.wall)}`;
      return `${width}${inclusive}, Exclusive ${marked(node.exclusive)}, Calls ${marked(node.calls, formatCount)}`;
    },
    colour: ({ id }) => [
      (["exact", "sampled"].includes(data.functions[id].state) ? 14 : 195) + ((id * 13) % 30),
      88,
    ],
    selects: ({ id }) => data.functions[id].key,
  };
}

/** @type {(data: ProfileData) => HTMLElement} */
export const profileFlameSection = (data) =>
  flameSection("Flame graph", ["weight", "direction"], () => profileFlame(data), [
    choice("weight", "Width", WEIGHTS),
    choice("direction", "Direction", DIRECTIONS, { zoom: "" }),
  ]);
