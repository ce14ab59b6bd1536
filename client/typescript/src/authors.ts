/** Who made a change. */

import { timestampDate } from "@bufbuild/protobuf/wkt";

import type * as v1 from "./gen/mirage/v1/types_pb.js";

/** What is not known is empty. */
export interface Author {
  /** The agent of its credential. */
  agent: string;
  /** What its caller called itself, with `agentId`. Nothing checks it. */
  label: string;
  time?: Date;
  /** The start of the script. */
  script: string;
  /** The id of the workspace in which it ran. */
  workspace: string;
}

export function toAuthor({ agent, label, time, script, workspace }: v1.Author): Author {
  return { agent, label, time: time && timestampDate(time), script, workspace };
}
