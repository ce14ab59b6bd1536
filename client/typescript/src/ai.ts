/** A workspace as tools for the Vercel AI SDK. This entry point needs the package `ai`. */

import { jsonSchema, tool, type JSONSchema7, type ToolSet } from "ai";

import type { ToolOptions, ToolReply } from "./toolbox.js";
import type { Workspace } from "./workspace.js";

export type { ToolOptions, ToolReply };

function forModel({ text, image, isError }: ToolReply) {
  if (image)
    return { type: "content" as const, value: [{ type: "image-data" as const, ...image }] };
  return { type: isError ? ("error-text" as const) : ("text" as const), value: text };
}

/** The tools of `mirage mcp`. */
export async function tools(workspace: Workspace, options: ToolOptions = {}): Promise<ToolSet> {
  const toolbox = workspace.toolbox(options);
  const all: ToolSet = {};
  for (const { name, description, schema } of await toolbox.describe()) {
    all[name] = tool({
      description,
      inputSchema: jsonSchema(schema as JSONSchema7),
      execute: (input, { abortSignal: signal }) => toolbox.run(name, input, { signal }),
      toModelOutput: ({ output }: { output: ToolReply }) => forModel(output),
    });
  }
  return all;
}
