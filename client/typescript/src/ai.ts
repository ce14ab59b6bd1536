/** A workspace as tools for the Vercel AI SDK. This entry point needs the packages `ai` and `zod`. */

import { randomUUID } from "node:crypto";
import { posix } from "node:path";

import { tool, type ToolSet } from "ai";
import { z } from "zod";

import { MirageError } from "./errors.js";
import type { ExecOptions } from "./exec.js";
import type { WorkspaceInfo } from "./mounts.js";
import type { Workspace } from "./workspace.js";

export interface ToolOptions {
  /** Let the model publish, with the tool `sync` or from its shell. It never overwrites a conflict. */
  allowSync?: boolean;
  /** Another name for `allowSync`. */
  sync?: boolean;
  /** The session that keeps the shell's directory, variables and functions. The default is `ai`. */
  session?: string;
  /** Names the agent in the journal. Its `undo` reverts only what was done under this id. */
  agentId?: string;
  /** About the most bytes in a reply. The default is 30,000. */
  outputBudget?: number;
  /** How long a script may run. The default is two minutes. */
  timeoutMs?: number;
}

const MAX_MOUNTS_SHOWN = 50;

function describeShell({ mounts, syncPolicy }: WorkspaceInfo, allowSync: boolean): string {
  const lines = mounts.map(({ prefix, source, mode }) => `- ${prefix}: ${source} (${mode})`);
  const hidden = lines.splice(MAX_MOUNTS_SHOWN).length;
  const staging = allowSync
    ? "Your changes are staged: no source changes until a sync."
    : "Your changes are staged, and only the user can publish them.";
  return [
    "Run a bash script in a filesystem made of these mounts:",
    ...lines,
    ...(hidden ? [`- and ${String(hidden)} more`] : []),
    "The usual Unix commands are built in, with rg, jq, sed and awk; `help` lists them all.",
    "The directory, variables and functions last from call to call.",
    syncPolicy === "immediate" ? "Each file that you write is published at once." : staging,
  ].join("\n");
}

/** The tools `shell`, `write`, `diff` and `undo`, and with `allowSync`, `sync`. */
export async function tools(workspace: Workspace, options: ToolOptions = {}): Promise<ToolSet> {
  const { session = "ai", outputBudget = 30_000, timeoutMs = 120_000 } = options;
  const agentId = options.agentId ?? `ai-${randomUUID().slice(0, 8)}`;
  const allowSync = options.allowSync ?? options.sync ?? false;
  const info = await workspace.info();
  if (allowSync && info.syncPolicy === "manual") {
    throw new MirageError("EPERM", "under the policy manual, a model cannot be given sync");
  }
  const marked = workspace.forModel({ allowSync }).forAgent(agentId);
  const limits: ExecOptions = { agentId, timeoutMs, outputBudget: Math.ceil(outputBudget / 2) };

  const all: ToolSet = {
    shell: tool({
      description: describeShell(info, allowSync),
      inputSchema: z.strictObject({ command: z.string().describe("The script") }),
      async execute({ command }, { abortSignal: signal }) {
        const { stdout, stderr, exitCode } = await marked.exec(command, {
          ...limits,
          session,
          signal,
        });
        return { stdout, stderr, exitCode };
      },
    }),
    write: tool({
      description: "Create or replace a text file, and make the directories above it.",
      inputSchema: z.strictObject({
        path: z.string().startsWith("/").describe("An absolute path"),
        content: z.string(),
      }),
      async execute({ path, content }, { abortSignal: signal }) {
        const write = () => marked.writeFile(path, content, { signal });
        const { size } = await write().catch(async (error: unknown) => {
          if (!(error instanceof MirageError && error.code === "ENOENT")) throw error;
          await marked.mkdir(posix.dirname(path), { recursive: true, signal });
          return write();
        });
        return { size };
      },
    }),
    diff: tool({
      description: "Show the staged changes as a unified diff.",
      inputSchema: z.strictObject({
        paths: z.array(z.string()).min(1).optional().describe("Only what is at or below these"),
      }),
      async execute({ paths }, { abortSignal: signal }) {
        let patch = Buffer.alloc(0);
        for await (const piece of marked.createDiffStream({ paths, signal })) {
          patch = Buffer.concat([patch, piece as Buffer]);
          if (patch.length <= outputBudget) continue;
          return `${patch.toString("utf8", 0, outputBudget)}\n[The diff goes on. Ask for fewer paths.]`;
        }
        return patch.toString() || "No changes are staged.";
      },
    }),
    undo: tool({
      description: "Revert your last script or write that changed files.",
      inputSchema: z.strictObject({}),
      async execute(_, { abortSignal: signal }) {
        const { paths, count } = await marked.undo({ signal });
        return { reverted: count, first: paths.slice(0, 20) };
      },
    }),
  };
  if (allowSync) {
    all.sync = tool({
      description: "Publish the staged changes. A file that someone else has changed stays staged.",
      inputSchema: z.strictObject({}),
      async execute(_, { abortSignal: signal }) {
        return { published: (await marked.sync({ signal })).results.length };
      },
    });
  }
  return all;
}
