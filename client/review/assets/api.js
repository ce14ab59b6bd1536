// Calls to the page's server, and the secret that goes with them.

const SECRET = "mirage-secret";

/** The shortest pause between two polls, in milliseconds. */
const POLL_PAUSE = 2000;

/** A slow poll waits this many times as long as it took, so that it takes little of a server's time. */
const POLL_PAUSE_FACTOR = 10;

/** A call that has failed. Its code is an errno's name, such as ESTALE. */
export class ApiError extends Error {
  /** @param {{code: string, message: string}} failure */
  constructor({ code, message }) {
    super(message);
    this.code = code;
  }
}

/** @param {unknown} error */
export function isStale(error) {
  return error instanceof ApiError && error.code === "ESTALE";
}

/**
 * A token lasts as long as its tab. A link's session is shared between tabs, since the link works once,
 * and is worth nothing after its server has stopped.
 * @param {"token" | "link"} method
 * @param {string} secret
 */
export function keepSecret(method, secret) {
  forgetSecret();
  (method === "token" ? sessionStorage : localStorage).setItem(SECRET, secret);
}

export function forgetSecret() {
  sessionStorage.removeItem(SECRET);
  localStorage.removeItem(SECRET);
}

export function storedSecret() {
  return sessionStorage.getItem(SECRET) ?? localStorage.getItem(SECRET);
}

/** @param {{code: string, message: string}} failure */
function toError(failure) {
  if (failure.code === "EKEYREJECTED") {
    dispatchEvent(new CustomEvent("signed-out", { detail: failure.message }));
  }
  return new ApiError(failure);
}

/**
 * @param {string} name
 * @param {object} request
 * @param {AbortSignal} [signal]
 */
async function post(name, request, signal) {
  const headers = new Headers({ "content-type": "application/json" });
  const secret = storedSecret();
  if (secret) headers.set("authorization", `Bearer ${secret}`);
  const body = JSON.stringify(request);
  let response;
  try {
    response = await fetch(`/api/${name}`, { method: "POST", headers, body, signal });
  } catch {
    signal?.throwIfAborted();
    throw new ApiError({ code: "EHOSTUNREACH", message: "the page's server does not answer" });
  }
  if (response.ok) return response;
  const reply = await response.json().catch(() => null);
  throw toError(reply?.error ?? { code: "EIO", message: `the server says ${response.status}` });
}

/**
 * @param {string} name
 * @param {object} request
 * @param {AbortSignal} [signal]
 * @returns {Promise<any>}
 */
export async function call(name, request = {}, signal) {
  return (await post(name, request, signal)).json();
}

/**
 * One side of a file, if the server has found it to be a raster image.
 * @param {FileRequest} file
 * @param {"before" | "after"} side
 * @param {AbortSignal} signal
 */
export async function fetchImage(file, side, signal) {
  const blob = await (await post("image", { file, side }, signal)).blob();
  return blob.type.startsWith("image/") ? blob : null;
}

/**
 * Makes a call that answers with many items, and gives each to `onitem` as it comes.
 * @param {string} name
 * @param {object} request
 * @param {(item: any) => void} onitem
 * @param {AbortSignal} [signal]
 */
export async function stream(name, request, onitem, signal) {
  const { body } = await post(name, request, signal);
  if (!body) return;
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let next = await reader.read(); !next.done; next = await reader.read()) {
    const lines = (unfinished + next.value).split("\n");
    unfinished = lines.pop() ?? "";
    for (const line of lines) {
      const item = JSON.parse(line);
      if (item.error?.code) throw toError(item.error);
      onitem(item);
    }
  }
}

/** @param {number} milliseconds */
export function sleep(milliseconds) {
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}

/**
 * Runs `look` again and again while the tab is visible, starting after a pause.
 * @param {() => Promise<unknown>} look It handles its own errors.
 * @param {AbortSignal} signal
 */
export async function poll(look, signal) {
  await sleep(POLL_PAUSE);
  while (!signal.aborted) {
    const start = performance.now();
    if (!document.hidden) await look();
    await sleep(Math.max(POLL_PAUSE, (performance.now() - start) * POLL_PAUSE_FACTOR));
  }
}
