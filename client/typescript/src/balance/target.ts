/** One URL of a plane, and the replicas that it stands for. */

import { lookup } from "node:dns/promises";
import { isIP, isIPv6 } from "node:net";

import { type ChannelCredentials, credentials } from "@grpc/grpc-js";

import { MirageError } from "../errors.js";
import type { Tls } from "../settings.js";
import { identityOf } from "./rank.js";
import { Replica } from "./replica.js";

function secure(tls: Tls): ChannelCredentials {
  const [ca, key, cert] = [tls.ca, tls.key, tls.cert].map((pem) => pem && Buffer.from(pem));
  return credentials.createSsl(ca || null, key || null, cert || null);
}

function parse(text: string): URL {
  const url = URL.parse(text.includes("://") ? text : `http://${text}`);
  if (!url || !/^https?:$/.test(url.protocol) || url.href !== `${url.origin}/`) {
    const forms = "http://HOST:PORT, https://HOST:PORT or unix:PATH";
    throw new MirageError("EINVAL", `a URL must be ${forms}`);
  }
  return url;
}

export class Target {
  /** The URL as a whole. While none of its addresses is connected, a call to this names the cause. */
  readonly whole: Replica;
  readonly #credentials: ChannelCredentials;
  /** Set if the host is a name. */
  readonly #name?: { host: string; port: number };
  #byAddress = new Map<string, Replica>();
  #isClosed = false;

  constructor(text: string, tls: Tls) {
    if (/^unix:./.test(text)) {
      this.#credentials = credentials.createInsecure();
      this.whole = new Replica(text, this.#credentials, {}, text);
      return;
    }
    const url = parse(text);
    const isSecure = url.protocol === "https:";
    const host = url.hostname.replace(/^\[|\]$/g, "");
    const port = Number(url.port || (isSecure ? 443 : 80));
    const address = `dns:${url.hostname}:${String(port)}`;
    this.#credentials = isSecure ? secure(tls) : credentials.createInsecure();
    this.whole = new Replica(address, this.#credentials, {}, identityOf(host, port));
    if (!isIP(host)) this.#name = { host, port };
  }

  get replicas(): Replica[] {
    return this.#byAddress.size > 0 ? [...this.#byAddress.values()] : [this.whole];
  }

  /** A name that does not resolve keeps its last addresses. A dropped replica finishes its calls. */
  async resolve(): Promise<void> {
    if (this.#name === undefined) return;
    const { host, port } = this.#name;
    const found = await lookup(host, { all: true }).catch(() => []);
    if (found.length === 0 || this.#isClosed) return;

    const old = this.#byAddress;
    this.#byAddress = new Map();
    for (const address of new Set(found.map(({ address }) => address))) {
      this.#byAddress.set(address, old.get(address) ?? this.#replicaAt(address, host, port));
      old.delete(address);
    }
    for (const dropped of old.values()) dropped.client.close();
  }

  #replicaAt(address: string, host: string, port: number): Replica {
    const place = isIPv6(address) ? `ipv6:[${address}]` : `ipv4:${address}`;
    // The certificate is for the name, and not for the address.
    const options = {
      "grpc.ssl_target_name_override": host,
      "grpc.default_authority": `${host}:${String(port)}`,
    };
    const identity = identityOf(address, port);
    return new Replica(`${place}:${String(port)}`, this.#credentials, options, identity);
  }

  close(): void {
    this.#isClosed = true;
    this.whole.client.close();
    for (const replica of this.#byAddress.values()) replica.client.close();
  }
}
