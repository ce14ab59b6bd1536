/** When a failed call is made again. The figures are those of the Rust SDK. */

import { once } from "node:events";
import { setTimeout } from "node:timers/promises";

import { LostError, MirageError } from "./errors.js";

/** How long a call is repeated: enough for a server to restart, and too little to seem hung. */
export const PATIENCE_MS = 3000;
/** How long a call may be put off in all, by servers that ask it to come back soon. */
const PATIENCE_WHEN_BUSY_MS = 10_000;

/** Waits for work that others may share, so that a signal ends only the wait. */
export async function untilAborted<T>(work: Promise<T>, signal?: AbortSignal): Promise<T> {
  if (signal === undefined) return work;
  const finished = new AbortController();
  try {
    await Promise.race([work, once(signal, "abort", { signal: finished.signal })]);
  } finally {
    finished.abort();
  }
  signal.throwIfAborted();
  return work;
}

/** The attempts at one call. */
export class Attempts {
  #firstFailure?: number;
  #pause = 5;

  constructor(private readonly signal?: AbortSignal) {}

  /**
   * Waits for the next attempt, or throws `error` if there is to be none. A busy server has done no
   * work, so its refusal can always be answered with a repeat; a lost call only if `isRepeatable`,
   * or if no server has started it.
   */
  async after(error: unknown, isRepeatable: boolean): Promise<void> {
    const spent = performance.now() - (this.#firstFailure ??= performance.now());
    const asked = error instanceof MirageError && error.code === "EAGAIN" && error.retryAfterMs;
    const canResend = error instanceof LostError && (isRepeatable || error.isUnsent);
    let wait;
    if (canResend && spent < PATIENCE_MS) {
      this.#pause = Math.min(this.#pause * 2, 300);
      wait = this.#pause * (0.5 + Math.random());
    } else if (asked && asked <= Math.min(PATIENCE_MS, PATIENCE_WHEN_BUSY_MS - spent)) {
      // Callers that were refused together must not come back together.
      wait = asked + Math.max(asked / 2, spent / 8) * Math.random();
    } else {
      throw error;
    }
    await setTimeout(wait, undefined, { signal: this.signal }).catch(() => {
      this.signal?.throwIfAborted();
    });
  }
}
