// What the tests of the frameworks have in common: a project to mend, and files that are easy to damage.

import fs from "node:fs";

import { scratch } from "./servers.js";

/** A directory with these files. */
export function directoryWith(files) {
  const directory = scratch();
  for (const [name, content] of Object.entries(files)) {
    fs.mkdirSync(`${directory}/${name}`.replace(/\/[^/]*$/, ""), { recursive: true });
    fs.writeFileSync(`${directory}/${name}`, content);
  }
  return directory;
}

/** Its test fails until the minus is a plus. */
export const PROJECT = {
  "src/add.sh": "add() {\n  echo $(($1 - $2))\n}\n",
  "test.sh": '. src/add.sh\n[ "$(add 2 3)" = 5 ] && echo passed\n',
};

export const LATIN_1 = Buffer.from("caf\xe9\nold\n", "latin1");

/** Large enough to be shown as its preview. */
export const TABLE = `id,name\n${Array.from({ length: 9000 }, (_, id) => `${id},row${id}.\n`).join("")}`;

/** One transparent pixel. */
export const PNG = Buffer.from(
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNkYPhfDwAChwGA60e6kgAAAABJRU5ErkJggg==",
  "base64",
);
