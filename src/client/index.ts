/** `holdpoint/client`. Nothing here needs Node, so it can be bundled for a browser. */
export type { Event } from "../events/events.js";
export type { Refusal } from "../events/refusal.js";
export type { Observation } from "../protocol/observation.js";
export type { Reply } from "../protocol/replies.js";
export { AgentClient } from "./agent-client.js";
export type { Arguments } from "./arguments.js";
export { type ClientOptions, OperatorClient, RefusedError, UnreachableError } from "./operator-client.js";
