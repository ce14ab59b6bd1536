import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";

import { client, planes, scratch } from "./servers.js";

const token = "the-admin-token-of-these-tests-0123456789";
const urls = await planes({
  MIRAGE_ADMIN_TOKEN: token,
  MIRAGE_SERVICE_TOKEN: "the-service-token-of-these-tests-0123456789",
});
const mirage = await client({ ...urls, token });
const skip = !fs.existsSync("/dev/fuse") && "needs FUSE";

test("a program's writes are staged, but scratch is not shown", { skip }, async () => {
  const mount = { source: scratch(), prefix: "/p", mode: "write", scratch: ["*.tmp"] };
  const workspace = await mirage.mount([mount], { programs: ["perl"] });
  const ran = await workspace.exec(`perl -e 'open A, ">/p/a"; open B, ">/p/b.tmp"'; git status`);
  assert.equal(ran.exitCode, 127);
  const changes = await workspace.status();
  assert.deepEqual(
    changes.map(({ path }) => path),
    ["/p/a"],
  );
});
