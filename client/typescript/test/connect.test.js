import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import { test } from "node:test";

import { connect } from "mirage-sdk";
import { AccessService, Right } from "mirage-sdk/v1/access";
import { ExecService } from "mirage-sdk/v1/exec";

import { atEnd, binary, client, environment, planes, scratch } from "./servers.js";

/** The files of an authority's certificate, and of one for localhost with its key. */
function certificates() {
  const cwd = scratch();
  const make = (name, more) => {
    const key = `-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout ${name}.key`;
    const words = `req -x509 ${key} -out ${name}.crt -subj /CN=${name} ${more}`.trim().split(" ");
    execFileSync("openssl", words, { cwd, stdio: "pipe" });
  };
  make("ca", "");
  make(
    "own",
    "-CA ca.crt -CAkey ca.key -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE",
  );
  return ["ca.crt", "own.crt", "own.key"].map((name) => `${cwd}/${name}`);
}

/** What a program that uses the SDK prints, with only these variables. */
function run(code, variables) {
  const program = `import { connect } from "mirage-sdk"; const mirage = await connect(); ${code}`;
  const options = {
    cwd: import.meta.dirname,
    env: environment(variables),
    encoding: "utf8",
    stdio: "pipe",
    timeout: 120_000,
  };
  return execFileSync(process.execPath, ["--input-type=module", "-e", program], options);
}

test("tokens and mutual TLS", async () => {
  const files = certificates();
  const [ca, cert, key] = files.map((path) => fs.readFileSync(path));
  const asClient = {
    MIRAGE_CA_CERT: files[0],
    MIRAGE_CLIENT_CERT: files[1],
    MIRAGE_CLIENT_KEY: files[2],
  };
  const urls = await planes({
    ...asClient,
    MIRAGE_TLS_CLIENT_CA: files[0],
    MIRAGE_TLS_CERT: files[1],
    MIRAGE_TLS_KEY: files[2],
    MIRAGE_ADMIN_TOKEN: "the-admin-token-of-this-test",
    MIRAGE_SERVICE_TOKEN: "the-service-token-of-this-test",
  });
  const tls = { ca, cert, key };
  const admin = await client({ ...urls, tls, token: "the-admin-token-of-this-test" });
  const { id } = await admin.mount(["memory:/m"]);
  const { secret } = await admin.data.call(AccessService.method.createToken, {
    rights: [Right.READ, Right.EXEC],
  });
  const as = async (options) =>
    (await client({ ...urls, tls, token: secret, ...options })).workspace(id);

  const refuses = async (options, error) =>
    assert.rejects((await as(options)).mkdir("/m/d"), error);
  await Promise.all([
    refuses({}, { code: "EACCES" }),
    refuses({ token: "wrong" }, { code: "EKEYREJECTED" }),
    refuses({ token: undefined }, { code: "EKEYREJECTED" }),
    refuses({ tls: { cert, key } }, { code: "EHOSTUNREACH", message: /certificate/ }),
    refuses({ tls: { ca } }, { code: "EHOSTUNREACH" }),
  ]);
  const variables = {
    ...asClient,
    MIRAGE_TOKEN: secret,
    MIRAGE_DATA_URL: urls.dataUrl,
    MIRAGE_COMMAND_URL: urls.commandUrl,
  };
  assert.equal(
    run(`console.log((await mirage.workspace("${id}").exec("printf hi")).stdout)`, variables),
    "hi\n",
  );
});

test("a busy server is asked again", async () => {
  const mirage = await client(await planes({ MIRAGE_MAX_CALLS: "1" }));
  const workspace = await mirage.mount([]);
  const holder = workspace.stream("echo up; sleep 600");
  await holder.next();
  const once = mirage.command.open(ExecService.method.exec);
  await once.send({ workspace: workspace.id, source: { case: "script", value: "true" } });
  once.end();
  const waiting = workspace.exec("echo in");
  await assert.rejects(
    once.replies.next(),
    (error) => error.code === "EAGAIN" && error.retryAfterMs > 0,
  );
  await holder.return();
  assert.equal((await waiting).stdout, "in\n");
});

test("with no URL, the per-user server is started and then found, however deep its home", () => {
  const variables = {
    MIRAGE_BIN: binary("mirage"),
    MIRAGE_HOME: `${scratch()}/${"deep/".repeat(40)}`,
  };
  atEnd(() => execFileSync(binary("mirage"), ["quit"], { env: environment(variables) }));
  run(`await mirage.mount([".:/here"], { name: "job" })`, variables);
  const listed = run(
    `console.log((await mirage.workspace("job").exec("ls /here")).stdout)`,
    variables,
  );
  assert.match(listed, /^connect\.test\.js$/m);
  assert.throws(() => run("", { ...variables, MIRAGE_QUOTA: "much" }), /--quota/);
  assert.throws(() => run("", { MIRAGE_BIN: `${scratch()}/none` }), /cannot run .*none/);
});

test("a call that is aborted at once does not keep Node running", async () => {
  const { dataUrl, commandUrl } = await planes();
  const code = `await mirage.workspaces();
    const stop = new AbortController();
    const call = mirage.workspace("w").writeFile("/f", "", { signal: stop.signal });
    stop.abort();
    console.log(await call.catch((error) => error.name));`;
  assert.equal(
    run(code, { MIRAGE_DATA_URL: dataUrl, MIRAGE_COMMAND_URL: commandUrl }),
    "AbortError\n",
  );
});

test("bad settings are refused by name, and quote no secret", async () => {
  const urls = { dataUrl: "127.0.0.1:1", commandUrl: "127.0.0.1:1" };
  for (const [options, message] of [
    [{ commandUrl: undefined }, /both planes/],
    [{ dataUrl: "ftp://localhost" }, /a URL must be/],
    [{ dataUrl: "http://me:secret@localhost" }, /^(?!.*secret).*a URL must be/],
    [{ dataUrl: "localhost:1," }, /a URL must be/],
    [{ token: "a", apiKey: "b" }, /only one/],
    [{ token: "secret\n" }, /^(?!.*secret).*printable/],
  ]) {
    await assert.rejects(connect({ ...urls, ...options }), { message });
  }
  const closed = await connect(urls);
  closed[Symbol.dispose]();
  await assert.rejects(closed.workspaces(), { code: "EBADF" });
});
