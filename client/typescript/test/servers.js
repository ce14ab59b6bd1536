// Real servers on loopback, with private homes and fixed credentials. All stop when a file's tests end.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, realpathSync, rmSync } from "node:fs";
import net from "node:net";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { after } from "node:test";
import { setTimeout } from "node:timers/promises";

import { connect } from "mirage-sdk";
import { JournalService } from "mirage-sdk/v1/journal";

const top = resolve(import.meta.dirname, "../../..");
const binaries = resolve(top, process.env.MIRAGE_BIN_DIR ?? "target/debug");
const root = realpathSync(mkdtempSync(join(tmpdir(), "mirage-")));
const endings = [];

after(async () => {
  for (const end of endings.reverse()) await end();
  rmSync(root, { recursive: true });
});

export const atEnd = (end) => endings.push(end);
export const binary = (name) => join(binaries, name);
export const scratch = () => mkdtempSync(join(root, "d"));

export function environment(more) {
  return {
    PATH: process.env.PATH,
    HOME: scratch(),
    AWS_ACCESS_KEY_ID: "mirage-test",
    AWS_SECRET_ACCESS_KEY: "mirage-test-secret",
    AWS_REGION: "us-east-1",
    AWS_ENDPOINT_URL: "http://127.0.0.1:1",
    AWS_EC2_METADATA_DISABLED: "true",
    ...more,
  };
}

export async function eventually(condition) {
  const signal = AbortSignal.timeout(120_000);
  while (!(await condition())) await setTimeout(10, undefined, { signal });
}

/** The scripts that are running. */
export async function running(mirage) {
  const { workspaces } = await mirage.data.call(JournalService.method.getOverview, {});
  return workspaces.flatMap((workspace) => workspace.running);
}

/** Starts a server, and gives what `ready` captures from its log. */
function serve(program, args, variables, ready) {
  const child = spawn(program, args, {
    env: environment(variables),
    stdio: ["ignore", "ignore", "pipe"],
  });
  const closed = new Promise((resolve) => child.on("close", resolve));
  atEnd(() => child.kill("SIGKILL") && closed);
  return new Promise((resolve, reject) => {
    const log = [];
    createInterface(child.stderr).on("line", (line) => {
      log.push(line);
      if (ready.test(line)) resolve(ready.exec(line)[1]);
    });
    child.on("error", reject);
    closed.then(() => reject(new Error(`${program} ended: ${log.join("\n")}`)));
  });
}

async function listen(server, { host = "127.0.0.1", port = 0 } = {}) {
  await once(server.listen(port, host), "listening");
  return `${host}:${server.address().port}`;
}

/** The endpoint of a MinIO with the empty bucket `data`. */
export async function minio() {
  const [drive, probe] = [scratch(), net.createServer()];
  mkdirSync(join(drive, "data"));
  const address = await listen(probe);
  await once(probe.close(), "close");
  const variables = {
    MINIO_ROOT_USER: "mirage-test",
    MINIO_ROOT_PASSWORD: "mirage-test-secret",
    MINIO_UPDATE: "off",
    MINIO_BROWSER: "off",
  };
  return serve("minio", ["server", drive, "--address", address], variables, /API: (\S+)/);
}

/** The URLs of two planes, which may mount any `scratch()`. */
export async function planes(variables = {}) {
  const scheme = variables.MIRAGE_TLS_CERT ? "https://localhost" : "http://127.0.0.1";
  const start = async (name, ...args) => {
    args.push("--listen", "127.0.0.1:0");
    return `${scheme}:${await serve(binary(name), args, variables, /listening on \S+:(\d+)/)}`;
  };
  const dataUrl = await start("mirage-data-plane", "--state", scratch(), "--allow-local", root);
  return { dataUrl, commandUrl: await start("mirage-command-plane", "--data-plane", dataUrl) };
}

export async function client(options) {
  const mirage = await connect(options);
  atEnd(() => mirage.close());
  return mirage;
}

/** A way to `url` that can lose replies, and whose connections can be cut. It may be told where to listen. */
export async function relay(url, address) {
  const pairs = new Set();
  let requests = "";
  const server = net.createServer((near) => {
    const far = net.connect(new URL(url).port, "127.0.0.1");
    pairs.add([near, far]);
    near.on("data", (bytes) => (requests += bytes.toString("latin1", 0, 4096)));
    near.on("error", () => far.destroy()).pipe(far);
    far.on("error", () => near.destroy()).pipe(near);
  });
  const cut = () => [...pairs].flat().forEach((socket) => socket.destroy());
  const mute = () => pairs.forEach(([near, far]) => far.unpipe(near));
  const stop = () => cut() ?? server.close();
  /** Whether a request has had this text near its start. */
  const saw = (text) => requests.includes(text);
  atEnd(stop);
  return { url: await listen(server, address), mute, cut, stop, saw };
}
