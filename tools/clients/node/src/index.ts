export { type ChargeOptions, Client, type ClientOptions } from "./client.js";
export type { Algorithm, Decision, Decisions, Part } from "./commands.js";
export { HotkvdError, Unavailable } from "./errors.js";
export { Denied, type Hold } from "./hold.js";
