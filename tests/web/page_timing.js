// page_timing.js PACKAGES FILE: prints the seconds from opening a trace's page in a new Chromium
// until its flame graph and table are on the screen.
import { launchChromium } from "./browsers.js";

const [packages, file] = process.argv.slice(2);
const browser = await launchChromium(packages);
const page = await browser.newPage({ viewport: { width: 1280, height: 800 } });
await page.goto(`file://${file}`);
const milliseconds = await page.evaluate(async () => {
  const nextFrame = () => new Promise(requestAnimationFrame);
  while (document.querySelectorAll(".frame").length < 2 || !document.querySelector("td"))
    await nextFrame();
  await nextFrame();
  return performance.now();
});
console.log(milliseconds / 1000);
await browser.close();
