/** A workspace as a sandbox backend for deepagents. Only its types come from that package. */

export type { AdapterOptions } from "../model-workspace.js";
export { MirageBackend } from "./backend.js";
