/** Where the planes are, and how to prove oneself to them. */

import { execFile } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";

import { MirageError } from "./errors.js";

/** PEM text, not the names of files. */
export interface Tls {
  /** The authorities to trust, in place of Node's. */
  ca?: string | Buffer;
  /** The client's certificate chain, for mutual TLS. */
  cert?: string | Buffer;
  /** Its key. */
  key?: string | Buffer;
}

/** With no URL here, what is not given comes from the variables that `mirage` reads. */
export interface ConnectOptions {
  /** `http://HOST:PORT`, `https://HOST:PORT` or `unix:PATH`, or several with commas between. */
  dataUrl?: string;
  commandUrl?: string;
  /** At most one credential: a token, an API key, or a user with a password. */
  token?: string;
  apiKey?: string;
  user?: string;
  password?: string;
  /** For `https://` URLs. */
  tls?: Tls;
}

/** An empty variable counts as unset. */
export function variable(name: string): string | undefined {
  return process.env[name] || undefined;
}

function fileNamedBy(name: string): string | undefined {
  const path = variable(name);
  return path && readFileSync(path, "utf8");
}

/** A credential in the environment is for the servers that it names, and goes to no other. */
export function withEnvironment(options: ConnectOptions): ConnectOptions {
  if (options.dataUrl !== undefined || options.commandUrl !== undefined) return options;
  const { token, apiKey, user, password } = options;
  const credential =
    (token ?? apiKey ?? user) === undefined
      ? {
          token: variable("MIRAGE_TOKEN") ?? fileNamedBy("MIRAGE_TOKEN_FILE")?.trim(),
          apiKey: variable("MIRAGE_API_KEY"),
          user: variable("MIRAGE_USER"),
          password: variable("MIRAGE_PASSWORD"),
        }
      : { token, apiKey, user, password };
  return {
    dataUrl: variable("MIRAGE_DATA_URL"),
    commandUrl: variable("MIRAGE_COMMAND_URL"),
    tls: options.tls ?? {
      ca: fileNamedBy("MIRAGE_CA_CERT"),
      cert: fileNamedBy("MIRAGE_CLIENT_CERT"),
      key: fileNamedBy("MIRAGE_CLIENT_KEY"),
    },
    ...credential,
  };
}

/** The header that carries the credential, if there is one. */
export function headers({
  token,
  apiKey,
  user,
  password = "",
}: ConnectOptions): Record<string, string> {
  if ([token, apiKey, user].filter((it) => it !== undefined).length > 1) {
    throw new MirageError("EINVAL", "give only one of a token, an API key and a user");
  }
  // gRPC's own complaint would quote the secret.
  if (!/^[ -~]+$/.test(token ?? apiKey ?? "none")) {
    throw new MirageError("EINVAL", "a token or an API key must be printable ASCII, and not empty");
  }
  if (token) return { authorization: `Bearer ${token}` };
  if (apiKey) return { "x-api-key": apiKey };
  if (user === undefined) return {};
  return { authorization: `Basic ${Buffer.from(`${user}:${password}`).toString("base64")}` };
}

/** Starts the per-user server unless it runs, and gives its address. */
export async function perUserServer(): Promise<string> {
  const packed = fileURLToPath(new URL("../bin/mirage", import.meta.url));
  const binary = variable("MIRAGE_BIN") ?? (existsSync(packed) ? packed : "mirage");
  return new Promise((resolve, reject) => {
    execFile(binary, ["serve", "--detach"], (error, stdout, stderr) => {
      if (!error) resolve(stdout.trim());
      else if (typeof error.code !== "string")
        reject(new MirageError("EIO", stderr.trim() || error.message));
      else
        reject(new MirageError(error.code, `cannot run ${binary}: set MIRAGE_BIN, or give URLs`));
    });
  });
}
