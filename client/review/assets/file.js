// The difference in one file, in whichever form suits it: lines, rows, text or images.

import { call, isStale } from "./api.js";
import { button, el, fill, segmented, shortList } from "./dom.js";
import { changeMark, size } from "./format.js";
import { languageOf } from "./highlight.js";
import { hunksView } from "./hunks.js";
import { imagesView } from "./images.js";
import { bindKeys } from "./keys.js";
import { emptyState, failedState, loading, notice } from "./notices.js";
import { parsePatch } from "./patch.js";
import { diffLayout, narrowScreen, setDiffLayout } from "./preferences.js";
import { tableView } from "./table.js";

/** @import { Child } from "./dom.js" */
/** @import { Hunk } from "./patch.js" */

/** How many bytes of a patch are fetched at first, and the most that the server gives. */
const FIRST_LIMIT = 256 << 10;
const LAST_LIMIT = 8 << 20;

/**
 * What a review adds to the file's view.
 * @typedef {object} Extras
 * @property {Child} [actions] Buttons for the header.
 * @property {Child[]} [above] What stands between the header and the difference.
 * @property {(hunks: Hunk[], isComplete: boolean) => (hunk: Hunk, section: HTMLElement) => Node | null} [hunkControls]
 * @property {() => Node} [onstale] Gives what to show if the file has been written again.
 */

/** @param {ListedFile} file */
function heading(file) {
  const split = file.path.lastIndexOf("/") + 1;
  const folder = el("span", { class: "muted" }, file.path.slice(0, split));
  const from =
    file.moved_from && el("span", { class: "muted" }, el("bdi", {}, file.moved_from), " → ");
  return el(
    "h2",
    {},
    changeMark(file),
    el("span", {}, from, el("bdi", {}, folder, file.path.slice(split))),
  );
}

/** @param {string[]} sentences */
function notes(sentences) {
  const capital = (/** @type {string} */ text) => text.charAt(0).toUpperCase() + text.slice(1);
  return sentences.length > 0 && notice("info", shortList(sentences, capital));
}

/**
 * Whether the stored lines may show what the rows or the text do not, such as a changed comment.
 * @param {Content | undefined} content
 */
function mayHideChanges(content) {
  if (!content || content.kind === "skipped") return false;
  if (content.notes.length > 0) return true;
  if (content.kind === "document") return content.hunks === "";
  return content.rows.length === 0;
}

/**
 * @param {ListedFile} file
 * @param {FileRequest} request
 * @param {Extras} extras
 * @param {AbortSignal} signal
 */
export function fileView(file, request, extras, signal) {
  const counts = el("span", { class: "counts" });
  const switches = el("div", { class: "switches" });
  const body = el("div", { class: "stack" });
  const header = el("header", {}, heading(file), counts, extras.actions);
  let limit = FIRST_LIMIT;
  /** @type {boolean | undefined} */
  let wantsLines;
  /** @type {PatchReply | undefined} */
  let patch;
  /** @type {Content | undefined} */
  let content;
  /** @type {Node | null | undefined} */
  let images;

  async function load() {
    fill(body, loading("Loading the difference…"));
    try {
      /** @type {PatchReply} */
      const reply = await call("patch", { file: request, limit }, signal);
      const hasOtherBytes = reply.is_summary || reply.added + reply.removed > 0;
      // A move over another file is compared with the file that it replaces, as its patch is.
      const sides = { ...request, moved_from: reply.moved_from };
      if (reply.content_kind && hasOtherBytes) content ??= await call("content", sides, signal);
      else if (reply.is_summary) images ??= await imagesView(sides, file.change, signal);
      wantsLines ??= mayHideChanges(content);
      patch = reply;
      draw();
    } catch (error) {
      if (signal.aborted) return;
      const stale = isStale(error) && extras.onstale?.();
      fill(body, stale || failedState("This difference cannot be shown", error, load));
    }
  }

  /** @param {"split" | "unified"} layout */
  function chooseLayout(layout) {
    setDiffLayout(layout);
    draw();
  }

  /** @param {string} form */
  function chooseForm(form) {
    wantsLines = form === "lines";
    draw();
  }

  function draw() {
    if (!patch) return;
    const parsed = parsePatch(patch.text, file.path, patch.is_cut);
    const hasLines = parsed.hunks.length > 0;
    const compared = content?.kind === "skipped" ? undefined : content;
    const shown = wantsLines && hasLines ? undefined : compared;
    const drawsHunks = shown ? shown.kind === "document" : hasLines;
    const contentLabel = compared?.kind === "table" ? "Rows" : "Text";
    fill(
      counts,
      hasLines && el("span", { class: "plus" }, `+${patch.added.toLocaleString("en")}`),
      hasLines && el("span", { class: "minus" }, `−${patch.removed.toLocaleString("en")}`),
      !hasLines && !!file.size && el("span", { class: "muted" }, size(file.size)),
    );
    fill(
      switches,
      compared &&
        hasLines &&
        segmented(
          [
            ["content", contentLabel],
            ["lines", "Lines"],
          ],
          shown ? "content" : "lines",
          chooseForm,
        ),
      drawsHunks &&
        !narrowScreen.matches &&
        segmented(
          [
            ["split", "Side by side"],
            ["unified", "Unified"],
          ],
          diffLayout(),
          chooseLayout,
        ),
    );
    fill(
      body,
      notes([...parsed.facts, ...(shown?.notes ?? [])]),
      content?.kind === "skipped" &&
        notice("warning", `Its content is not compared: ${content.reason}.`),
      shown ? drawContent(shown) : drawBytes(patch, parsed),
    );
  }

  /** @param {Exclude<Content, {kind: "skipped"}>} shown */
  function drawContent(shown) {
    if (shown.kind === "table") return tableView(shown);
    const { hunks } = parsePatch(shown.hunks, file.path);
    if (hunks.length > 0) {
      return hunksView(hunks, { layout: diffLayout(), language: languageOf("md") });
    }
    return emptyState(
      "file",
      "Its text is the same",
      el("p", {}, "Something else in it has changed."),
    );
  }

  /**
   * @param {PatchReply} reply
   * @param {ReturnType<typeof parsePatch>} parsed
   * @returns {Child[]}
   */
  function drawBytes(reply, { hunks, facts, isDivisible }) {
    if (images) return [images];
    if (reply.is_summary) {
      const why = "It is binary, or over 32 MiB, so its lines are not shown.";
      return [emptyState("file", "This file differs", el("p", {}, why))];
    }
    if (hunks.length === 0) {
      const what = file.kind === "directory" ? "folder" : "file";
      const title = `This ${what} is ${file.change}`;
      return [
        facts.length === 0 &&
          emptyState("file", title, el("p", {}, "It has no lines that differ.")),
      ];
    }
    const controls = isDivisible ? extras.hunkControls?.(hunks, !reply.is_cut) : undefined;
    const lines = hunksView(hunks, {
      layout: diffLayout(),
      language: languageOf(file.path),
      controls,
    });
    return [reply.is_cut && cutNotice(), lines];
  }

  function cutNotice() {
    const loadAll = () => {
      limit = LAST_LIMIT;
      load();
    };
    const more =
      limit < LAST_LIMIT
        ? button("small", loadAll, `Load up to ${size(LAST_LIMIT)}`)
        : el("span", {}, el("code", {}, "mirage diff"), " prints all of it.");
    const text = `Only the first ${size(limit)} of this diff is loaded. A decision on the file covers the rest too. `;
    return notice("warning", text, more);
  }

  bindKeys({ s: () => chooseLayout(diffLayout() === "split" ? "unified" : "split") }, signal);
  narrowScreen.addEventListener("change", draw, { signal });
  if (file.summary && file.kind === "directory") {
    fill(body, notice("info", `The objects and refs of a git repository: ${file.summary}`));
  } else load();
  const below = el("div", { class: "file-body stack" }, extras.above ?? [], switches, body);
  return el("article", { class: "file" }, header, below);
}
