import type { components, paths } from "./openapi.js";

type Schemas = components["schemas"];
type Json<Message> = Message extends { content: { "application/json": infer Value } }
  ? Value
  : never;

export type Path = keyof paths;
export type Body<P extends Path> = Json<paths[P]["post"]["requestBody"]>;
export type Answer<P extends Path> = Json<paths[P]["post"]["responses"][200]>;

/** Something that a character should react to. `type` is "dialogue" unless given. */
export type GameInput = Partial<Omit<Body<"/v1/run">, "sessionId" | "actorId" | "credential">>;

export type RunResult = Answer<"/v1/run"> & {
  /** Running it again resumes the run, or repeats its result. It never acts twice. */
  inputId: string;
  /** The character's last message. */
  text: string;
};

export type AgentEvent = Schemas["EventReply"];

/** What a character asks the game to do. */
export type Action = NonNullable<Answer<"/v1/actions/reconcile">["action"]>;

/** The game's answer to an action. */
export type Outcome = Pick<
  Body<"/v1/actions/receipt">,
  "status" | "result" | "stateRevision" | "code" | "message" | "context" | "tools"
>;

export type Approval = Answer<"/v1/approvals/pending">["approvals"][number];
export type Checkpoint = Answer<"/v1/saves/list">["checkpoints"][number];
