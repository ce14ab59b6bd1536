/** The tools that a model gets, apart from any framework. The command plane runs them. */

import { randomUUID } from "node:crypto";

import type { MessageInitShape } from "@bufbuild/protobuf";
import { durationFromMs } from "@bufbuild/protobuf/wkt";

import { AgentService, type ToolSettingsSchema } from "./gen/mirage/v1/agents_pb.js";
import type { CallOptions, Link } from "./link.js";

export interface ToolOptions {
  /** Let the model publish, with the tool `sync` or from its shell. It never overwrites a conflict. */
  allowSync?: boolean;
  /** Another name for `allowSync`. */
  sync?: boolean;
  /** The session that keeps the shell's directory, variables and functions. The default is `ai`. */
  session?: string;
  /** Names the agent in the journal. Its `undo` reverts only what was done under this id. */
  agentId?: string;
  /** The most bytes in a reply. The default is 30,000. */
  outputBudget?: number;
  /** How long a script may run. The default is two minutes. */
  timeoutMs?: number;
}

export interface ToolSpec {
  name: string;
  description: string;
  schema: unknown;
}

/** What a tool answers: a text, or an image in base64. */
export interface ToolReply {
  text: string;
  image?: { data: string; mediaType: string };
  isError: boolean;
}

/** Each call tells what the model has seen of this many files. */
const REMEMBERED = 1000;

export class Toolbox {
  readonly #link: Link;
  readonly #request: { workspace: string; settings: MessageInitShape<typeof ToolSettingsSchema> };
  readonly #seen = new Map<string, string>();
  #lastEdit: Promise<unknown> = Promise.resolve();

  constructor(link: Link, workspace: string, options: ToolOptions) {
    const { session = "ai", outputBudget = 30_000, timeoutMs = 120_000 } = options;
    const settings = {
      session,
      agentId: options.agentId ?? `ai-${randomUUID().slice(0, 8)}`,
      outputBudget: BigInt(Math.ceil(outputBudget)),
      timeout: durationFromMs(timeoutMs),
      allowSync: options.allowSync ?? options.sync ?? false,
    };
    this.#link = link;
    this.#request = { workspace, settings };
  }

  async describe(): Promise<ToolSpec[]> {
    const reply = await this.#link.call(AgentService.method.describeTools, this.#request);
    return reply.tools.map(({ name, description, inputSchema }) => ({
      name,
      // A list of tools has no other place for what a model must know of the workspace.
      description: name === "shell" ? `${description}\n\n${reply.instructions}` : description,
      schema: JSON.parse(inputSchema) as unknown,
    }));
  }

  run(tool: string, input: unknown, options?: CallOptions): Promise<ToolReply> {
    if (tool !== "edit") return this.#send(tool, input, options);
    // Models send several edits of one file at once. They take turns, so that none is stale.
    const reply = this.#lastEdit.then(() => this.#send(tool, input, options));
    this.#lastEdit = reply.catch(() => undefined);
    return reply;
  }

  async #send(tool: string, input: unknown, options?: CallOptions): Promise<ToolReply> {
    const seen = Object.fromEntries(this.#seen);
    const request = { ...this.#request, tool, arguments: JSON.stringify(input), seen };
    const reply = await this.#link.call(AgentService.method.useTool, request, options);
    this.#remember(reply.seen);
    const { text, isError, imageType: mediaType } = reply;
    if (!mediaType) return { text, isError };
    const data = Buffer.from(reply.image).toString("base64");
    return { text, isError, image: { data, mediaType } };
  }

  #remember(sights: Record<string, string>): void {
    for (const [path, sight] of Object.entries(sights)) {
      this.#seen.delete(path);
      this.#seen.set(path, sight);
    }
    for (const oldest of [...this.#seen.keys()].slice(0, -REMEMBERED)) this.#seen.delete(oldest);
  }
}
