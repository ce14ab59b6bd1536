/** The two planes, and the workspaces in them. */

import type { MessageInitShape } from "@bufbuild/protobuf";

import { importArchive, type ImportOptions } from "./archive.js";
import { Pool } from "./balance/pool.js";
import { deferErrors, type Input } from "./bytes.js";
import { MirageError, sent } from "./errors.js";
import { ExecService } from "./gen/mirage/v1/exec_pb.js";
import {
  SyncPolicySchema,
  type WorkspaceSchema,
  WorkspaceService,
} from "./gen/mirage/v1/workspaces_pb.js";
import { Journal } from "./journal.js";
import { type CallOptions, Link, pages } from "./link.js";
import { describe, type Mount, type SyncPolicy, toInfo, type WorkspaceInfo } from "./mounts.js";
import { overview, type Overview } from "./overview.js";
import { type Finding, probe } from "./probe.js";
import { toCredentials, toPrograms } from "./programs.js";
import * as publications from "./publications.js";
import { type Service, toMessage } from "./services.js";
import { type ConnectOptions, headers, perUserServer, withEnvironment } from "./settings.js";
import { identity, type Identity, type IdentityOptions, Tokens } from "./tokens.js";
import { fromWord } from "./words.js";
import { Workspace } from "./workspace.js";

/** Custom commands and views to start with, as extensions.proto describes them. */
type Extensions = Partial<Pick<MessageInitShape<typeof WorkspaceSchema>, "commands" | "views">>;

export interface MountOptions extends CallOptions, Extensions {
  /** A name to use in place of its id. */
  name?: string;
  /** When changes reach their sources. The default is `staged`. */
  syncPolicy?: SyncPolicy;
  /** The `HOST` or `HOST:PORT` patterns that `curl` and `wget` may reach. */
  allowedHosts?: string[];
  /** For some of those hosts, the file of a bearer token that scripts use and never see. */
  hostTokens?: Record<string, string>;
  /** Lets scripts run the programs on `PATH` in a sandbox: all of them, or those named. */
  programs?: boolean | string[];
  /** MCP servers that are commands of its scripts. */
  services?: Service[];
  /** New files that a `.gitignore` names are staged but never shown or published. */
  scratchIgnored?: boolean;
  /** How many bytes it may stage. */
  quotaBytes?: number;
  /** Whose it is, for the operator to say. */
  tenant?: string;
}

/** A workspace that was made from an archive. */
export interface Imported {
  workspace: Workspace;
  /** The staged paths whose source has changed since, of which it has the first 1,000. */
  drifted: { paths: string[]; count: number };
}

/** A client of both planes. While no call runs, it does not keep Node from exiting. */
export class Mirage implements Disposable {
  /** Use `connect`. */
  constructor(
    readonly data: Link,
    readonly command: Link,
    readonly isPerUser: boolean,
  ) {}

  /** Creates a workspace. A mount is an object, or `SOURCE[@MODE][#CONSISTENCY]:/PREFIX`. */
  async mount(mounts: (string | Mount)[], options: MountOptions = {}): Promise<Workspace> {
    const { name, syncPolicy, allowedHosts, quotaBytes, tenant, commands, views } = options;
    const workspace = {
      mounts: await Promise.all(mounts.map((mount) => describe(mount, this.isPerUser))),
      syncPolicy: fromWord(SyncPolicySchema, syncPolicy),
      quotaBytes: quotaBytes === undefined ? undefined : BigInt(quotaBytes),
      name,
      allowedHosts,
      credentials: toCredentials(options.hostTokens ?? {}, this.isPerUser),
      programs: toPrograms(options.programs ?? false, this.isPerUser),
      services: options.services?.map((service) => toMessage(service, this.isPerUser)),
      scratchIgnored: options.scratchIgnored,
      tenant,
      commands,
      views,
    };
    if (workspace.programs) {
      await this.command.call(ExecService.method.listCommands, { checkSandbox: true }, options);
    }
    const reply = await this.data.call(
      WorkspaceService.method.createWorkspace,
      { workspace },
      options,
    );
    return new Workspace(this, sent(reply.workspace).id, true);
  }

  /** The workspace with this id or name. Whether there is one shows at the first call. */
  workspace(id: string): Workspace {
    return new Workspace(this, id, false);
  }

  /** Every workspace that the caller reaches. */
  async workspaces(options?: CallOptions): Promise<WorkspaceInfo[]> {
    const page = (pageToken: string) =>
      this.data.call(WorkspaceService.method.listWorkspaces, { pageToken }, options);
    const all = [];
    for await (const { workspaces } of pages(page)) all.push(...workspaces.map(toInfo));
    return all;
  }

  /** The latest publications of every workspace that the caller reaches, deleted ones too. */
  publications(options: publications.LogOptions = {}): Promise<publications.Publication[]> {
    return publications.list(this.data, "", options);
  }

  /** Makes a workspace from what `Workspace.export` gave. */
  async import(archive: Input, options: ImportOptions = {}): Promise<Imported> {
    deferErrors(archive);
    const reply = await importArchive(this.data, archive, options);
    return {
      workspace: new Workspace(this, sent(reply.workspace).id, true),
      drifted: { paths: reply.driftedPaths, count: Number(reply.driftedCount) },
    };
  }

  /** Tries out what a mount would need of its source. */
  probe(
    mount: string | Mount,
    options: CallOptions & { tenant?: string } = {},
  ): Promise<Finding[]> {
    return probe(this, mount, options);
  }

  /** Who the caller is. */
  identity(options: IdentityOptions = {}): Promise<Identity> {
    return identity(this.data, options);
  }

  get tokens(): Tokens {
    return new Tokens(this.data);
  }

  /** The calls that reached no workspace, such as those about tokens. Only the operator reads it. */
  get journal(): Journal {
    return new Journal(this.data, "");
  }

  /** The workspaces that the caller reaches, with their running scripts. */
  overview(options: CallOptions & { tenant?: string } = {}): Promise<Overview> {
    return overview(this.data, options);
  }

  /** Frees the stored content that nothing needs any more, and counts its bytes. */
  async collect(options?: CallOptions): Promise<number> {
    const reply = await this.data.call(WorkspaceService.method.collect, {}, options);
    return Number(reply.freedBytes);
  }

  /** Closes the connections. The servers and their workspaces stay. */
  close(): void {
    this.data.close();
    this.command.close();
  }

  [Symbol.dispose](): void {
    this.close();
  }
}

/** A client of the planes at these URLs, or else at those of the environment, or else of the per-user server. */
export async function connect(options: ConnectOptions = {}): Promise<Mirage> {
  const settings = withEnvironment(options);
  const { dataUrl, commandUrl, tls } = settings;
  if ((dataUrl === undefined) !== (commandUrl === undefined)) {
    throw new MirageError("EINVAL", "give the URLs of both planes, or of neither");
  }
  const credential = headers(settings);
  const link = (url: string) => new Link(new Pool(url, tls), credential);
  const data = link(dataUrl ?? (await perUserServer()));
  return new Mirage(
    data,
    commandUrl === undefined ? data : link(commandUrl),
    dataUrl === undefined,
  );
}
