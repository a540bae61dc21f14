// Building elements, and writing numbers. Text only ever becomes text nodes.

/** @typedef {Record<string, string | number>} Attributes */

/**
 * @template {Element} Made
 * @param {Made} made
 * @param {Attributes} attributes
 * @param {(Node | string)[]} children
 * @returns {Made}
 */
function fill(made, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, String(value));
  for (const child of children) made.append(child);
  return made;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} [attributes]
 * @param {(Node | string)[]} [children]
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function element(tag, attributes = {}, children = []) {
  return fill(document.createElement(tag), attributes, children);
}

/** @type {(tag: string, attributes?: Attributes, children?: (Node | string)[]) => SVGElement} */
export const shape = (tag, attributes = {}, children = []) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** @type {(text: string, action: () => void) => HTMLButtonElement} */
export function button(text, action) {
  const made = element("button", { type: "button" }, [text]);
  made.addEventListener("click", action);
  return made;
}

/** @type {(text: string, kind?: string) => HTMLElement} */
export const paragraph = (text, kind = "hint") => element("p", { class: kind }, [text]);

/** @type {(count: number) => string} */
export const formatCount = (count) => count.toLocaleString("en-US");

/** @type {(ns: number) => string} */
export function formatDuration(ns) {
  if (ns < 999.5) return `${Math.round(ns)} ns`;
  const units = ["us", "ms", "s"];
  let value = ns / 1000;
  for (; value >= 999.5 && units.length > 1; units.shift()) value /= 1000;
  return `${value < 999.5 ? value.toPrecision(3) : Math.round(value)} ${units[0]}`;
}

/** @type {(bytes: number) => string} */
export function formatSize(bytes) {
  if (bytes < 999.5) return `${Math.round(bytes)} B`;
  const units = ["KiB", "MiB", "GiB", "TiB"];
  let value = bytes / 1024;
  for (; value >= 999.5 && units.length > 1; units.shift()) value /= 1024;
  return `${value < 1 ? value.toFixed(2) : value.toPrecision(3)} ${units[0]}`;
}

/** @type {(part: number, whole: number) => string} */
export const formatShare = (part, whole) =>
  whole > 0 ? `${((100 * part) / whole).toFixed(1)}%` : "-";

/** @type {(ns: number) => string} */
export const formatChange = (ns) =>
  ns === 0 ? "the same" : `${formatDuration(Math.abs(ns))} ${ns > 0 ? "slower" : "faster"}`;

/**
 * Shows a few items, and more at the press of a button, so that any number is quick.
 * @template Item
 * @param {Item[]} items
 * @param {number} step
 * @param {HTMLElement} container
 * @param {(item: Item) => Node} render
 * @returns {HTMLButtonElement}
 */
export function showInSteps(items, step, container, render) {
  let shown = 0;
  const showMore = () => {
    for (const item of items.slice(shown, shown + step)) container.append(render(item));
    shown += step;
    more.textContent = `Show more (${formatCount(items.length - shown)} left)`;
    more.hidden = shown >= items.length;
  };
  const more = button("", showMore);
  more.className = "more";
  container.replaceChildren();
  showMore();
  return more;
}
