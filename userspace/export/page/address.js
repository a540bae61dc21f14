// The view's settings live in the address, after the "#". So Back, a reload and a link that is sent
// to someone all give the same view. Controls only change settings, and views only watch them.

/** @type {(() => void)[]} */
const watchers = [];
let typingIn = "";

const readSettings = () => new URLSearchParams(location.hash.slice(1));

/** @type {(key: string) => string} */
export const setting = (key) => readSettings().get(key) ?? "";

/**
 * An empty value stands for the default. All that is typed into one box is one step for Back.
 * @type {(values: Record<string, string>, box?: string) => void}
 */
export function changeSettings(values, box = "") {
  const settings = readSettings();
  const before = settings.toString();
  for (const [key, value] of Object.entries(values)) {
    if (value === "") settings.delete(key);
    else settings.set(key, value);
  }
  if (settings.toString() === before) return;
  if (box !== "" && box === typingIn) history.replaceState(null, "", `#${settings}`);
  else history.pushState(null, "", `#${settings}`);
  typingIn = box;
  for (const watcher of watchers) watcher();
}

/**
 * Calls `show` now, and whenever one of these settings has changed.
 * @type {(keys: string[], show: () => void) => void}
 */
export function watchSettings(keys, show) {
  let shown = "";
  const watcher = () => {
    const values = JSON.stringify(keys.map(setting));
    if (values === shown) return;
    shown = values;
    show();
  };
  watchers.push(watcher);
  watcher();
}

addEventListener("popstate", () => {
  typingIn = "";
  for (const watcher of watchers) watcher();
});
