/** MCP servers as commands of a workspace, and what their tools answer. */

import { resolve } from "node:path";

import type { MessageInitShape } from "@bufbuild/protobuf";
import { durationFromMs } from "@bufbuild/protobuf/wkt";

import { ToolService } from "./gen/mirage/v1/tools_pb.js";
import * as v1 from "./gen/mirage/v1/workspaces_pb.js";
import type { CallOptions, Link } from "./link.js";
import { variable } from "./settings.js";
import { fromWord, toWord, type Word } from "./words.js";

export type ToolRule = Word<typeof v1.ToolRule>;

/** An MCP server, by its `url`, its `program` or a `connection`. Paths are the data plane's. */
export interface Service {
  name: string;
  url?: string;
  program?: string[];
  connection?: string;
  description?: string;
  /** Has the bearer token for `url`. */
  secretFile?: string;
  /** A sign-in from `mirage service login`. */
  oauthFile?: string;
  /** The program's variables, or the requests' headers. */
  env?: Record<string, string>;
  /** More of those, each with the file that has its value. */
  secretFiles?: Record<string, string>;
  /** Rules by a tool's name, in which one `*` stands for any text. */
  tools?: Record<string, ToolRule>;
  /** The longest that a call may take. */
  timeoutMs?: number;
}

/** One of a service's tools, and what becomes of a call to it. */
export interface Tool {
  name: string;
  description: string;
  inputSchema: Record<string, unknown>;
  rule: ToolRule;
}

/** A call that was made has a `result`, and one that waits for a sync a `stagedPath`. */
export interface Called {
  /** MCP's `CallToolResult`. */
  result?: { content: Record<string, unknown>[]; structuredContent?: unknown; isError?: boolean };
  stagedPath?: string;
}

function mapValues<A, B>(record: Record<string, A>, convert: (value: A) => B): Record<string, B> {
  return Object.fromEntries(Object.entries(record).map(([key, value]) => [key, convert(value)]));
}

/** If the server `isOurs`, a program is found and run as it would be here, whoever started that. */
function toServer(service: Service, isOurs: boolean): MessageInitShape<typeof v1.McpServerSchema> {
  const locate = (file: string) => (isOurs ? resolve(file) : file);
  const secret = (file: string) => ({ place: { case: "file" as const, value: locate(file) } });
  const runsHere = isOurs && service.program !== undefined;
  return {
    url: service.url,
    program: service.program,
    directory: runsHere ? process.cwd() : undefined,
    env: { ...(runsHere ? { PATH: variable("PATH") ?? "" } : {}), ...service.env },
    secrets: mapValues(service.secretFiles ?? {}, secret),
    token: service.secretFile === undefined ? undefined : secret(service.secretFile),
    oauthFile: service.oauthFile === undefined ? undefined : locate(service.oauthFile),
  };
}

export function toMessage(
  service: Service,
  isOurs: boolean,
): MessageInitShape<typeof v1.ServiceSchema> {
  const { name, description, connection, timeoutMs } = service;
  const hasServer = service.url !== undefined || service.program !== undefined;
  return {
    name,
    description,
    connection,
    server: hasServer ? toServer(service, isOurs) : undefined,
    tools: mapValues(service.tools ?? {}, (rule) => fromWord(v1.ToolRuleSchema, rule)),
    timeout: timeoutMs === undefined ? undefined : durationFromMs(timeoutMs),
  };
}

function toRule(rule: v1.ToolRule): ToolRule {
  return toWord(v1.ToolRuleSchema, rule) as ToolRule;
}

export async function list(
  link: Link,
  workspace: string,
  options?: CallOptions,
): Promise<Service[]> {
  const { services } = await link.call(ToolService.method.listServices, { workspace }, options);
  return services.map(({ name, description, server, connection, tools }) => ({
    name,
    description,
    url: server?.url ? server.url : undefined,
    program: server?.program.length ? server.program : undefined,
    connection: connection ? connection : undefined,
    tools: mapValues(tools, toRule),
  }));
}

export async function tools(
  link: Link,
  request: { workspace: string; service: string },
  options?: CallOptions,
): Promise<Tool[]> {
  const reply = await link.call(ToolService.method.listTools, request, options);
  return reply.tools.map(({ name, description, inputSchema, rule }) => ({
    name,
    description,
    inputSchema: JSON.parse(inputSchema) as Tool["inputSchema"],
    rule: toRule(rule),
  }));
}

export async function call(
  link: Link,
  request: { workspace: string; service: string; tool: string; arguments: string },
  options?: CallOptions,
): Promise<Called> {
  const { outcome } = await link.call(ToolService.method.callTool, request, options);
  if (outcome.case === "result") return { result: JSON.parse(outcome.value) as Called["result"] };
  return { stagedPath: outcome.value };
}
