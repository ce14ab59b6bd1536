// A tree of changed files. Only the rows in view are elements, so its size does not matter.

import { el, fill } from "./dom.js";
import { changeMark } from "./format.js";
import { icon } from "./icons.js";

/** In pixels, as in the style sheet. */
const ROW_HEIGHT = 28;

/** How many rows are drawn beyond each edge of the view. */
const MARGIN_ROWS = 10;

/**
 * A file or a folder. A folder has a `file` if it is a change itself.
 * @template File
 * @typedef {{name: string, path: string, file: File | null, children: Map<string, Branch<File>> | null}} Branch
 */

/**
 * @template {ListedFile} File
 * @param {File[]} files
 */
function grow(files) {
  /** @type {Branch<File>} */
  const root = { name: "", path: "", file: null, children: null };
  for (const file of files) {
    let branch = root;
    for (const name of file.path.slice(1).split("/")) {
      branch.children ??= new Map();
      let child = branch.children.get(name);
      if (!child) {
        child = { name, path: `${branch.path}/${name}`, file: null, children: null };
        branch.children.set(name, child);
      }
      branch = child;
    }
    branch.file = file;
  }
  return root;
}

/**
 * The rows below a folder, with folders first. Folders that hold only each other share a row.
 * @template File
 * @param {Branch<File>} folder
 * @param {Set<string>} collapsed
 * @param {{branch: Branch<File>, label: string, depth: number}[]} rows
 */
function flatten(folder, collapsed, depth = 0, rows = []) {
  const children = [...(folder.children?.values() ?? [])];
  for (let branch of children.filter((child) => child.children)) {
    let label = branch.name;
    while (!branch.file && branch.children?.size === 1) {
      const [only] = branch.children.values();
      if (!only.children) break;
      branch = only;
      label += `/${only.name}`;
    }
    rows.push({ branch, label, depth });
    if (!collapsed.has(branch.path)) flatten(branch, collapsed, depth + 1, rows);
  }
  for (const branch of children.filter((child) => !child.children)) {
    rows.push({ branch, label: branch.name, depth });
  }
  return rows;
}

/** @template {ListedFile} File */
export class FileTree {
  /** @type {File | null} */
  selected = null;

  /** @type {File[]} The files that pass the filter. */
  listed = [];

  /** @type {File[]} */
  #files = [];
  #root = grow(this.#files);
  /** @type {Set<string>} */
  #collapsed = new Set();
  #rows = flatten(this.#root, this.#collapsed);
  #canvas = el("div", { class: "tree-canvas" });
  #scroller = el(
    "div",
    { class: "tree", role: "tree", "aria-label": "Changed files" },
    this.#canvas,
  );
  #filter = el("input", {
    type: "search",
    placeholder: "Filter files",
    "aria-label": "Filter files",
  });
  element = el("div", { class: "files" }, this.#filter, this.#scroller);
  #onselect;
  #decorate;

  /**
   * @param {(file: File) => void} onselect
   * @param {(file: File) => Node | null} decorate Gives what stands at the end of a file's row.
   */
  constructor(onselect, decorate = () => null) {
    this.#onselect = onselect;
    this.#decorate = decorate;
    this.#scroller.addEventListener("scroll", () => this.draw());
    new ResizeObserver(() => this.draw()).observe(this.#scroller);
    this.#filter.addEventListener("input", () => this.#applyFilter());
    this.#filter.addEventListener("keydown", ({ key }) => {
      if (key === "Enter" || key === "Escape") this.#filter.blur();
    });
  }

  /** The keys that move in the tree. */
  keys() {
    return { j: () => this.step(1), k: () => this.step(-1), "/": () => this.#filter.focus() };
  }

  /**
   * Shows other files. The same path stays selected if it is among them.
   * @param {File[]} files
   */
  show(files) {
    this.#files = files;
    this.#applyFilter();
    const same = files.find(({ path }) => path === this.selected?.path);
    const firstFile = this.#rows.find(({ branch }) => !branch.children)?.branch.file;
    const chosen = same ?? firstFile ?? files.at(0);
    if (chosen) this.#select(chosen);
  }

  /**
   * Selects the next file, or with -1 the previous one.
   * @param {1 | -1} direction
   */
  step(direction) {
    const files = this.#rows.flatMap(({ branch }) => branch.file ?? []);
    const next = files[files.findIndex((file) => file === this.selected) + direction];
    if (next) this.#select(next);
  }

  draw() {
    const { scrollTop, clientHeight } = this.#scroller;
    const first = Math.max(0, Math.floor(scrollTop / ROW_HEIGHT) - MARGIN_ROWS);
    const end = Math.ceil((scrollTop + clientHeight) / ROW_HEIGHT) + MARGIN_ROWS;
    const rows = this.#rows.slice(first, end).map(({ branch, label, depth }, index) => {
      const row = this.#row(branch, label, depth);
      row.style.top = `${(first + index) * ROW_HEIGHT}px`;
      return row;
    });
    const nothing = this.#rows.length === 0 && el("p", { class: "muted" }, "No file matches.");
    fill(this.#canvas, rows, nothing);
  }

  #applyFilter() {
    const wanted = this.#filter.value.toLowerCase();
    this.listed = this.#files.filter(({ path }) => path.toLowerCase().includes(wanted));
    this.#root = grow(this.listed);
    this.#layOut();
  }

  #layOut() {
    this.#rows = flatten(this.#root, this.#collapsed);
    this.#canvas.style.height = `${this.#rows.length * ROW_HEIGHT}px`;
    this.draw();
  }

  /** @param {File} file */
  #select(file) {
    this.selected = file;
    const top = this.#rows.findIndex(({ branch }) => branch.file === file) * ROW_HEIGHT;
    const { scrollTop, clientHeight } = this.#scroller;
    if (top >= 0 && clientHeight > 0) {
      this.#scroller.scrollTop = Math.min(
        top,
        Math.max(scrollTop, top + ROW_HEIGHT - clientHeight),
      );
    }
    this.draw();
    this.#onselect(file);
  }

  /** @param {string} path */
  #toggle(path) {
    if (!this.#collapsed.delete(path)) this.#collapsed.add(path);
    this.#layOut();
  }

  /**
   * @param {Branch<File>} branch
   * @param {string} label
   * @param {number} depth
   */
  #row({ path, file, children }, label, depth) {
    /** @param {Event} event */
    const toggle = (event) => {
      event.stopPropagation();
      this.#toggle(path);
    };
    const isFolder = children || file?.kind === "directory";
    const attributes = {
      role: "treeitem",
      title: path,
      "aria-level": String(depth + 1),
      "aria-selected": String(file !== null && file === this.selected),
      "aria-expanded": children ? String(!this.#collapsed.has(path)) : undefined,
      onclick: file ? () => this.#select(file) : toggle,
    };
    const row = el(
      "div",
      attributes,
      children && el("span", { class: "twisty", onclick: toggle }, icon("chevron")),
      file && changeMark(file),
      el("span", { class: "name" }, label, isFolder && "/"),
      file && this.#decorate(file),
    );
    row.style.setProperty("--depth", String(depth));
    return row;
  }
}
