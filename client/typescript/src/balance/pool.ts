/**
 * The replicas of a plane, kept in step with its names.
 *
 * Each replica answers any call, so the choice matters only for its cache. A call goes to the first
 * in its key's order that is connected, with those that were busy a moment ago last.
 */

import { MirageError } from "../errors.js";
import type { Tls } from "../settings.js";
import { type Key, rank } from "./rank.js";
import type { Replica } from "./replica.js";
import { Target } from "./target.js";

/** How long the addresses of a name are used before it is looked up again. */
const LOOKUP_INTERVAL_MS = 5000;

/** The same, when none of them answers. */
const URGENT_LOOKUP_INTERVAL_MS = 250;

export class Pool {
  readonly #targets: Target[];
  #lookup?: Promise<void>;
  #resolvedAt?: number;
  #isClosed = false;
  #failures = 0;

  /** `urls` has commas between them. */
  constructor(urls: string, tls: Tls = {}) {
    this.#targets = urls.split(",").map((url) => new Target(url.trim(), tls));
  }

  #ranked(key: Key): Replica[] {
    const replicas = this.#targets.flatMap((target) => target.replicas);
    if (replicas.length === 1) return replicas;
    const ranked = replicas.map((replica) => ({
      replica,
      busyUntil: replica.busyUntil,
      rank: rank(key, replica.identity),
    }));
    ranked.sort(
      (left, right) => left.busyUntil - right.busyUntil || Number(left.rank - right.rank),
    );
    return ranked.map(({ replica }) => replica);
  }

  /** Looks the names up, unless that was done in the last `ageMs`. Callers share one look-up. */
  async #resolveIfOlder(ageMs: number): Promise<void> {
    if (this.#resolvedAt !== undefined && performance.now() - this.#resolvedAt < ageMs) return;
    this.#lookup ??= Promise.all(this.#targets.map((target) => target.resolve())).then(() => {
      this.#resolvedAt = performance.now();
      this.#lookup = undefined;
    });
    await this.#lookup;
  }

  #checkOpen(): void {
    if (this.#isClosed) throw new MirageError("EBADF", "the client is closed");
  }

  /** Connects to the best replica that is up, and tells whether there is one. */
  async connect(key: Key): Promise<boolean> {
    this.#checkOpen();
    const lookup = this.#resolveIfOlder(LOOKUP_INTERVAL_MS);
    if (this.#resolvedAt === undefined) await lookup;
    for (const replica of this.#ranked(key)) {
      if (await replica.connect()) return true;
    }
    await this.#resolveIfOlder(URGENT_LOOKUP_INTERVAL_MS);
    return false;
  }

  /** Where to send a call now. With no replica connected, the URLs take turns. */
  choose(key: Key): Replica {
    this.#checkOpen();
    const connected = this.#ranked(key).find((replica) => replica.isConnected);
    if (connected) return connected;
    const target = this.#targets[this.#failures++ % this.#targets.length] as Target;
    return target.whole;
  }

  close(): void {
    this.#isClosed = true;
    for (const target of this.#targets) target.close();
  }
}
