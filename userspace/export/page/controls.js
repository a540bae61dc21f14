// Controls that each stand for one setting in the address.
import { changeSettings, setting, watchSettings } from "./address.js";
import { button, element } from "./common.js";

/** @type {(key: string, label: string) => HTMLInputElement} */
export function searchBox(key, label) {
  const box = element("input", { type: "search", placeholder: label, "aria-label": label });
  box.addEventListener("input", () => changeSettings({ [key]: box.value }, key));
  watchSettings([key], () => {
    if (box.value !== setting(key)) box.value = setting(key);
  });
  return box;
}

/**
 * The first option is the default, also for a value that is not known.
 * @template {{value: string}} Option
 * @param {string} key
 * @param {Option[]} options
 * @returns {Option}
 */
export const chosen = (key, options) =>
  options.find(({ value }) => value === setting(key)) ?? options[0];

/**
 * A row of buttons, of which one is down. Pressing one also changes the settings in `also`.
 * @type {(key: string, label: string, options: {value: string, title: string}[], also?: Record<string, string>) => HTMLElement}
 */
export function choice(key, label, options, also = {}) {
  const buttons = options.map(({ value, title }, index) =>
    button(title, () => changeSettings({ ...also, [key]: index === 0 ? "" : value })),
  );
  watchSettings([key], () => {
    for (const [index, option] of options.entries())
      buttons[index].setAttribute("aria-pressed", String(option === chosen(key, options)));
  });
  return element("div", { class: "choice", role: "group", "aria-label": label }, buttons);
}

/**
 * Each panel is built when it is first shown.
 * @type {(panels: {value: string, title: string, build: () => Node[]}[]) => HTMLElement}
 */
export function tabs(panels) {
  const panel = element("div", { role: "tabpanel" });
  /** @type {Node[][]} */
  const built = [];
  /** @type {(index: number) => void} */
  const select = (index) => changeSettings({ tab: index === 0 ? "" : panels[index].value });
  const buttons = panels.map(({ title }, index) => {
    const tab = button(title, () => select(index));
    tab.setAttribute("role", "tab");
    tab.addEventListener("keydown", (event) => {
      const step = { ArrowLeft: panels.length - 1, ArrowRight: 1 }[event.key];
      if (step === undefined) return;
      select((index + step) % panels.length);
      buttons[(index + step) % panels.length].focus();
    });
    return tab;
  });
  watchSettings(["tab"], () => {
    const index = panels.indexOf(chosen("tab", panels));
    for (const [other, tab] of buttons.entries()) {
      tab.setAttribute("aria-selected", String(other === index));
      tab.tabIndex = other === index ? 0 : -1;
    }
    built[index] ??= panels[index].build();
    panel.replaceChildren(...built[index]);
  });
  return element("section", {}, [
    element("div", { class: "toolbar tabs", role: "tablist" }, buttons),
    panel,
  ]);
}
