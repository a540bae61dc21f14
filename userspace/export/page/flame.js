// A flame graph that hangs from its root. Only frames wide enough to see are drawn.
import { button, element, formatDuration, formatShare, paragraph, searchBox } from "./common.js";

/**
 * @typedef {object} Frame
 * @property {number} index Among the page's nodes; -1 for the root.
 * @property {string} name
 * @property {string} label
 * @property {number} self
 * @property {number} total
 * @property {Frame | null} parent
 * @property {Frame[]} children The widest first.
 */

/**
 * @typedef {object} FlameStyle
 * @property {(frame: Frame) => [number, number]} colour Hue, and strength in percent.
 * @property {(frame: Frame) => string} describe
 * @property {(total: number) => string} [describeAll] Unless the frames are times.
 */

const ROW_HEIGHT = 21;
const LETTER_WIDTH = 7.5;

/**
 * Takes nodes whose parents come before them.
 * @type {(nodes: {parent: number, name: string, label: string, self: number}[]) => Frame}
 */
export function buildFrames(nodes) {
  /** @type {Frame} */
  const root = {
    index: -1,
    name: "all",
    label: "all",
    self: 0,
    total: 0,
    parent: null,
    children: [],
  };
  /** @type {Frame[]} */
  const frames = [];
  for (const [index, node] of nodes.entries()) {
    const parent = frames[node.parent] ?? root;
    frames.push({ ...node, index, total: node.self, parent, children: [] });
    parent.children.push(frames[index]);
  }
  for (const frame of [...frames.reverse(), root]) {
    if (frame.parent) frame.parent.total += frame.total;
    frame.children.sort((a, b) => b.total - a.total);
  }
  return root;
}

class Flame {
  /**
   * @param {Frame} root
   * @param {FlameStyle} style
   */
  constructor(root, style) {
    this.root = root;
    this.zoomed = root;
    this.current = root;
    this.style = style;
    this.search = "";
    /** @type {Map<EventTarget | null, Frame>} */
    this.drawn = new Map();
    this.readout = element("div", { class: "readout", "aria-live": "polite" });
    this.found = element("span", { class: "hint", role: "status" });
    this.area = element("div", {
      class: "flame",
      tabindex: 0,
      role: "application",
      "aria-label": "Flame graph",
    });
    this.area.addEventListener("click", (event) => this.zoom(this.drawn.get(event.target)));
    this.area.addEventListener("mouseover", (event) =>
      this.read(this.drawn.get(event.target) ?? this.current),
    );
    this.area.addEventListener("mouseleave", () => this.read(this.current));
    this.area.addEventListener("keydown", (event) => this.press(event));
    let width = 0;
    new ResizeObserver(() => {
      if (width !== this.area.offsetWidth) requestAnimationFrame(() => this.draw());
      width = this.area.offsetWidth;
    }).observe(this.area);
  }

  /** @param {Frame} frame */
  read(frame) {
    this.readout.textContent =
      frame === this.root
        ? (this.style.describeAll?.(frame.total) ??
          `${formatDuration(frame.total)} in all threads together`)
        : `${this.style.describe(frame)}: ${frame.name}`;
  }

  /** @param {Frame | undefined} frame */
  zoom(frame) {
    if (!frame) return;
    this.zoomed = frame;
    this.current = frame;
    this.draw();
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const siblings = this.current.parent?.children ?? [];
    const place = siblings.indexOf(this.current);
    const next = {
      ArrowUp: this.current.parent,
      ArrowDown: this.current.children[0],
      ArrowLeft: siblings[place - 1],
      ArrowRight: siblings[place + 1],
      Enter: this.current,
      Escape: this.root,
    }[event.key];
    if (event.key.startsWith("Arrow")) event.preventDefault();
    if (!next || next.total === 0) return;
    this.current = next;
    if (!event.key.startsWith("Arrow") || ![...this.drawn.values()].includes(next))
      this.zoomed = next;
    this.draw();
    this.area.querySelector(".current")?.scrollIntoView({ block: "nearest" });
  }

  /** @param {Frame} frame */
  matches(frame) {
    return (
      this.search !== "" && frame !== this.root && frame.name.toLowerCase().includes(this.search)
    );
  }

  /** @param {string} text */
  find(text) {
    this.search = text;
    let total = 0;
    // What lies beneath a match is counted with it.
    const pending = [this.root];
    for (const frame of pending) {
      if (this.matches(frame)) total += frame.total;
      else for (const child of frame.children) pending.push(child);
    }
    this.found.textContent = text === "" ? "" : `${formatShare(total, this.root.total)} matches`;
    this.draw();
  }

  /** @type {(frame: Frame, level: number, left: number, width: number) => HTMLElement} */
  box(frame, level, left, width) {
    const [hue, strength] = frame === this.root ? [220, 8] : this.style.colour(frame);
    const letters = (width * this.area.clientWidth) / LETTER_WIDTH;
    // The end of a qualified name says more than its start.
    const label = frame.label.length < letters ? frame.label : frame.label.replace(/^.*::/, "");
    const box = element("div", { class: "frame" }, [letters > 3 ? label : ""]);
    box.style.cssText = `left:${100 * left}%;width:${100 * width}%;top:${level * ROW_HEIGHT}px;--hue:${hue};--strength:${strength}%`;
    box.classList.toggle("match", this.matches(frame));
    box.classList.toggle("current", frame === this.current && frame !== this.root);
    this.drawn.set(box, frame);
    return box;
  }

  draw() {
    const boxes = document.createDocumentFragment();
    this.drawn.clear();
    const callers = [];
    for (let frame = this.zoomed.parent; frame; frame = frame.parent) callers.unshift(frame);
    for (const [level, frame] of callers.entries())
      boxes.appendChild(this.box(frame, level, 0, 1)).classList.add("above");
    const thinnest = 2 / Math.max(this.area.clientWidth, 1);
    const pending = [{ frame: this.zoomed, level: callers.length, left: 0 }];
    for (const { frame, level, left } of pending) {
      boxes.append(
        this.box(frame, level, left, frame === this.zoomed ? 1 : frame.total / this.zoomed.total),
      );
      let next = left;
      for (const child of frame.children) {
        const width = child.total / this.zoomed.total;
        if (!(width >= thinnest)) break;
        pending.push({ frame: child, level: level + 1, left: next });
        next += width;
      }
    }
    this.area.style.height = `${(pending[pending.length - 1].level + 1) * ROW_HEIGHT}px`;
    this.area.replaceChildren(boxes);
    this.read(this.current);
  }
}

/** @type {(title: string, root: Frame, style: FlameStyle, legend: string, tools?: Node[]) => HTMLElement} */
export function flameSection(title, root, style, legend, tools = []) {
  const flame = new Flame(root, style);
  return element("section", {}, [
    element("div", { class: "toolbar" }, [
      element("h2", {}, [title]),
      flame.found,
      ...tools,
      searchBox("Search the graph", (text) => flame.find(text)),
      button("Reset zoom", () => flame.zoom(root)),
    ]),
    flame.area,
    flame.readout,
    paragraph(`${legend} Click to zoom, or use the arrow keys, Enter and Escape.`),
  ]);
}
