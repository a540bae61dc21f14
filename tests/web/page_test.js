// page_test.js PACKAGES FOLDER: uses the pages in FOLDER in Chromium, as a reader would.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { after, test } from "node:test";

const [packages, folder] = process.argv.slice(2);
const { chromium } = await import(`${packages}/node_modules/playwright-core/index.mjs`);
const browser = await chromium.launch({
  executablePath: execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim(),
  args: ["--disable-gpu", "--disable-quic"],
});
after(() => browser.close());

// Fails on any error, and on any request beyond the page itself.
function pageTest(name, file, use) {
  test(name, async () => {
    const page = await browser.newPage({ viewport: { width: 1200, height: 800 } });
    const troubles = [];
    page.on("pageerror", (error) => troubles.push(error.message));
    page.on("console", (message) => troubles.push(message.text()));
    page.on("request", (request) => request.isNavigationRequest() || troubles.push(request.url()));
    await page.goto(`file://${folder}/${file}`);
    await use(page);
    assert.equal(await page.locator("img, main script").count(), 0);
    assert.deepEqual(troubles, []);
    await page.close();
  });
}

const frame = (page, label) => page.locator(".frame").getByText(label, { exact: true });
const widthOf = async (page, label) => (await frame(page, label).boundingBox()).width;
const names = (page) => page.locator("td.name").allTextContents();
const openTab = (page, name) => page.getByRole("tab", { name }).click();

pageTest("the flame graph is to scale, zooms and searches", "profile.html", async (page) => {
  const whole = await widthOf(page, "all");
  assert.ok(Math.abs((await widthOf(page, "parse")) / whole - 0.6) < 0.005);
  await page.getByLabel("Search the graph").fill("PARSE");
  assert.equal(await page.getByRole("status").textContent(), "60.0% matches");
  await frame(page, "parse").click();
  assert.equal(await widthOf(page, "parse"), whole);
  assert.equal(await frame(page, "render").count(), 0);
  await page.getByText("Reset zoom").click();
  assert.equal(await frame(page, "render").count(), 1);
});

pageTest("the keyboard reaches everything", "profile.html", async (page) => {
  await frame(page, "parse").waitFor();
  const press = async (...keys) => {
    for (const key of keys) await page.keyboard.press(key);
  };
  await press("Tab", "Tab", "Tab", "Tab", "ArrowDown", "ArrowDown", "ArrowRight", "Enter");
  assert.match(await page.locator(".readout").textContent(), /^30.0 ms \(30.0%\).*: render$/);
  assert.equal(await widthOf(page, "render"), await widthOf(page, "all"));
  await press("Escape", "Tab", "ArrowRight");
  assert.equal((await names(page)).length, 4);
  await press("Tab", "Enter");
  assert.deepEqual(await names(page), ["▸ main"]);
});

pageTest("the table sorts and filters, and names stay text", "profile.html", async (page) => {
  assert.equal((await names(page))[0], "lex");
  await page.getByRole("button", { name: "Calls" }).click();
  assert.equal((await names(page)).at(-1), "main");
  await page.getByRole("button", { name: "Calls" }).click();
  assert.equal((await names(page))[0], "main");
  await openTab(page, "Histograms");
  assert.equal(await page.locator("svg .mark").first().textContent(), "4 from 10.0 ms to 20.0 ms");
  await openTab(page, "Slowest calls");
  assert.match(
    await page.locator("summary").first().textContent(),
    /^30.0 ms in parse .*<\/script><img/,
  );
  await openTab(page, "Gaps");
  assert.match(
    await page.getByRole("tabpanel").textContent(),
    /Lost records: 3\. Throttled: 0\. Skipped: 1\./,
  );
  assert.match((await names(page))[0], /<\/script><img src=x>/);
  assert.match(await page.title(), /<\/script><img src=x>/);
});

pageTest("it is light or dark", "profile.html", async (page) => {
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await background();
  await page.emulateMedia({ colorScheme: "dark" });
  assert.notEqual(await background(), light);
  await page.getByText("Light or dark").click();
  assert.equal(await background(), light);
});

pageTest("of 10,000 functions it draws few, and finds any", "large.html", async (page) => {
  await frame(page, "main").waitFor();
  assert.ok((await page.locator("*").count()) < 5000);
  await page.getByLabel("Filter the table").fill("f9999");
  assert.deepEqual(await names(page), ["f9999"]);
  await openTab(page, "Call tree");
  assert.ok((await page.locator("*").count()) < 5000);
});

pageTest("a comparison colours what changed", "comparison.html", async (page) => {
  assert.match(await page.locator(".verdict").textContent(), /^Regression: lex is 50.0 ms slower/);
  assert.match(await frame(page, "lex").getAttribute("style"), /--hue: 4; --strength: 100%/);
  assert.match(await frame(page, "render").getAttribute("style"), /--strength: 6%/);
  const width = await widthOf(page, "lex");
  await page.getByText("Show the base").click();
  assert.ok((await widthOf(page, "lex")) < width);
});

pageTest("a trend plots its points and its curve", "trend.html", async (page) => {
  const plot = page.getByRole("group", { name: "Time of sort" });
  assert.deepEqual(await plot.locator("circle").allTextContents(), [
    "1.00 ms at 10",
    "4.00 ms at 20",
    "16.0 ms at 40",
  ]);
  assert.equal(await plot.locator("polyline").count(), 1);
  assert.match(
    await page.locator("tbody").textContent(),
    /n\^2, exponent 2.00.*worse than n log n/,
  );
});

pageTest("a history has a point for each commit", "history.html", async (page) => {
  const points = await page.getByRole("group", { name: "lex" }).locator("circle").allTextContents();
  assert.deepEqual(
    points.map((text) => text.split(" at ")[0]),
    ["50.0 ms", "100 ms"],
  );
});

pageTest("a heap shows each figure's stacks, and its errors", "heap.html", async (page) => {
  const shareOfLoad = async () => (await widthOf(page, "load")) / (await widthOf(page, "all"));
  assert.ok(Math.abs((await shareOfLoad()) - 0.75) < 0.005);
  assert.equal(await page.locator(".readout").textContent(), "4.00 KiB in all");
  await openTab(page, "Allocations");
  assert.ok(Math.abs((await shareOfLoad()) - 0.1) < 0.005);
  assert.equal(await page.locator("polyline.size").count(), 2);
  assert.equal((await names(page))[0], "load < main");
  await openTab(page, "Stacks (2)");
  assert.equal((await names(page)).length, 2);
});
