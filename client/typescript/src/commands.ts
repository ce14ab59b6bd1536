/** The commands that a workspace's scripts can run. */

import * as v1 from "./gen/mirage/v1/exec_pb.js";
import type { CallOptions, Link } from "./link.js";
import { toWord, type Word } from "./words.js";

export interface Command {
  name: string;
  summary: string;
  /** How much it asks of a source. */
  cost: Word<typeof v1.Cost>;
  /** The operator has added it to the workspace. */
  custom: boolean;
  /** It gets copies of files, and does not see the workspace itself. */
  getsCopies: boolean;
}

export async function listCommands(
  link: Link,
  workspace: string,
  options?: CallOptions,
): Promise<Command[]> {
  const { commands } = await link.call(v1.ExecService.method.listCommands, { workspace }, options);
  return commands.map(({ name, summary, cost, custom, getsCopies }) => ({
    name,
    summary,
    cost: toWord(v1.CostSchema, cost) as Command["cost"],
    custom,
    getsCopies,
  }));
}
