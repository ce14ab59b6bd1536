/** A workspace as Mastra's filesystem and sandbox. This entry point needs `@mastra/core`. */

export type { AdapterOptions } from "../model-workspace.js";
export { MirageFilesystem } from "./filesystem.js";
export { MirageSandbox } from "./sandbox.js";
