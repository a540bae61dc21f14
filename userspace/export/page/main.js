import { comparisonPage } from "./comparison.js";
import { heapPage } from "./heap.js";
import { historyPage } from "./history.js";
import { profilePage } from "./profile.js";
import { trendPage } from "./trend.js";

/** @typedef {import("./profile.js").ProfileData | import("./comparison.js").ComparisonData | import("./history.js").HistoryData | import("./trend.js").TrendData | import("./heap.js").HeapData} PageData */

/** @type {(data: PageData) => {summary: string, sections: Node[]}} */
function buildPage(data) {
  if (data.kind === "comparison") return comparisonPage(data);
  if (data.kind === "heap") return heapPage(data);
  if (data.kind === "trend") return trendPage(data);
  return data.kind === "history" ? historyPage(data) : profilePage(data);
}

function switchTheme() {
  const theme = document.documentElement.dataset;
  const isDark = theme.theme
    ? theme.theme === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  theme.theme = isDark ? "light" : "dark";
}

const page = buildPage(JSON.parse(document.querySelector("#data")?.textContent ?? ""));
document.querySelector("#summary")?.append(page.summary);
document.querySelector("main")?.append(...page.sections);
document.querySelector("#theme")?.addEventListener("click", switchTheme);
