export type { ActionHandler, OperationLog, ServeOptions } from "./actions.js";
export { type ClientOptions, GameAgentClient, type RunOptions } from "./client.js";
export { GameAgentError } from "./errors.js";
export type {
  Action,
  AgentEvent,
  Approval,
  Checkpoint,
  GameInput,
  Outcome,
  RunResult,
} from "./types.js";
