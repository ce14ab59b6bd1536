// What the page shows of files and of the journal, whatever an agent has put in them.

import assert from "node:assert/strict";
import { test } from "node:test";

import { mirage, openFile, openTab, press, publish, review, see } from "./driving.js";

const MARKUP = "<img src=x onerror=alert(1)>";

test("a change is shown in colours, in both layouts, with the script that made it", async (t) => {
  const job = await mirage.workspace({ "app.py": "def price():\n    return 30\n" });
  await job.exec("sed -i s/30/45/ app.py", "pricer");
  const page = await review(t, job);
  await see(page.locator(".added .syntax-keyword"), "return");
  assert.deepEqual(await page.locator(".edited").allTextContents(), ["30", "45"]);
  assert.equal(await page.locator(".hunk tr").count(), 2);
  await press(page, "Unified");
  assert.equal(await page.locator(".hunk tr").count(), 3);
  assert.match(
    await page.locator(".authors").innerText(),
    /\(pricer\)\s+sed -i s\/30\/45\/ app\.py/,
  );

  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await background();
  await page.keyboard.press("t");
  assert.notEqual(await background(), light);
  await page.keyboard.press("?");
  await see(page.getByRole("dialog"), "Next and previous file");
});

test("tables are shown by their rows, documents by their text and images as images", async (t) => {
  const job = await mirage.workspace({ "t.csv": "id,price\n1,3\n2,4\n" });
  const page = await review(t, job);
  await see(page, "Nothing to review");
  const picture = (width) => page.screenshot({ clip: { x: 0, y: 0, width, height: 10 } });
  job.writeSource("logo", await picture(20));
  job.writeSource("drafts/logo", await picture(30));
  const printer = await page.context().newPage();
  for (const [path, days] of [
    ["terms.pdf", 30],
    ["drafts/terms.pdf", 90],
  ]) {
    await printer.setContent(`<p>Pay within ${days} days.</p>`);
    job.writeSource(path, await printer.pdf());
  }
  await printer.close();
  await job.exec("cp drafts/* .; sed -i s/2,4/2,7/ t.csv");
  await job.exec("(echo a,b,c,d,e; seq 900 | sed 's/$/,b,c,d,e/') > long.csv");
  await page.reload();

  await openFile(page, "t.csv");
  assert.deepEqual(await page.locator(".rows del, .rows ins").allTextContents(), ["4", "7"]);
  await press(page, "Lines");
  await see(page.locator(".hunk .added"), "2,7");
  await openFile(page, "long.csv");
  await press(page, "Show more rows");
  assert.equal(await page.locator(".rows tbody tr").count(), 900);
  await openFile(page, "terms.pdf");
  assert.deepEqual(await page.locator(".edited").allTextContents(), ["30", "90"]);
  await openFile(page, "logo");
  await see(page.locator("figure").first(), "20 × 10");
  await see(page.locator("figure").last(), "30 × 10");
});

test("hostile names, contents, scripts and messages stay text", async (t) => {
  const job = await mirage.workspace();
  const svg = '<svg xmlns="http://www.w3.org/2000/svg" onload="alert(1)"/>';
  const script = String.raw`# ${MARKUP}
    echo '${MARKUP}' > '${MARKUP}.txt'
    echo '<script>alert(1)</script>' > page.html
    echo '${svg}' > drawing.svg
    printf '%s\0' '${svg}' > fake.png
    printf 'id,${MARKUP}\n1,${MARKUP}\n' > cells.csv
    printf 'safe \342\200\256 evil \033[2K\r\n@@ -1 +1 @@\n' > "$(printf 'two\nlines\342\200\256.txt')"
    echo x > __proto__`;
  await job.exec(script, "<b>label</b>");
  const page = await review(t, job);
  const assertNoMarkup = async () => {
    assert.equal(await page.locator("main :is(img, script, iframe, b, [onload])").count(), 0);
    assert.doesNotMatch(await page.locator("body").textContent(), /\u202e|\r/);
  };
  for (const [name, shown] of [
    [`${MARKUP}.txt`, MARKUP],
    ["page.html", "<script>alert(1)</script>"],
    ["drawing.svg", svg],
    ["fake.png", "It is binary"],
    ["cells.csv", MARKUP],
    ["two\\nlinesU+202E.txt", "safe U+202E evil U+001B[2K\\r"],
    ["__proto__", "Line 1"],
  ]) {
    await openFile(page, name);
    await see(page.locator(".file-body > .stack"), shown);
    await assertNoMarkup();
  }
  await see(page.locator(".authors"), "<b>label</b>");

  await press(page, "Approve all");
  await press(await publish(page, "Published 7 paths", MARKUP), "Done");
  for (const tab of ["Publications", "Timeline"]) {
    await openTab(page, tab);
    await see(page.locator(".card > header, .card > .block"), MARKUP);
    await assertNoMarkup();
  }
});

test("a long list draws only the rows in view, and a long diff says that it is cut", async (t) => {
  const job = await mirage.workspace();
  await job.exec("seq 100000 > big.txt; for n in {1000..1499}; do echo $n > file$n; done");
  const page = await review(t, job, { viewport: { width: 400, height: 800 } });
  await see(page, "501 changes");
  await see(page, "of this diff is loaded");
  const drawn = await page.locator(".hunk tr").count();
  await press(page, "Show more");
  assert.ok(drawn < (await page.locator(".hunk tr").count()));
  assert.ok((await page.getByRole("treeitem").count()) < 60);
  await page.getByRole("tree").evaluate((tree) => tree.scrollTo(0, tree.scrollHeight));
  await openFile(page, "file1499");
  await page.getByLabel("Filter files").fill("file120");
  await press(page, "Approve all");
  await see(page, "10 approved");
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 400);
});

test("the timeline shows a script as it starts, and cancels it", async (t) => {
  const job = await mirage.workspace();
  const page = await review(t, job);
  await openTab(page, "Timeline");
  await see(page, "called CreateWorkspace");
  const { child, ended } = mirage.start(["exec", job.name, "sleep 600"]);
  child.stdin.end();
  await see(page.locator(".entry.running"), "sleep 600");
  await press(page, "Cancel");
  await press(page, "Cancel the script");
  const [exitCode] = await ended;
  assert.notEqual(exitCode, 0);
  await see(page.locator(".entry.failed"), "cancelled");
});

test("a table hides neither the file it replaces, a changed comment nor a long cell", async (t) => {
  const padding = "x".repeat(600);
  const job = await mirage.workspace({
    "draft.csv": "id,price\n1,3\n",
    "final.csv": "id,price\n1,8\n",
    "noted.csv": "# by hand\nid,price\n1,3\n",
    "wide.csv": `id,text\n1,${padding}old\n`,
  });
  await job.exec("mv draft.csv final.csv; sed -i s/old/new/ wide.csv");
  await job.exec("sed -i -e s/hand/script/ -e s/1,3/1,4/ noted.csv");
  const page = await review(t, job);
  await openFile(page, "final.csv");
  assert.deepEqual(await page.locator(".rows del, .rows ins").allTextContents(), ["8", "3"]);
  await openFile(page, "noted.csv");
  await see(page.locator(".hunk .added"), "# by script");
  await openFile(page, "wide.csv");
  await press(page.locator(".rows ins"), "103 more characters…");
  assert.equal(await page.locator(".rows ins").textContent(), `${padding}new`);
});

test("the mode of a folder is shown when a repository below it has changed", async (t) => {
  const job = await mirage.workspace({ "project/.git/HEAD": "ref: refs/heads/main\n" });
  await job.exec("chmod 777 project; echo 'ref: refs/heads/other' > project/.git/HEAD");
  const page = await review(t, job);
  await openFile(page, "project/");
  await see(page.locator(".file"), "mode becomes 777");
});
