/** Who a caller is, and the tokens that it hands out. */

import { durationFromMs, timestampDate } from "@bufbuild/protobuf/wkt";

import { MirageError, sent } from "./errors.js";
import * as v1 from "./gen/mirage/v1/access_pb.js";
import { type CallOptions, type Link, pages } from "./link.js";
import { fromWord, toWord, type Word } from "./words.js";

const { method } = v1.AccessService;

export type Right = Word<typeof v1.Right>;

/** A caller, as its credential describes it. */
export interface Identity {
  /** Names the credential, and is no secret. */
  id: string;
  tenant: string;
  agentId: string;
  rights: Right[];
  /** The only workspaces that it reaches, beside its own forks. Empty for all of the tenant's. */
  workspaces: string[];
  expires?: Date;
  /** The ids of the credentials that it was minted from, the nearest last. */
  mintedFrom: string[];
}

/** A token, without its secret. */
export interface Token extends Identity {
  created: Date;
  revoked: boolean;
}

export interface TokenOptions extends CallOptions {
  /** The default is those of `read`, `write` and `exec` that the caller has. */
  rights?: Right[];
  /** Their ids or names. The default is those that the caller is limited to. */
  workspaces?: string[];
  agentId?: string;
  /** The default is 30 days, or what is left of the caller's credential. */
  lifetimeMs?: number;
  /** Only the operator names another than its own. */
  tenant?: string;
}

/** What a caller must have, or else be refused with `EACCES`. */
export interface IdentityOptions extends CallOptions {
  rights?: Right[];
  workspace?: string;
}

function toIdentity(identity: v1.Identity | undefined): Identity {
  const { id, tenant, agentId, rights, workspaces, expireTime, mintedFrom } = sent(identity);
  return {
    id,
    tenant,
    agentId,
    rights: rights.map((right) => toWord(v1.RightSchema, right) as Right),
    workspaces,
    expires: expireTime && timestampDate(expireTime),
    mintedFrom,
  };
}

function toToken({ identity, createTime, revoked }: v1.Token): Token {
  return { ...toIdentity(identity), created: timestampDate(sent(createTime)), revoked };
}

function fromRights(rights: Right[] = []): v1.Right[] {
  return rights.map((right) => fromWord(v1.RightSchema, right));
}

export async function identity(link: Link, options: IdentityOptions): Promise<Identity> {
  const request = { rights: fromRights(options.rights), workspace: options.workspace };
  const reply = await link.call(method.checkAccess, request, options);
  return toIdentity(reply.identity);
}

/** Use `Mirage.tokens`. */
export class Tokens {
  readonly #link: Link;

  constructor(link: Link) {
    this.#link = link;
  }

  /** Mints a token that is no wider than the caller's. Its `secret` is never shown again. */
  async create(options: TokenOptions = {}): Promise<Token & { secret: string }> {
    const { rights, workspaces, agentId, lifetimeMs, tenant } = options;
    // The server would take an empty list for the default, which is wider than what was asked.
    if (rights?.length === 0 || workspaces?.length === 0) {
      throw new MirageError("EINVAL", "a token's rights and workspaces cannot be empty lists");
    }
    const lifetime = lifetimeMs === undefined ? undefined : durationFromMs(lifetimeMs);
    const request = { rights: fromRights(rights), workspaces, agentId, lifetime, tenant };
    const { token, secret } = await this.#link.call(method.createToken, request, options);
    return { ...toToken(sent(token)), secret };
  }

  /** The caller's token and those minted from it, or for the operator all. */
  async list(options: CallOptions & { tenant?: string } = {}): Promise<Token[]> {
    const page = (pageToken: string) =>
      this.#link.call(method.listTokens, { pageToken, tenant: options.tenant }, options);
    const all = [];
    for await (const { tokens } of pages(page)) all.push(...tokens.map(toToken));
    return all;
  }

  /** Revokes a token and all that were minted from it, and counts them. */
  async revoke(id: string, options?: CallOptions): Promise<number> {
    const { count } = await this.#link.call(method.revokeToken, { id }, options);
    return Number(count);
  }
}
