// A flame graph that hangs from its root. Only frames wide enough to see are drawn.
import { changeSettings, setting, watchSettings } from "./address.js";
import { button, element, formatShare, paragraph } from "./common.js";
import { searchBox } from "./controls.js";
import { shortenName } from "./names.js";

/**
 * @typedef {object} FlameNode
 * @property {number} parent A lower index, or -1.
 * @property {number} id Of its function. The same in all of a page's graphs, so a zoom carries over.
 * @property {string} name
 * @property {string} label
 * @property {number} total
 */

/**
 * @typedef {object} Frame
 * @property {number} index Among the nodes; -1 for the root.
 * @property {number} id
 * @property {string} name
 * @property {string} label
 * @property {number} total
 * @property {Frame | null} parent
 * @property {Frame[]} children The widest first.
 */

/**
 * @typedef {object} FlameGraph
 * @property {Frame} root
 * @property {string} legend
 * @property {string} whole Describes the root.
 * @property {(frame: Frame) => string} describe
 * @property {(frame: Frame) => [number, number]} colour Hue, and strength in percent.
 * @property {(frame: Frame) => string} [selects] The value of the setting "function" for a frame.
 */

const ROW_HEIGHT = 21;
const LETTER_WIDTH = 7.5;

/** @type {(frames: {total: number}[]) => number} */
const sumOfTotals = (frames) => frames.reduce((sum, frame) => sum + frame.total, 0);

/**
 * For nodes whose totals are so far only their own: adds those of all beneath each.
 * @type {(nodes: FlameNode[]) => FlameNode[]}
 */
export function addUpTotals(nodes) {
  for (const node of [...nodes].reverse()) {
    if (node.parent >= 0) nodes[node.parent].total += node.total;
  }
  return nodes;
}

/**
 * Without `whole`, the root is as wide as its children.
 * @type {(nodes: FlameNode[], whole?: number) => Frame}
 */
export function buildFrames(nodes, whole) {
  /** @type {Frame} */
  const root = {
    index: -1,
    id: -1,
    name: "all",
    label: "all",
    total: 0,
    parent: null,
    children: [],
  };
  /** @type {Frame[]} */
  const frames = [];
  for (const [index, node] of nodes.entries()) {
    const parent = frames[node.parent] ?? root;
    frames.push({ ...node, index, parent, children: [] });
    parent.children.push(frames[index]);
  }
  for (const frame of [...frames, root]) frame.children.sort((a, b) => b.total - a.total);
  root.total = whole ?? sumOfTotals(root.children);
  return root;
}

/** @type {(frame: Frame) => Frame[]} */
function framesAbove(frame) {
  const frames = [];
  for (let above = frame.parent; above; above = above.parent) frames.push(above);
  return frames.reverse();
}

/**
 * Follows the ids in the setting "zoom" as far as this graph has them.
 * @type {(root: Frame) => Frame}
 */
function zoomedFrame(root) {
  let frame = root;
  for (const id of setting("zoom").split(".")) {
    const child = frame.children.find((one) => String(one.id) === id && one.total > 0);
    if (!child) break;
    frame = child;
  }
  return frame;
}

class Flame {
  /** @param {FlameGraph} graph */
  constructor(graph) {
    this.graph = graph;
    this.zoomed = graph.root;
    this.current = graph.root; // The one that the keys move from.
    this.search = "";
    this.legend = paragraph("");
    /** @type {Map<EventTarget | null, Frame>} */
    this.drawn = new Map();
    this.readout = element("div", { class: "readout", "aria-live": "polite" });
    this.found = element("span", { class: "hint", role: "status" });
    this.area = element("div", {
      class: "flame",
      tabindex: 0,
      role: "application",
      "aria-label": "Flame graph. Arrow keys move, Enter zooms, and Escape zooms out.",
    });
    this.area.addEventListener("click", (event) => {
      const frame = this.drawn.get(event.target);
      if (frame) this.zoom(frame, true);
    });
    this.area.addEventListener("mouseover", (event) =>
      this.read(this.drawn.get(event.target) ?? this.current),
    );
    this.area.addEventListener("mouseleave", () => this.read(this.current));
    this.area.addEventListener("keydown", (event) => this.press(event));
    let width = 0;
    new ResizeObserver(() => {
      // The first width comes once the area is in the page. Only then can it scroll.
      const isFirst = width === 0;
      if (width !== this.area.offsetWidth) {
        requestAnimationFrame(() => {
          this.draw();
          if (isFirst) this.scrollToZoomed();
        });
      }
      width = this.area.offsetWidth;
    }).observe(this.area);
  }

  /** @param {FlameGraph} graph */
  show(graph) {
    this.graph = graph;
    this.legend.textContent = graph.legend;
    this.search = setting("search").toLowerCase();
    this.found.textContent = this.search === "" ? "" : `${this.shareOfMatches()} matches`;
    const zoomed = zoomedFrame(graph.root);
    const hasMoved = zoomed !== this.zoomed;
    this.zoomed = zoomed;
    if (hasMoved) this.current = zoomed;
    this.draw();
    if (hasMoved) this.scrollToZoomed();
  }

  // A few of its callers stay in view.
  scrollToZoomed() {
    this.area.scrollTop = Math.max(framesAbove(this.zoomed).length - 4, 0) * ROW_HEIGHT;
  }

  /** @param {Frame} frame */
  read(frame) {
    const { root, whole, describe } = this.graph;
    this.readout.textContent = frame === root ? whole : `${frame.label}: ${describe(frame)}`;
  }

  /**
   * @param {Frame} frame
   * @param {boolean} alsoSelects
   */
  zoom(frame, alsoSelects) {
    const path = [...framesAbove(frame), frame].slice(1);
    const selected = alsoSelects && frame.parent && this.graph.selects?.(frame);
    changeSettings({
      zoom: path.map(({ id }) => id).join("."),
      ...(selected && { function: selected }),
    });
  }

  reset() {
    this.zoom(this.graph.root, false);
    this.current = this.graph.root;
    this.draw();
    this.scrollToZoomed();
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    if (event.key === "Escape") this.reset();
    if (event.key === "Enter") this.zoom(this.current, true);
    if (!event.key.startsWith("Arrow") || event.altKey) return;
    event.preventDefault();
    const siblings = this.current.parent?.children ?? [];
    const place = siblings.indexOf(this.current);
    const next = {
      ArrowUp: this.current.parent,
      ArrowDown: this.current.children[0],
      ArrowLeft: siblings[place - 1],
      ArrowRight: siblings[place + 1],
    }[event.key];
    if (!next || next.total === 0) return;
    if (![...this.drawn.values()].includes(next)) this.zoom(next, false);
    this.current = next;
    this.draw();
    this.area.querySelector(".current")?.scrollIntoView({ block: "nearest" });
  }

  /** @param {Frame} frame */
  matches(frame) {
    return (
      this.search !== "" &&
      frame !== this.graph.root &&
      `${frame.name}\n${frame.label}`.toLowerCase().includes(this.search)
    );
  }

  // What lies beneath a match is counted with it.
  shareOfMatches() {
    let total = 0;
    const pending = [this.graph.root];
    for (const frame of pending) {
      if (this.matches(frame)) total += frame.total;
      else for (const child of frame.children) pending.push(child);
    }
    return formatShare(total, this.graph.root.total);
  }

  /**
   * `left` and `width` are shares of the area's `pixels`.
   * @type {(place: {frame: Frame, level: number, left: number, width: number}, pixels: number, selected: string) => HTMLElement}
   */
  box({ frame, level, left, width }, pixels, selected) {
    const isRoot = frame === this.graph.root;
    const [hue, strength] = isRoot ? [220, 8] : this.graph.colour(frame);
    const letters = (width * pixels - 6) / LETTER_WIDTH;
    const box = element("div", { class: "frame" }, [
      letters > 2 ? shortenName(frame.label, letters) : "",
    ]);
    box.style.cssText = `left:${100 * left}%;width:${100 * width}%;top:${level * ROW_HEIGHT}px;--hue:${hue};--strength:${strength}%`;
    box.classList.toggle("match", this.matches(frame));
    box.classList.toggle("selected", !isRoot && this.graph.selects?.(frame) === selected);
    box.classList.toggle("current", !isRoot && frame === this.current);
    this.drawn.set(box, frame);
    return box;
  }

  draw() {
    const pixels = Math.max(this.area.clientWidth, 1);
    const selected = setting("function");
    const boxes = document.createDocumentFragment();
    this.drawn.clear();
    const callers = framesAbove(this.zoomed);
    for (const [level, frame] of callers.entries())
      boxes
        .appendChild(this.box({ frame, level, left: 0, width: 1 }, pixels, selected))
        .classList.add("above");
    const pending = [{ frame: this.zoomed, level: callers.length, left: 0, width: 1 }];
    for (const place of pending) {
      boxes.append(this.box(place, pixels, selected));
      // Estimates may add up to a little more than their caller, but must fit beneath it.
      const scale = place.width / Math.max(place.frame.total, sumOfTotals(place.frame.children));
      let left = place.left;
      for (const frame of place.frame.children) {
        const width = frame.total * scale;
        if (!(width * pixels >= 2)) break;
        pending.push({ frame, level: place.level + 1, left, width });
        left += width;
      }
    }
    this.area.style.height = `${(pending[pending.length - 1].level + 1) * ROW_HEIGHT}px`;
    this.area.replaceChildren(boxes);
    this.read(this.current);
  }
}

/**
 * `build` makes the graph from the settings in `keys`, which the `tools` change.
 * @type {(title: string, keys: string[], build: () => FlameGraph, tools: Node[]) => HTMLElement}
 */
export function flameSection(title, keys, build, tools) {
  /** @type {Map<string, FlameGraph>} */
  const built = new Map();
  const wanted = () => {
    const values = JSON.stringify(keys.map(setting));
    const graph = built.get(values) ?? build();
    built.set(values, graph);
    return graph;
  };
  const flame = new Flame(wanted());
  watchSettings([...keys, "zoom", "search", "function"], () => flame.show(wanted()));
  return element("section", {}, [
    element("div", { class: "toolbar" }, [
      element("h2", {}, [title]),
      flame.found,
      ...tools,
      searchBox("search", "Search the graph"),
      button("Reset zoom", () => flame.reset()),
    ]),
    flame.legend,
    flame.area,
    flame.readout,
  ]);
}
