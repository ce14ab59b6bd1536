// Mirage and Chromium for a test, each in a temporary directory of its own.

import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { promisify } from "node:util";

import { chromium } from "playwright-core";

const top = resolve(import.meta.dirname, "../../..");
const binary = resolve(top, process.env.MIRAGE_BIN_DIR ?? "target/debug", "mirage");

/** A debug build on a busy machine is slow, and no test is about speed. In milliseconds. */
const WAIT_TIMEOUT = 60_000;

/** A per-user server, with the directory that its workspaces mount. */
export class Mirage {
  root = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), "mirage-")));
  #children = [];
  #workspaces = 0;
  #settings;

  /** `settings` are variables for every command, and so for the server that the first one starts. */
  constructor(settings = {}) {
    this.#settings = settings;
  }

  #options(variables = {}) {
    const home = join(this.root, "home");
    const env = {
      PATH: process.env.PATH,
      HOME: home,
      MIRAGE_HOME: home,
      ...this.#settings,
      ...variables,
    };
    return { env, cwd: this.root };
  }

  /** Runs a command, and gives what it prints. It throws if that fails. */
  async run(...args) {
    const options = { ...this.#options(), maxBuffer: Infinity };
    const running = promisify(execFile)(binary, args, options);
    running.child.stdin.end();
    return (await running).stdout.trim();
  }

  /** Starts a command, which runs until it ends or `stop` is called. */
  start(args, variables) {
    const child = spawn(binary, args, { ...this.#options(variables), stdio: "pipe" });
    const ended = once(child, "close");
    this.#children.push({ child, ended });
    return { child, ended };
  }

  /** Starts `mirage review`, and gives the link that it prints. */
  async review(args, variables) {
    const { child, ended } = this.start(["review", ...args], variables);
    let errors = "";
    child.stderr.on("data", (data) => (errors += data));
    const printed = once(createInterface(child.stdout), "line");
    const [link] = await Promise.race([printed, ended.then(() => [])]);
    if (!link) throw new Error(errors);
    return link;
  }

  /** Makes a workspace with a new directory at /d, which has these files. */
  async workspace(files = {}, name = `job${++this.#workspaces}`) {
    const workspace = new Workspace(this, name, join(this.root, name));
    fs.mkdirSync(workspace.directory);
    for (const [path, content] of Object.entries(files)) workspace.writeSource(path, content);
    await this.run("mount", `${workspace.directory}@write:/d`, "--name", name);
    return workspace;
  }

  async stop() {
    for (const { child, ended } of this.#children) {
      child.kill("SIGKILL");
      await ended;
    }
    await this.run("quit");
    fs.rmSync(this.root, { recursive: true });
  }
}

class Workspace {
  constructor(mirage, name, directory) {
    this.mirage = mirage;
    this.name = name;
    this.directory = directory;
  }

  /** Runs a script in /d, as an agent would. */
  exec(script, label = "writer") {
    return this.mirage.run("exec", this.name, "--agent-id", label, "--cwd", "/d", "--", script);
  }

  async fork(name) {
    await this.mirage.run("fork", this.name, "--name", name);
    return new Workspace(this.mirage, name, this.directory);
  }

  /** The paths that are staged. */
  async staged() {
    return JSON.parse(await this.mirage.run("status", this.name, "--json")).map(({ path }) => path);
  }

  writeSource(path, content) {
    const file = join(this.directory, path);
    fs.mkdirSync(dirname(file), { recursive: true });
    fs.writeFileSync(file, content);
  }

  /** What the source has at a path, or null. */
  source(path) {
    const file = join(this.directory, path);
    return fs.existsSync(file) ? fs.readFileSync(file, "utf8") : null;
  }
}

/** Starts the browser that MIRAGE_CHROMIUM names, or else the one on PATH. */
export function launchBrowser() {
  const onPath = process.env.PATH.split(delimiter).map((folder) => join(folder, "chromium"));
  const executablePath = process.env.MIRAGE_CHROMIUM ?? onPath.find(fs.existsSync);
  if (!executablePath) throw new Error("install chromium, or set MIRAGE_CHROMIUM");
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
}

/** A tab with storage of its own. Its `faults` are the errors that the page has not handled. */
export async function newPage(browser, options = {}) {
  const context = await browser.newContext({ viewport: { width: 1280, height: 800 }, ...options });
  context.setDefaultTimeout(WAIT_TIMEOUT);
  const page = await context.newPage();
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("dialog", (dialog) => faults.push(`a script has opened a dialog: ${dialog.message()}`));
  page.on("console", (message) => {
    if (/Content Security Policy|Trusted/.test(message.text())) faults.push(message.text());
  });
  return { page, faults };
}
