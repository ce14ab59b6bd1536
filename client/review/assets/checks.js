// The checks of a workspace, as a sync runs them.

import { block, el, fill } from "./dom.js";
import { highlightShell } from "./highlight.js";
import { icon } from "./icons.js";

export class CheckList {
  element = el("div", { class: "checks" });

  /** @type {Map<string, {script: string, progress?: CheckProgress}>} */
  #checks = new Map();

  /** @param {{name: string, script: string}[]} checks */
  show(checks) {
    this.#checks = new Map(checks.map(({ name, script }) => [name, { script }]));
    this.#draw();
  }

  /** @param {CheckProgress} progress */
  update(progress) {
    this.#checks.set(progress.name, {
      script: this.#checks.get(progress.name)?.script ?? "",
      progress,
    });
    this.#draw();
  }

  /** A sync that goes ahead without running a check has found that it passed for these very changes. */
  passRest() {
    for (const [name, check] of this.#checks) check.progress ??= { name, exit_code: 0, output: "" };
    this.#draw();
  }

  #draw() {
    const rows = [...this.#checks].map(([name, { script, progress }]) => {
      const { style, mark, words } = describe(progress);
      const summary = el("summary", {}, mark, el("strong", { class: "name" }, name), words);
      const details = style === "failed" ? progress?.output : "";
      const attributes = { class: style, open: style === "failed" };
      return el(
        "details",
        attributes,
        summary,
        block(script, highlightShell),
        details && block(details),
      );
    });
    fill(this.element, rows);
  }
}

/** @param {CheckProgress | undefined} progress */
function describe(progress) {
  if (!progress) return { style: "waiting", mark: icon("clock"), words: "must pass first" };
  const code = progress.exit_code;
  if (code === null) {
    return { style: "running", mark: el("span", { class: "spinner" }), words: "running" };
  }
  if (code === 0) return { style: "passed", mark: icon("check"), words: "passed" };
  return { style: "failed", mark: icon("cross"), words: `failed with exit code ${code}` };
}
