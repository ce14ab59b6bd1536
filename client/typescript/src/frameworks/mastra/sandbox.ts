/** The shell of a workspace, for Mastra's tool that runs commands. */

import {
  type CommandResult,
  type ExecuteCommandOptions,
  MastraSandbox,
  type ProviderStatus,
} from "@mastra/core/workspace";

import type { StreamOptions } from "../../exec.js";
import { quote } from "../../quote.js";
import type { Workspace } from "../../workspace.js";
import { type AdapterOptions, ModelWorkspace } from "../model-workspace.js";
import { Output } from "./output.js";

const TIMED_OUT = 124;

/** What a shell reports of a command that SIGTERM has ended. */
const TERMINATED = 143;

/** Give it to Mastra's `Workspace` as `sandbox`. Its scripts cannot sync. */
export class MirageSandbox extends MastraSandbox {
  readonly id: string;
  override readonly name = "MirageSandbox";
  readonly provider = "mirage";
  status: ProviderStatus = "pending";
  readonly #model: ModelWorkspace;

  constructor(workspace: Workspace, options: AdapterOptions = {}) {
    const model = new ModelWorkspace(workspace, options);
    super({ name: "MirageSandbox", workingDirectory: model.cwd });
    this.id = `mirage-sandbox-${workspace.id}`;
    this.#model = model;
  }

  /** There is nothing to start, but a workspace that is missing shows here. */
  override async start(): Promise<void> {
    await this.#model.workspace.info();
  }

  override getInstructions(): string {
    return [
      `Commands run in a bash-like shell, and each starts afresh in ${this.#model.cwd}.`,
      "The usual Unix commands are built in, with rg, jq, sed and awk; `help` lists them all.",
    ].join(" ");
  }

  /** `command` is a script, and each of `args` is added to it as one word. */
  override async executeCommand(
    command: string,
    args: string[] = [],
    options: ExecuteCommandOptions = {},
  ): Promise<CommandResult> {
    const script = [command, ...args.map(quote)].join(" ");
    const scriptOptions = this.#scriptOptions(options);
    const outputs = {
      stdout: new Output(options.onStdout, options.maxRetainedBytes),
      stderr: new Output(options.onStderr, options.maxRetainedBytes),
    };
    const start = performance.now();
    let exitCode = TERMINATED;
    let wasAborted = false;
    try {
      for await (const event of this.#model.workspace.stream(script, scriptOptions)) {
        if (event.type === "exit") exitCode = event.exitCode;
        else outputs[event.type].add(event.data);
      }
    } catch (error) {
      if (!options.abortSignal?.aborted) throw error;
      wasAborted = true;
    }

    const executionTimeMs = performance.now() - start;
    // A script may exit with that code by itself, as `timeout` does.
    const timedOut = exitCode === TIMED_OUT && executionTimeMs >= (scriptOptions.timeoutMs ?? 0);
    return {
      command,
      args,
      success: exitCode === 0,
      exitCode,
      executionTimeMs,
      timedOut,
      killed: wasAborted || timedOut,
      stdout: outputs.stdout.finish(),
      stderr: outputs.stderr.finish(),
      stdoutTruncated: outputs.stdout.droppedBytes > 0,
      stderrTruncated: outputs.stderr.droppedBytes > 0,
      stdoutDroppedBytes: outputs.stdout.droppedBytes,
      stderrDroppedBytes: outputs.stderr.droppedBytes,
    };
  }

  #scriptOptions(options: ExecuteCommandOptions): StreamOptions {
    const defaults = this.#model.scriptOptions;
    const env: Record<string, string> = {};
    for (const [name, value] of Object.entries({ ...this.getEnv(), ...options.env })) {
      if (value !== undefined) env[name] = value;
    }
    return {
      ...defaults,
      cwd: this.#model.absolute(options.cwd ?? "."),
      env,
      timeoutMs: options.timeout || defaults.timeoutMs,
      signal: options.abortSignal,
    };
  }
}
