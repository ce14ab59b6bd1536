// An image before and after.

import { fetchImage } from "./api.js";
import { el, fill } from "./dom.js";
import { size } from "./format.js";

/**
 * @param {string} label
 * @param {Blob} blob
 * @param {AbortSignal} signal
 */
function figure(label, blob, signal) {
  const url = URL.createObjectURL(blob);
  signal.addEventListener("abort", () => URL.revokeObjectURL(url));
  const facts = el("span", { class: "muted" });
  /** @type {HTMLImageElement} */
  const image = el("img", {
    src: url,
    alt: label,
    onload: () => fill(facts, `${image.naturalWidth} × ${image.naturalHeight}, ${size(blob.size)}`),
    onerror: () => fill(facts, "It starts as an image does, but cannot be drawn."),
  });
  return el("figure", {}, el("figcaption", {}, label, facts), image);
}

/**
 * Both sides of a file, or null if neither is a raster image.
 * @param {FileRequest} file
 * @param {ListedFile["change"]} change
 * @param {AbortSignal} signal
 */
export async function imagesView(file, change, signal) {
  const [before, after] = await Promise.all([
    change === "added" ? undefined : fetchImage(file, "before", signal),
    change === "deleted" ? undefined : fetchImage(file, "after", signal),
  ]);
  if (!before && !after) return null;
  const figures = Object.entries({ Before: before, After: after }).map(([label, blob]) => {
    if (blob === undefined) return null;
    if (blob) return figure(label, blob, signal);
    return el("figure", {}, el("figcaption", {}, label), el("p", {}, "This side is not an image."));
  });
  return el("div", { class: "images" }, figures);
}
