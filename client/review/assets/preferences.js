// The theme and the layout of diffs, which the browser remembers.

const THEME = "mirage-theme";
const LAYOUT = "mirage-layout";

/** Below this width there is no room for two sides. The style sheets have the same one. */
export const narrowScreen = matchMedia("(max-width: 860px)");

/** Until a theme is chosen, the style sheet follows the system's. */
export function applyTheme() {
  const theme = localStorage.getItem(THEME);
  if (theme) document.documentElement.dataset.theme = theme;
}

export function toggleTheme() {
  const ofSystem = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const current = localStorage.getItem(THEME) ?? ofSystem;
  localStorage.setItem(THEME, current === "dark" ? "light" : "dark");
  applyTheme();
}

/** @returns {"split" | "unified"} */
export function diffLayout() {
  return narrowScreen.matches || localStorage.getItem(LAYOUT) === "unified" ? "unified" : "split";
}

/** @param {"split" | "unified"} layout */
export function setDiffLayout(layout) {
  localStorage.setItem(LAYOUT, layout);
}
