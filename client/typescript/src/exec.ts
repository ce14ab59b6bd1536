/** Running scripts. */

import type { MessageInitShape } from "@bufbuild/protobuf";
import { durationFromMs } from "@bufbuild/protobuf/wkt";

import { chunks, type Data, type Input, toBuffer } from "./bytes.js";
import { MirageError } from "./errors.js";
import { type ExecRequestSchema, type ExecResponse, ExecService } from "./gen/mirage/v1/exec_pb.js";
import { type CallOptions, type Link, pump } from "./link.js";
import { Attempts } from "./retry.js";

/** How to run a script. */
export interface ScriptOptions extends CallOptions {
  /** `$1` and so on. A user's text stays text here. */
  args?: Data[];
  /** The directory to start in, if not the session's. */
  cwd?: string;
  /** Variables to export. */
  env?: Record<string, string>;
  /** The session that keeps the directory, variables and functions. The default is none. */
  session?: string;
  /** After this long the script is stopped, and exits with 124. */
  timeoutMs?: number;
  /** Keep its changes only if it exits with 0, and nobody changed its paths meanwhile. */
  atomic?: boolean;
  /** Keep none of its changes, and add their diff to its output. */
  dryRun?: boolean;
  /** A label for the journal. */
  agentId?: string;
}

export interface ExecOptions extends ScriptOptions {
  /** Less than 64 MiB. `stream` takes any amount. */
  stdin?: Data;
  /** The most bytes to return of each output. The default and the most is 1 MiB. */
  outputBudget?: number;
}

export interface StreamOptions extends ScriptOptions {
  /** It is left alone unless the script reads it. */
  stdin?: Input;
}

/** What a script gave. An output over the budget has its head, a marker and its tail. */
export interface ExecResult {
  exitCode: number;
  stdout: string;
  stderr: string;
  stdoutBytes: Buffer;
  stderrBytes: Buffer;
  /** If `stdout` was cut: the workspace's file that has all of it. */
  stdoutPath?: string;
  /** If `stderr` was cut: the workspace's file that has all of it. */
  stderrPath?: string;
}

/** What a running script gives. The exit comes last. */
export type ExecEvent =
  { type: "stdout" | "stderr"; data: Buffer } | { type: "exit"; exitCode: number };

type Request = MessageInitShape<typeof ExecRequestSchema>;

function request(workspace: string, script: Data, options: ScriptOptions) {
  const { args, cwd, env, session, timeoutMs, atomic, dryRun, agentId } = options;
  if (timeoutMs !== undefined && !(timeoutMs > 0 && Number.isFinite(timeoutMs))) {
    throw new MirageError("EINVAL", "timeoutMs must be a positive number");
  }
  return {
    workspace,
    source: { case: "scriptBytes", value: toBuffer(script) },
    args: args?.map(toBuffer),
    environment: env,
    timeout: timeoutMs === undefined ? undefined : durationFromMs(Math.ceil(timeoutMs)),
    cwd,
    session,
    atomic,
    dryRun,
    agentId,
  } satisfies Request;
}

export async function exec(
  link: Link,
  workspace: string,
  script: Data,
  options: ExecOptions,
): Promise<ExecResult> {
  const { stdin = "", outputBudget, signal } = options;
  const reply = await link.call(
    ExecService.method.exec,
    {
      ...request(workspace, script, options),
      stdin: toBuffer(stdin),
      outputBudget: outputBudget === undefined ? undefined : BigInt(outputBudget),
    },
    { signal },
  );
  return toResult(reply);
}

export function toResult(reply: ExecResponse): ExecResult {
  const [stdoutBytes, stderrBytes] = [toBuffer(reply.stdout), toBuffer(reply.stderr)];
  return {
    exitCode: reply.exitCode,
    stdout: stdoutBytes.toString(),
    stderr: stderrBytes.toString(),
    stdoutBytes,
    stderrBytes,
    stdoutPath: reply.stdoutPath || undefined,
    stderrPath: reply.stderrPath || undefined,
  };
}

export async function* stream(
  link: Link,
  workspace: string,
  script: Data,
  options: StreamOptions,
): AsyncGenerator<ExecEvent, void> {
  const { stdin = "", signal } = options;
  const start = request(workspace, script, options);
  async function* input() {
    for await (const value of chunks(stdin)) yield { event: { case: "stdin", value } } as const;
  }
  const attempts = new Attempts(signal);
  for (let hasStarted = false; ;) {
    await link.connect({ signal });
    const lost = { event: { case: "stdinLost", value: true } } as const;
    const exchange = link.open(ExecService.method.streamExec, { signal }, lost);
    const started = exchange.send({ event: { case: "start", value: start } });
    try {
      for await (const { event } of exchange.replies) {
        hasStarted = true;
        if (event.case === "wantsStdin") {
          void started.then(() => pump(exchange, input()));
        } else if (event.case === "exitCode") {
          yield { type: "exit", exitCode: event.value };
          return;
        } else if (event.case) {
          yield { type: event.case, data: toBuffer(event.value) };
        }
      }
      throw new MirageError("EIO", "the script's exit code was lost");
    } catch (error) {
      if (hasStarted) throw error;
      await attempts.after(error, false);
    }
  }
}
