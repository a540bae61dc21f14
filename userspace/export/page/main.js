import { changeSettings, setting, watchSettings } from "./address.js";
import { comparisonPage } from "./comparison.js";
import { heapPage } from "./heap.js";
import { historyPage } from "./history.js";
import { profilePage } from "./profile.js";
import { trendPage } from "./trend.js";

/** @typedef {import("./profile_data.js").ProfileData | import("./comparison.js").ComparisonData | import("./history.js").HistoryData | import("./trend.js").TrendData | import("./heap.js").HeapData} PageData */

/** @type {(data: PageData) => {summary: string, sections: Node[]}} */
function buildPage(data) {
  if (data.kind === "comparison") return comparisonPage(data);
  if (data.kind === "heap") return heapPage(data);
  if (data.kind === "trend") return trendPage(data);
  return data.kind === "history" ? historyPage(data) : profilePage(data);
}

/**
 * Long lists come with the names of their members written once; see PackLists in html.cc.
 * @type {(value: any) => any}
 */
function unpackLists(value) {
  if (value === null || typeof value !== "object") return value;
  if (Array.isArray(value)) return value.map(unpackLists);
  /** @type {(names: string[], values: unknown[]) => object} */
  const record = (names, values) =>
    Object.fromEntries(names.map((name, index) => [name, unpackLists(values[index])]));
  return value.$columns
    ? value.$rows.map((/** @type {unknown[]} */ row) => record(value.$columns, row))
    : record(Object.keys(value), Object.values(value));
}

function switchTheme() {
  const isDark = setting("theme")
    ? setting("theme") === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  changeSettings({ theme: isDark ? "light" : "dark" });
}

const page = buildPage(unpackLists(JSON.parse(document.querySelector("#data")?.textContent ?? "")));
document.querySelector("#summary")?.append(page.summary);
document.querySelector("main")?.append(...page.sections);
document.querySelector("#theme")?.addEventListener("click", switchTheme);
watchSettings(["theme"], () => {
  document.documentElement.dataset.theme = setting("theme");
});
