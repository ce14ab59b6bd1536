/** One server, and the connection to it. */

import {
  type ChannelCredentials,
  type ChannelOptions,
  Client,
  connectivityState,
} from "@grpc/grpc-js";

/** gRPC tries a server that is down again by itself, so no call has to wait for that. */
const CHANNEL: ChannelOptions = {
  "grpc.max_receive_message_length": 64 << 20,
  "grpc.initial_reconnect_backoff_ms": 50,
  "grpc.max_reconnect_backoff_ms": 300,
  "grpc.dns_min_time_between_resolutions_ms": 5000,
  "grpc.keepalive_time_ms": 20_000,
  "grpc.keepalive_timeout_ms": 20_000,
  "grpc.enable_http_proxy": 0,
  "grpc.service_config_disable_resolution": 1,
  "grpc-node.flow_control_window": 1 << 20,
};

/** How long calls wait for a server that neither accepts nor refuses, before they pass it over. */
const CONNECT_TIMEOUT_MS = 1000;

/** How long a server that was busy comes after the others, beyond the wait that it asked for. */
const BUSY_MS = 1000;

export class Replica {
  readonly client: Client;
  #busyUntil = 0;
  #connectDeadline?: number;

  /** Connects at the first call. */
  constructor(
    address: string,
    credentials: ChannelCredentials,
    options: ChannelOptions,
    /** What it is ranked by. */
    readonly identity: string,
  ) {
    this.client = new Client(address, credentials, { ...CHANNEL, ...options });
  }

  get #state(): connectivityState {
    return this.client.getChannel().getConnectivityState(false);
  }

  get isConnected(): boolean {
    return this.#state === connectivityState.READY;
  }

  /** When it stops counting as busy, or 0 if it does not. */
  get busyUntil(): number {
    return this.#busyUntil > performance.now() ? this.#busyUntil : 0;
  }

  noteBusy(retryAfterMs: number): void {
    this.#busyUntil = performance.now() + retryAfterMs + BUSY_MS;
  }

  /** Tells whether it can take a call. Calls that come together share one wait. */
  async connect(): Promise<boolean> {
    const channel = this.client.getChannel();
    if (this.#state === connectivityState.IDLE) this.#connectDeadline = undefined;
    for (;;) {
      const state = channel.getConnectivityState(true);
      if (state !== connectivityState.IDLE && state !== connectivityState.CONNECTING) break;
      const deadline = (this.#connectDeadline ??= Date.now() + CONNECT_TIMEOUT_MS);
      if (Date.now() >= deadline) return false;
      // Asking for the state may have changed it.
      if (this.#state !== state) continue;
      await new Promise((resolve) => {
        channel.watchConnectivityState(state, deadline, resolve);
      });
    }
    this.#connectDeadline = undefined;
    return this.isConnected;
  }
}
