/** The shell sessions of a workspace, which keep a directory, variables and functions. */

import { timestampDate } from "@bufbuild/protobuf/wkt";

import { sent } from "./errors.js";
import { SessionService } from "./gen/mirage/v1/sessions_pb.js";
import { type CallOptions, type Link, pages } from "./link.js";

const { method } = SessionService;

export interface Session {
  name: string;
  /** The bytes of its state. */
  size: number;
  updated: Date;
}

/** Use `Workspace.sessions`. A script makes a session by naming it. */
export class Sessions {
  readonly #link: Link;
  readonly #workspace: string;

  constructor(link: Link, workspace: string) {
    this.#link = link;
    this.#workspace = workspace;
  }

  async list(options?: CallOptions): Promise<Session[]> {
    const page = (pageToken: string) =>
      this.#link.call(method.listSessions, { workspace: this.#workspace, pageToken }, options);
    const all = [];
    for await (const { sessions } of pages(page)) {
      for (const { name, size, updateTime } of sessions) {
        all.push({ name, size: Number(size), updated: timestampDate(sent(updateTime)) });
      }
    }
    return all;
  }

  async delete(name: string, options?: CallOptions): Promise<void> {
    await this.#link.call(method.deleteSession, { workspace: this.#workspace, name }, options);
  }
}
