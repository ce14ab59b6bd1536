/** The custom commands and views of a workspace. They are the messages of extensions.proto. */

import type { MessageInitShape } from "@bufbuild/protobuf";

import * as v1 from "./gen/mirage/v1/extensions_pb.js";
import type { CallOptions, Link } from "./link.js";

const { method } = v1.ExtensionService;

/** Use `Workspace.extensions`. Only the operator adds and removes them. */
export class Extensions {
  readonly #link: Link;
  readonly #workspace: string;

  constructor(link: Link, workspace: string) {
    this.#link = link;
    this.#workspace = workspace;
  }

  async addCommand(
    command: MessageInitShape<typeof v1.CustomCommandSchema>,
    options?: CallOptions,
  ): Promise<void> {
    const request = { workspace: this.#workspace, command };
    await this.#link.call(method.addCustomCommand, request, options);
  }

  async commands(options?: CallOptions): Promise<v1.CustomCommand[]> {
    const request = { workspace: this.#workspace };
    const reply = await this.#link.call(method.listCustomCommands, request, options);
    return reply.commands;
  }

  async removeCommand(name: string, options?: CallOptions): Promise<void> {
    const request = { workspace: this.#workspace, name };
    await this.#link.call(method.removeCustomCommand, request, options);
  }

  async addView(
    view: MessageInitShape<typeof v1.CustomViewSchema>,
    options?: CallOptions,
  ): Promise<void> {
    const request = { workspace: this.#workspace, view };
    await this.#link.call(method.addCustomView, request, options);
  }

  async views(options?: CallOptions): Promise<v1.CustomView[]> {
    const request = { workspace: this.#workspace };
    const reply = await this.#link.call(method.listCustomViews, request, options);
    return reply.views;
  }

  async removeView(extension: string, name: string, options?: CallOptions): Promise<void> {
    const request = { workspace: this.#workspace, extension, name };
    await this.#link.call(method.removeCustomView, request, options);
  }
}
