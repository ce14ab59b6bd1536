// One Mirage and one browser for a file's tests, and the steps that a person takes on the page.

import assert from "node:assert/strict";
import { after } from "node:test";

import { Mirage, launchBrowser, newPage } from "./setup.js";

export const mirage = new Mirage({ MIRAGE_REVERT_BUDGET: "1M" });
const browser = await launchBrowser();

after(async () => {
  await browser.close();
  await mirage.stop();
});

/** Opens a link. The test fails if the page throws, or breaks its content policy. */
export async function visit(t, link, options) {
  const { page, faults } = await newPage(browser, options);
  t.after(async () => {
    await page.context().close();
    assert.deepEqual(faults, []);
  });
  await page.goto(link);
  return page;
}

/** Runs `mirage review` on a workspace, and opens its link. */
export async function review(t, workspace, options) {
  return visit(t, await mirage.review([workspace.name, "--no-open"]), options);
}

/** Waits until a text is shown. */
export function see(within, text) {
  return within.getByText(text).first().waitFor();
}

export function press(within, name) {
  return within.getByRole("button", { name, exact: true }).click();
}

export function openTab(page, name) {
  return page.getByRole("navigation", { name: "Tabs" }).getByRole("link", { name }).click();
}

/** Selects a file in the tree, and waits for its difference. */
export async function openFile(page, name) {
  await page.getByRole("treeitem").filter({ hasText: name }).click();
  await page.locator(".pane .loading").waitFor({ state: "detached" });
}

/** Publishes what is approved, and waits for the dialog to say `outcome`. It leaves the dialog open. */
export async function publish(page, outcome, message = "") {
  await page.locator(".toolbar").getByRole("button", { name: "Publish" }).click();
  const dialog = page.getByRole("dialog");
  await dialog.getByLabel("Message").fill(message);
  await press(dialog, "Publish");
  await see(dialog, outcome);
  return dialog;
}

/** The lines "line 1" to "line 30", with some of them replaced. */
export function numberedLines(replaced = {}) {
  return Array.from(
    { length: 30 },
    (_, index) => `${replaced[index + 1] ?? `line ${index + 1}`}\n`,
  ).join("");
}
