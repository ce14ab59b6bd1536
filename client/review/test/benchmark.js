// Prints how long the page takes to show 10,000 changed files, and to open large files.
// Usage: MIRAGE_BIN_DIR=target/release npm run benchmark

import { Mirage, launchBrowser, newPage } from "./setup.js";

const RUNS = 5;

/** Runs in the page: notes the longest task, which is how long the page could not respond. */
function watchLongTasks() {
  globalThis.longestTask = 0;
  new PerformanceObserver((list) => {
    for (const { duration } of list.getEntries()) {
      globalThis.longestTask = Math.max(globalThis.longestTask, duration);
    }
  }).observe({ type: "longtask" });
}

/** Runs in the page: gives the time since it began to load, once it has drawn `selector`. */
async function timeUntilDrawn([selector, call]) {
  const frame = () => new Promise(requestAnimationFrame);
  while (!document.querySelector(selector)) await frame();
  await frame();
  const total = performance.now();
  const [request] = performance.getEntriesByName(`${location.origin}/api/${call}`);
  const page = total - request.responseEnd;
  return { total, call: request.duration, page, longestTask: globalThis.longestTask };
}

/** Loads a workspace's page several times, and prints the medians. */
async function measure(label, workspace, selector, call) {
  const { page } = await newPage(browser);
  await page.addInitScript(watchLongTasks);
  await page.goto(await mirage.review([workspace.name, "--no-open"]));
  await page.locator(selector).first().waitFor();
  const runs = [];
  while (runs.length < RUNS) {
    await page.reload({ waitUntil: "commit" });
    runs.push(await page.evaluate(timeUntilDrawn, [selector, call]));
  }
  const median = (key) => Math.round(runs.map((run) => run[key]).sort((a, b) => a - b)[RUNS >> 1]);
  console.log(
    `${label}: ${median("total")} ms from the reload, of which ${median("call")} ms for the call`,
    `"${call}" and ${median("page")} ms to draw its answer.`,
    `The longest task over 50 ms took ${median("longestTask")} ms.`,
  );
  await page.context().close();
  await mirage.run("kill", workspace.name, "--discard");
}

const mirage = new Mirage();
const browser = await launchBrowser();
try {
  const line = `${"0123456789".repeat(10).slice(1)}\n`;
  for (const [megabytes, selector] of [
    [100, ".file .empty"],
    [30, ".hunk"],
  ]) {
    const large = await mirage.workspace({ seed: line.repeat(megabytes * 10_000) });
    await large.exec("cat seed > large.txt");
    await measure(`a new text file of ${megabytes} MB`, large, selector, "patch");
  }
  const many = await mirage.workspace();
  await many.exec(
    "for d in {1..100}; do mkdir $d; for f in {1..100}; do echo $f > $d/$f.txt; done; done",
  );
  await measure("10,000 changed files", many, "[role=treeitem]", "changes");
} finally {
  await browser.close();
  await mirage.stop();
}
