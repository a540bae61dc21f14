// page_test.js PACKAGES FOLDER: uses the pages in FOLDER in Chromium and Firefox, as a reader would.
import assert from "node:assert/strict";
import { readFileSync, statSync } from "node:fs";
import { after, test } from "node:test";
import { launchChromium, launchFirefox } from "./browsers.js";

const [packages, folder] = process.argv.slice(2);
const [chromium, firefox] = await Promise.all([launchChromium(packages), launchFirefox(packages)]);
after(() => Promise.all([chromium.close(), firefox.close()]));

// Fails on any error, and on any request beyond the page itself.
function pageTest(name, file, use, { browser = chromium, width = 1280 } = {}) {
  test(name, async () => {
    const page = await browser.newPage({ viewport: { width, height: 800 } });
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

// A frame is drawn anew when the graph's width changes.
const settle = (page) =>
  page.evaluate(async () => {
    for (let frames = 0; frames < 3; frames++) await new Promise(requestAnimationFrame);
  });
const frame = (page, label) => page.locator(".frame").getByText(label, { exact: true });
async function widthOf(page, label) {
  await settle(page);
  return (await frame(page, label).boundingBox()).width;
}
async function assertShare(page, label, share) {
  const found = (await widthOf(page, label)) / (await widthOf(page, "all"));
  assert.ok(Math.abs(found - share) < 0.005, `${label} has ${found} of the width, not ${share}`);
}
const names = (page) => page.getByRole("tabpanel").locator("td.name").allTextContents();
const openTab = (page, name) => page.getByRole("tab", { name }).click();
const pressButton = (page, name) => page.getByRole("button", { name, exact: true }).click();
const part = (page, name) => page.locator(".panel").getByRole("region", { name, exact: true });
const cellsOf = (area) =>
  area
    .locator("tbody tr")
    .evaluateAll((rows) => rows.map((row) => [...row.cells].map((cell) => cell.textContent)));

async function assertOnScreen(page, locator) {
  const { x, y, width, height } = await locator.boundingBox();
  const screen = page.viewportSize();
  assert.ok(x >= 0 && y >= 0 && x + width <= screen.width && y + height <= screen.height);
}

pageTest("the flame graph is to scale, zooms and searches", "profile.html", async (page) => {
  await assertShare(page, "parse", 0.6);
  await page.getByLabel("Search the graph").fill("PARSE");
  assert.equal(await page.getByRole("status").textContent(), "60.0% matches");
  await frame(page, "parse").click();
  await assertShare(page, "parse", 1);
  assert.equal(await frame(page, "render").count(), 0);
  await pressButton(page, "Reset zoom");
  assert.equal(await frame(page, "render").count(), 1);
});

pageTest("the flame graph turns over, and shows waiting", "service.html", async (page) => {
  await assertShare(page, "serve", 0.25);
  await pressButton(page, "Wall clock");
  await assertShare(page, "serve", 0.7);
  await pressButton(page, "Waiting");
  await assertShare(page, "fetch", 1);
  assert.equal(await frame(page, "hash").count(), 0);
  await page.getByRole("group", { name: "Width" }).getByText("CPU").click();
  await pressButton(page, "Inverted");
  const topOf = async (label) => (await frame(page, label).first().boundingBox()).y;
  await assertShare(page, "hash", 0.75);
  assert.ok((await topOf("hash")) < (await topOf("main")));
});

pageTest("a row or a frame selects its function", "profile.html", async (page) => {
  await page.getByRole("row", { name: "parse" }).getByRole("cell").nth(2).click();
  assert.deepEqual(await cellsOf(part(page, "Callers")), [["main", "60.0 ms", "2"]]);
  assert.deepEqual(await cellsOf(part(page, "Callees")), [["lex", "50.0 ms", "4"]]);
  assert.match(
    await part(page, "Slowest calls").textContent(),
    /30.0 ms in parse\(arg1="<\/script><img/,
  );
  await part(page, "Callees").getByText("lex").click();
  assert.equal(
    await part(page, "Durations").locator(".mark").textContent(),
    "4 from 10.0 ms to 20.0 ms",
  );
  assert.deepEqual(await cellsOf(part(page, "Hot lines")), [["lex.c:7", "~3.00 ms"]]);
  await settle(page);
  await frame(page, "render").click();
  assert.equal(await page.locator(".panel h2").textContent(), "render");
  await pressButton(page, "Close");
  assert.ok(await page.locator(".panel").isHidden());
});

pageTest("a real slow call shows its wait", "traced.html#function=wait_for_disk", async (page) => {
  assert.match(
    await part(page, "Slowest calls").textContent(),
    /Waited [\d.]+ ms: sleep.*woken by a timer/,
  );
  assert.match(await part(page, "Waits").textContent(), /: sleep, in .*1 wait, in .*wait_for_disk/);
});

pageTest("the address holds the view", "profile.html", async (page) => {
  const view = async () => ({
    share: Math.round((100 * (await widthOf(page, "parse"))) / (await widthOf(page, "all"))),
    search: await page.getByLabel("Search the graph").inputValue(),
    tab: await page.getByRole("tab", { selected: true }).textContent(),
    rows: await names(page),
    selected: await page.locator(".panel h2").allTextContents(),
  });
  const views = [await view()];
  for (const step of [
    () => frame(page, "parse").click(),
    () => page.getByLabel("Search the graph").pressSequentially("lex"),
    () => page.getByLabel("Filter the table").pressSequentially("er"),
    () => openTab(page, "Call tree"),
  ]) {
    await step();
    assert.notDeepEqual(await view(), views.at(-1));
    views.push(await view());
  }
  await page.reload();
  while (views.length > 1) {
    assert.deepEqual(await view(), views.pop());
    await page.goBack();
  }
  assert.deepEqual(await view(), views[0]);
});

pageTest(
  "an address that names nothing gives the start view",
  "profile.html#zoom=9.x&tab=x&function=x&weight=x&functions-order=-x",
  async (page) => {
    await assertShare(page, "parse", 0.6);
    assert.equal((await names(page))[0], "lex");
  },
);

for (const trace of ["throttled", "traced"]) {
  pageTest(`figures and marks are the text report's: ${trace}`, `${trace}.html`, async (page) => {
    // Each row of the first table: its figures, and then the function's name.
    const textRows = (view, figures) =>
      readFileSync(`${folder}/${trace}.${view}`, "utf8")
        .split("\n\n")[1]
        .split("\n")
        .slice(1)
        .filter((line) => !line.includes("unattributed"))
        .map((line) => line.trim().split(/ {2,}/).slice(0, figures).join("|"));
    const pageRows = async (figures) =>
      (await cellsOf(page.getByRole("tabpanel"))).map((cells) =>
        cells.slice(1, 1 + figures).join("|"),
      );
    assert.ok(textRows("flat", 8).length > 3);
    assert.deepEqual(await pageRows(8), textRows("flat", 8));
    await assertOnScreen(page, page.getByText("? too short to time"));
    await openTab(page, "Call tree");
    const closed = page.locator('[aria-expanded="false"]');
    while ((await closed.count()) > 0) await closed.first().click();
    const shown = await pageRows(4);
    for (const row of textRows("tree", 4))
      assert.ok(shown.includes(row), `${row} is not in ${shown}`);
  });
}

pageTest("a trace that was cut short says so at once", "cut.html", async (page) => {
  assert.match(await page.getByRole("alert").textContent(), /incomplete/);
  await assertOnScreen(page, page.getByRole("alert"));
});

for (const width of [1280, 400]) {
  pageTest(
    `long names keep their method at ${width} px`,
    "templates.html",
    async (page) => {
      await settle(page);
      const labels = await page.locator(".frame").allTextContents();
      const rows = page.getByRole("tabpanel").locator("td.name b");
      for (const method of ["insert", "erase", "operator<"]) {
        assert.ok(
          labels.some((label) => label.includes(method) && label.indexOf(method) < width / 30),
          labels.join(),
        );
        await rows.getByText(method).scrollIntoViewIfNeeded();
        await assertOnScreen(page, rows.getByText(method));
      }
      await rows.getByText("erase").click();
      await assertOnScreen(page, page.locator(".panel h2"));
      assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), width);
    },
    { width },
  );
}

test("a short name is the function's own, in any language", async () => {
  const source = readFileSync(new URL("../../userspace/export/page/names.js", import.meta.url));
  const withoutImports = String(source).replaceAll(/^import .*$/gm, "");
  const { splitName } = await import(`data:text/javascript,${encodeURIComponent(withoutImports)}`);
  for (const [label, own] of [
    ["runtime.mstart.abi0", "mstart.abi0"],
    ["sort.partition_func", "partition_func"],
    ["parse.part.0", "parse.part.0"],
    ["std::panic::catch_unwind::<…>", "catch_unwind"],
    ["a::B<c::D>::f(e::G)", "f"],
  ])
    assert.equal(splitName(label).own, own);
});

pageTest("a reset after a deep zoom shows the root", "deep.html", async (page) => {
  await frame(page, "f90").click();
  await settle(page);
  await assertOnScreen(page, frame(page, "f90"));
  await page.reload();
  await settle(page);
  await assertOnScreen(page, frame(page, "f90"));
  await pressButton(page, "Reset zoom");
  assert.equal(await page.locator(".flame").evaluate((area) => area.scrollTop), 0);
  await assertOnScreen(page, frame(page, "all"));
});

pageTest("the keyboard reaches everything", "profile.html", async (page) => {
  await settle(page);
  const press = async (...keys) => {
    for (const key of keys) await page.keyboard.press(key);
  };
  await press(...Array(9).fill("Tab"), "ArrowDown", "ArrowDown", "ArrowRight", "Enter");
  assert.match(
    await page.locator(".readout").textContent(),
    /^render: CPU with callees 30.0 ms \(30.0%\)/,
  );
  await assertShare(page, "render", 1);
  await press("Escape", "Tab", "ArrowRight");
  assert.equal((await names(page)).length, 4);
  await press("Tab", "Enter");
  assert.deepEqual(await names(page), ["▸main"]);
});

pageTest("the table sorts and filters, and names stay text", "profile.html", async (page) => {
  assert.equal((await names(page))[0], "lex");
  await page.getByRole("button", { name: "Calls" }).click();
  await page.reload();
  assert.equal((await names(page)).at(-1), "main");
  await page.getByRole("button", { name: "Calls" }).click();
  assert.equal((await names(page))[0], "main");
  await openTab(page, "Slowest calls");
  assert.match(
    await page.locator("summary").first().textContent(),
    /^30.0 ms in parse\(arg1="<\/script><img/,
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
  assert.ok(statSync(`${folder}/large.html`).size < 3e6);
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
  await pressButton(page, "Base");
  assert.ok((await widthOf(page, "lex")) < width);
});

pageTest(
  "a comparison keeps zoom and search on the other side",
  "comparison.html",
  async (page) => {
    await frame(page, "parse").click();
    await page.getByLabel("Search the graph").fill("lex");
    await pressButton(page, "Base");
    await assertShare(page, "parse", 1);
    await assertShare(page, "lex", 50 / 60);
    assert.deepEqual(await page.locator(".frame.match").allTextContents(), ["lex"]);
  },
);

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

pageTest("the quadratic function stands out", "trend.html", async (page) => {
  assert.equal(await page.locator(".verdict").textContent(), "Worse than n log n: sort.");
  assert.deepEqual(await page.locator(".culprit h3").allTextContents(), ["Time of sort"]);
  // How far the middle point lies below the straight line between the outer ones.
  const sag = (name) =>
    page
      .getByRole("group", { name })
      .locator("circle")
      .evaluateAll((marks) => {
        const [first, middle, last] = marks.map((mark) => mark.cy.baseVal.value);
        return middle - (first + (last - first) / 3);
      });
  assert.ok((await sag("Time of sort")) > 10);
  assert.ok(Math.abs(await sag("Time of scan")) < 1);
});

pageTest("a history has a point for each commit", "history.html", async (page) => {
  const points = await page.getByRole("group", { name: "lex" }).locator("circle").allTextContents();
  assert.deepEqual(
    points.map((text) => text.split(" at ")[0]),
    ["50.0 ms", "100 ms"],
  );
});

pageTest(
  "the guilty commit is named, with the verdict of a check",
  "history.html",
  async (page) => {
    const guilty = readFileSync(`${folder}/guilty`, "utf8");
    const verdict = JSON.parse(readFileSync(`${folder}/check.json`, "utf8")).summary;
    assert.ok((await page.locator(".verdict").textContent()).startsWith(guilty.slice(0, 10)));
    await assertOnScreen(page, page.getByText(verdict));
    const labels = (name) =>
      page.getByRole("group", { name }).locator(".point-label").allTextContents();
    assert.deepEqual(await labels("lex"), [guilty.slice(0, 7)]);
    assert.deepEqual(await labels("render"), []);
  },
);

pageTest("a heap shows each figure's stacks, and its errors", "heap.html", async (page) => {
  await assertOnScreen(page, page.getByText("Found 1 error"));
  await assertOnScreen(page, page.getByText("allocated in load < main"));
  await assertShare(page, "load", 0.75);
  assert.equal(await page.locator(".readout").textContent(), "4.00 KiB in all");
  await page.getByRole("group", { name: "Width" }).getByText("Allocations").click();
  await assertShare(page, "load", 0.1);
  assert.equal(await page.locator("polyline.size").count(), 2);
  assert.equal((await names(page)).length, 2);
  assert.ok((await names(page)).includes("load < main"));
});

pageTest(
  "a trace's page works in Firefox",
  "profile.html",
  async (page) => {
    await assertShare(page, "parse", 0.6);
    await frame(page, "parse").click();
    assert.deepEqual(await cellsOf(part(page, "Callees")), [["lex", "50.0 ms", "4"]]);
    await page.reload();
    await assertShare(page, "parse", 1);
  },
  { browser: firefox },
);

for (const [file, mark] of [
  ["comparison.html", ".frame"],
  ["heap.html", ".frame"],
  ["trend.html", "circle"],
  ["history.html", "circle"],
]) {
  pageTest(
    `${file} draws in Firefox`,
    file,
    async (page) => {
      await settle(page);
      assert.ok((await page.locator(mark).count()) > 1);
    },
    { browser: firefox },
  );
}
