/** What the adapters of all frameworks do in the same way on a model's behalf. */

import { posix } from "node:path";

import { type Data, toBuffer } from "../bytes.js";
import { MirageError } from "../errors.js";
import type { ScriptOptions } from "../exec.js";
import type { Stat, WriteOptions } from "../files.js";
import type { Workspace } from "../workspace.js";
import { SeenFiles } from "./seen-files.js";
import { decode, encodeReplacement } from "./text.js";

export interface AdapterOptions {
  /** Where scripts start, and what relative paths are relative to. The default is `/`. */
  cwd?: string;
  /** Names the agent in the journal. */
  agentId?: string;
  /** How long a script may run. The default is two minutes. */
  timeoutMs?: number;
}

const DEFAULT_TIMEOUT_MS = 120_000;

/** A file tool holds a whole file in memory, and a mount may have objects of any size. */
const MAX_FILE_BYTES = 64 << 20;

export function hasCode(error: unknown, ...codes: string[]): error is MirageError {
  return error instanceof MirageError && codes.includes(error.code);
}

export class ModelWorkspace {
  /** Its calls are marked as a model's, so the data plane lets none of them sync. */
  readonly workspace: Workspace;
  readonly cwd: string;
  readonly scriptOptions: ScriptOptions;
  readonly seen = new SeenFiles();

  constructor(workspace: Workspace, options: AdapterOptions) {
    const { cwd = "/", agentId, timeoutMs = DEFAULT_TIMEOUT_MS } = options;
    const marked = workspace.forModel();
    this.workspace = agentId === undefined ? marked : marked.forAgent(agentId);
    this.cwd = posix.resolve("/", cwd);
    this.scriptOptions = { cwd: this.cwd, agentId, timeoutMs };
  }

  absolute(path: string): string {
    return posix.resolve(this.cwd, path);
  }

  async statIfPresent(path: string, options?: { noFollow: boolean }): Promise<Stat | undefined> {
    try {
      return await this.workspace.stat(path, options);
    } catch (error) {
      if (hasCode(error, "ENOENT", "ENOTDIR")) return undefined;
      throw error;
    }
  }

  /** A file's stored bytes, never its preview. A view is read too, if the path names one. */
  async read(path: string, { peek = false } = {}): Promise<Buffer> {
    const bytes = await this.workspace.readFile(path, { length: MAX_FILE_BYTES + 1, peek });
    if (bytes.length > MAX_FILE_BYTES) {
      throw new MirageError("EFBIG", "it has more than 64 MiB: use the shell", path);
    }
    return bytes;
  }

  /** Throws if `path` names a view. A write there would make a file that hides the view. */
  async refuseView(path: string): Promise<void> {
    if (!posix.basename(path).includes("@")) return;
    if (await this.statIfPresent(path)) return;
    try {
      await this.workspace.readFile(path, { length: 1 });
    } catch (error) {
      if (hasCode(error, "ENOENT", "ENOTDIR")) return;
      throw error;
    }
    throw new MirageError("EINVAL", "it is a view of another file, so change that one", path);
  }

  /** Does `create`, and makes the directories above `path` if it needs them. */
  async withParents(path: string, create: () => Promise<unknown>): Promise<void> {
    try {
      await create();
    } catch (error) {
      if (!hasCode(error, "ENOENT")) throw error;
      await this.workspace.mkdir(posix.dirname(path), { recursive: true });
      await create();
    }
  }

  /** Writes exactly this content, and makes the directories above it. */
  async write(path: string, content: Data, options: WriteOptions = {}): Promise<void> {
    await this.refuseView(path);
    await this.withParents(path, () => this.workspace.writeFile(path, content, options));
    if (options.append) this.seen.forget(path);
    else this.seen.noteWhole(path, toBuffer(content));
  }

  /** Replaces the file that `stat` describes, and keeps its encoding, mark and line ends. */
  async replaceText(path: string, text: string, stat: Stat): Promise<void> {
    // The model is not shown these bytes, so they must not settle a conflict.
    const old = await this.read(path, { peek: true });
    const { format } = decode(old, path);
    this.seen.checkReplaceable(path, old);
    const bytes = encodeReplacement(text, format);
    // Naming a version says that the text was made from it, which settles a conflict too.
    const expectedVersion = this.seen.has(path) ? stat.version : undefined;
    await this.workspace.writeFile(path, bytes, { expectedVersion });
    this.seen.noteWhole(path, bytes);
  }
}
