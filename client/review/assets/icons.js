// Small line drawings, on a grid of 16 by 16.

const SVG = "http://www.w3.org/2000/svg";
const CIRCLE = "M8 1.8a6.2 6.2 0 1 0 0 12.4A6.2 6.2 0 0 0 8 1.8z";

const DRAWINGS = {
  check: "M3 8.5l3.2 3.2L13 4.5",
  cross: "M4 4l8 8M12 4l-8 8",
  chevron: "M6 4l4 4-4 4",
  half: `${CIRCLE}M8 2v12M10 3v10M12 4v8`,
  warning: "M8 2.2l6.3 11.3H1.7zM8 6.5v3M8 11.5v.1",
  info: `${CIRCLE}M8 7.5V11M8 5v.1`,
  clock: `${CIRCLE}M8 4.5V8l2.3 1.5`,
  box: "M8 1.8l5.5 3v6.4l-5.5 3-5.5-3V4.8zM2.5 4.8L8 7.8l5.5-3M8 7.8v6.4",
  fork: "M4.5 2v8.5a1.8 1.8 0 1 0 .01 0M11.5 6.2a1.8 1.8 0 1 0-.01 0c0 2.6-2 4.2-5.2 5.7",
  publish: "M8 10.5V2.5M4.8 5.5L8 2.3l3.2 3.2M2.5 10.5v3h11v-3",
  revert: "M5.5 3L2.5 6l3 3M2.5 6H10a3.5 3.5 0 0 1 0 7H7",
  trash: "M2.5 4.5h11M6 4.5v-2h4v2M4 4.5l.6 9h6.8l.6-9",
  terminal: "M3 4.5L6.5 8 3 11.5M8.5 12H13",
  menu: "M2.5 4h11M2.5 8h11M2.5 12h11",
  moon: "M13.5 9.5A5.8 5.8 0 0 1 6.5 2.5a5.8 5.8 0 1 0 7 7z",
  keyboard: "M1.5 4h13v8.5h-13zM4.5 7h.1M8 7h.1M11.5 7h.1M5.5 10h5",
  file: "M3.5 1.8h6l3 3v9.4h-9zM9.5 1.8v3h3",
};

/** @typedef {keyof typeof DRAWINGS} IconName */

/** @param {IconName} name */
export function icon(name) {
  const path = document.createElementNS(SVG, "path");
  path.setAttribute("d", DRAWINGS[name]);
  const svg = document.createElementNS(SVG, "svg");
  svg.setAttribute("viewBox", "0 0 16 16");
  svg.setAttribute("class", `icon icon-${name}`);
  svg.setAttribute("aria-hidden", "true");
  svg.append(path);
  return svg;
}
