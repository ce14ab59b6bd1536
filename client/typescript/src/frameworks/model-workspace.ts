/** What the adapters of all frameworks do in the same way on a model's behalf. */

import { posix } from "node:path";

import type { Data } from "../bytes.js";
import { MirageError } from "../errors.js";
import type { ScriptOptions } from "../exec.js";
import type { Stat, WriteOptions } from "../files.js";
import type { Workspace } from "../workspace.js";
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
  async read(path: string): Promise<Buffer> {
    const bytes = await this.workspace.readFile(path, { length: MAX_FILE_BYTES + 1 });
    if (bytes.length > MAX_FILE_BYTES) {
      throw new MirageError("EFBIG", "it has more than 64 MiB: use the shell", path);
    }
    return bytes;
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
  write(path: string, content: Data, options?: WriteOptions): Promise<void> {
    return this.withParents(path, () => this.workspace.writeFile(path, content, options));
  }

  /** Replaces the file that `stat` describes, and keeps its encoding, mark and line ends. */
  async replaceText(path: string, text: string, stat: Stat): Promise<void> {
    const { format } = decode(await this.read(path), path);
    const bytes = encodeReplacement(text, format);
    await this.workspace.writeFile(path, bytes, { expectedVersion: stat.version });
  }
}
