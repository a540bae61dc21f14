// Starts the system's browsers. `packages` is the folder in which npm installed Playwright.
import { execFileSync } from "node:child_process";

const pathOf = (program) =>
  execFileSync("sh", ["-c", 'command -v "$0"', program], { encoding: "utf8" }).trim();
const playwright = (packages) => import(`${packages}/node_modules/playwright-core/index.mjs`);

export const launchChromium = async (packages) =>
  (await playwright(packages)).chromium.launch({
    executablePath: pathOf("chromium"),
    args: ["--disable-gpu", "--disable-quic"],
  });

// This channel speaks WebDriver BiDi, which needs no patched build of Firefox.
export const launchFirefox = async (packages) =>
  (await playwright(packages)).firefox.launch({
    channel: "moz-firefox",
    executablePath: pathOf("firefox-esr"),
  });
