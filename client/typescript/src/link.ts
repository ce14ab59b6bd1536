/** A connection to one plane, which makes any call of the generated services. */

import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";

import {
  create,
  type DescMessage,
  type DescMethod,
  type DescMethodServerStreaming,
  type DescMethodUnary,
  fromBinary,
  type MessageInitShape,
  type MessageShape,
  toBinary,
} from "@bufbuild/protobuf";
import { Metadata, status, type StatusObject } from "@grpc/grpc-js";

import type { Pool } from "./balance/pool.js";
import { type Key, randomKey } from "./balance/rank.js";
import { fromStatus, sent } from "./errors.js";
import { Attempts, PATIENCE_MS, untilAborted } from "./retry.js";

/** The header that marks a call as a model's, and the value with which it may still sync. */
const TOOL_HEADER = "mirage-tool";
const MAY_SYNC = "allow-sync";

/** The header that tells apart agents with one credential. */
const AGENT_HEADER = "mirage-agent-id";

/** What every call takes. */
export interface CallOptions {
  /** Stops the call, which throws the signal's reason. `AbortSignal.timeout` makes a deadline. */
  signal?: AbortSignal;
}

interface Context extends CallOptions {
  /** For error messages. */
  path?: string;
}

type Method<I extends DescMessage, O extends DescMessage> = DescMethod & { input: I; output: O };

/** One call under way. Every kind of RPC is the same two streams on the wire. */
export interface Exchange<I extends DescMessage, O extends DescMessage> {
  /** Waits while the server is behind, and tells whether the call still runs. */
  send(message: MessageInitShape<I>): Promise<boolean>;
  /** Says that nothing more will be sent. */
  end(): void;
  /** Stops the call, and has `replies` throw `reason`. */
  fail(reason: unknown): void;
  /** They are taken from the server only as fast as they are read. Leaving early stops the call. */
  replies: AsyncGenerator<MessageShape<O>, void>;
}

/** The pause between two rounds over replicas that are all down. */
const RECONNECT_PAUSE_MS = 10;

/** The RPCs that are safe to repeat with no `request_id`. */
const REPEATABLE =
  /^(Get|List|Describe|Check|Read|Follow|Probe)|^(Stat|Walk|Render|Status|Diff|Sync|Refresh|Blame|Compare|Export|Flush|Presign)$/;

/** Gives a request the id that has the server apply it once, however often it is sent. */
function identified<I extends DescMessage>(input: I, request: MessageInitShape<I>) {
  if (!("requestId" in input.field)) return request;
  const { requestId } = request as { requestId?: string };
  return requestId ? request : { ...request, requestId: randomUUID() };
}

/** One plane. It reaches the RPCs that have no method of their own, with the stubs in `mirage-sdk/v1/*`. */
export class Link {
  readonly #pool: Pool;
  readonly #headers: Record<string, string>;
  /** Without one, calls are spread over the replicas at random. */
  readonly #key?: Key;

  /** Connects at the first call. */
  constructor(pool: Pool, headers: Record<string, string>, key?: Key) {
    this.#pool = pool;
    this.#headers = headers;
    this.#key = key;
  }

  /** The same connection, for calls that prefer this workspace's replica. */
  withAffinity(workspace: string): Link {
    return new Link(this.#pool, this.#headers, workspace);
  }

  /** The same connection, for a model's calls. A second mark never gives back what the first took. */
  withToolMark(allowSync: boolean): Link {
    const earlier = this.#headers[TOOL_HEADER] ?? MAY_SYNC;
    const mark = allowSync ? earlier : "1";
    return new Link(this.#pool, { ...this.#headers, [TOOL_HEADER]: mark }, this.#key);
  }

  /** The same connection, for one agent's calls. */
  withAgent(agentId: string): Link {
    const headers = { ...this.#headers, [AGENT_HEADER]: encodeURIComponent(agentId) };
    return new Link(this.#pool, headers, this.#key);
  }

  close(): void {
    this.#pool.close();
  }

  /** Makes a unary call, again if need be and if that is safe. */
  async call<I extends DescMessage, O extends DescMessage>(
    method: DescMethodUnary<I, O>,
    request: MessageInitShape<I>,
    context: Context = {},
  ): Promise<MessageShape<O>> {
    return only(this.#ask(method as Method<I, O>, request, context));
  }

  /** Makes a call that streams its reply. It is made again only until the first message comes. */
  stream<I extends DescMessage, O extends DescMessage>(
    method: DescMethodServerStreaming<I, O>,
    request: MessageInitShape<I>,
    context: Context = {},
  ): AsyncGenerator<MessageShape<O>, void> {
    return this.#ask(method as Method<I, O>, request, context);
  }

  async *#ask<I extends DescMessage, O extends DescMessage>(
    method: Method<I, O>,
    request: MessageInitShape<I>,
    context: Context,
  ): AsyncGenerator<MessageShape<O>, void> {
    const message = identified(method.input, request);
    const isRepeatable = "requestId" in method.input.field || REPEATABLE.test(method.name);
    const attempts = new Attempts(context.signal);
    for (let hasReplied = false; ;) {
      await this.connect(context);
      const exchange = this.open(method, context);
      void exchange.send(message);
      exchange.end();
      try {
        for await (const reply of exchange.replies) {
          hasReplied = true;
          yield reply;
        }
        return;
      } catch (error) {
        if (hasReplied) throw error;
        await attempts.after(error, isRepeatable);
      }
    }
  }

  /** Connects to the best replica that is up, for `open` to use, and tells whether there is one. */
  async connect({ signal }: CallOptions): Promise<boolean> {
    signal?.throwIfAborted();
    return untilAborted(this.#pool.connect(this.#key ?? randomKey()), signal);
  }

  /**
   * Gives a server that is down a moment to come back, before a call that cannot be sent again. If it
   * does not, that call names the cause.
   */
  async ready({ signal }: CallOptions): Promise<void> {
    const end = performance.now() + PATIENCE_MS;
    while (!(await this.connect({ signal })) && performance.now() < end) {
      await sleep(RECONNECT_PAUSE_MS);
    }
  }

  /**
   * Starts a call, which is not repeated. If it is stopped while it still sends, `parting` goes
   * first: Node may end a stream just before it resets it, which would pass for a proper end.
   */
  open<I extends DescMessage, O extends DescMessage>(
    method: Method<I, O>,
    { signal, path }: Context = {},
    parting?: MessageInitShape<I>,
  ): Exchange<I, O> {
    signal?.throwIfAborted();
    const replica = this.#pool.choose(this.#key ?? randomKey());
    const [input, output]: [I, O] = [method.input, method.output];
    // Encoded here, so that a bad value is thrown to its sender and not taken for a broken call.
    const encode = (message: MessageInitShape<I>) => {
      const bytes = toBinary(input, create(input, message));
      return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
    };
    const call = replica.client.makeBidiStreamRequest(
      `/${method.parent.typeName}/${method.name}`,
      (bytes: Buffer) => bytes,
      (bytes) => bytes,
      Metadata.fromHttp2Headers(this.#headers),
    );
    let outcome: StatusObject | undefined;
    let failure: { reason: unknown } | undefined;
    let wake: (() => void) | undefined;
    let release: (() => void) | undefined;

    const isRunning = () => !outcome && !failure;
    const fail = (reason: unknown) => {
      if (failure) return;
      failure = { reason };
      signal?.removeEventListener("abort", abort);
      if (!outcome) {
        if (parting && !call.writableEnded) call.write(encode(parting));
        // A call and its messages reach HTTP/2 only after a few promises. Cancelled before that, it
        // would start all the same and stay open, which keeps Node from exiting.
        setImmediate(call.cancel.bind(call));
      }
      wake?.();
      release?.();
    };
    const abort = () => {
      fail(signal?.reason);
    };
    signal?.addEventListener("abort", abort);
    // The status says the same, and unlike the error it lets the replies before it be read.
    call.on("error", () => undefined);
    call.on("readable", () => wake?.());
    call.on("status", (last: StatusObject) => {
      outcome = last;
      wake?.();
      release?.();
    });

    function toError(last: StatusObject): Error {
      const error = fromStatus(last, path);
      if (error.code === "EAGAIN" && error.retryAfterMs) replica.noteBusy(error.retryAfterMs);
      return error;
    }

    async function* replies(): AsyncGenerator<MessageShape<O>, void> {
      try {
        for (;;) {
          if (failure) throw failure.reason;
          const bytes = call.read() as Buffer | null;
          if (bytes) yield fromBinary(output, bytes);
          else if (outcome?.code === status.OK) return;
          else if (outcome) throw toError(outcome);
          else await new Promise<void>((resolve) => (wake = resolve));
        }
      } finally {
        fail(undefined);
      }
    }

    return {
      async send(message) {
        if (!isRunning()) return false;
        await new Promise<void>((resolve) => {
          release = resolve;
          try {
            call.write(encode(message), () => {
              resolve();
            });
          } catch (error) {
            fail(error);
          }
        });
        return isRunning();
      },
      end() {
        if (!failure) call.end();
      },
      fail,
      replies: replies(),
    };
  }
}

/** The one reply of a call, once its status has come too. */
export async function only<T>(replies: AsyncIterable<T>): Promise<T> {
  let last;
  for await (const reply of replies) last = reply;
  return sent(last);
}

/** Sends `messages` and ends, or else fails the call with their error. It never rejects. */
export async function pump<I extends DescMessage>(
  exchange: Exchange<I, DescMessage>,
  messages: AsyncIterable<MessageInitShape<I>>,
): Promise<void> {
  try {
    for await (const message of messages) if (!(await exchange.send(message))) return;
    exchange.end();
  } catch (error) {
    exchange.fail(error);
  }
}

/** Every page of a listing. */
export async function* pages<T extends { nextPageToken: string }>(
  page: (token: string) => Promise<T>,
): AsyncGenerator<T, void> {
  let token = "";
  do {
    const reply = await page(token);
    yield reply;
    token = reply.nextPageToken;
  } while (token);
}
