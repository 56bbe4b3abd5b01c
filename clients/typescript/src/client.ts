import {
  type ActionHandler,
  ActionServer,
  type OperationLog,
  type ServeOptions,
} from "./actions.js";
import { GameAgentError, isTransient, retry } from "./errors.js";
import { randomId } from "./json.js";
import { type Token, Transport } from "./transport.js";
import type {
  AgentEvent,
  Answer,
  Approval,
  Body,
  Checkpoint,
  GameInput,
  Path,
  RunResult,
} from "./types.js";

export interface ClientOptions {
  url: string;
  sessionId: string;
  /** A player's token or the server key, or a function that gives the current one. */
  token?: Token;
  /** A reusable credential. See also `pair`. */
  credential?: string;
  /** How often a call that is safe to repeat is tried again. 8 by default. */
  retries?: number;
}

export interface RunOptions {
  /** Gets the message being spoken, whole so far, each time it grows. */
  onText?: (text: string) => void;
  onEvent?: (event: AgentEvent) => void;
  /** Hangs up, which leaves the run resumable. `abort` ends it for good. */
  signal?: AbortSignal;
}

type Fields<P extends Path> = Omit<Body<P>, "sessionId">;

/** One session (a playthrough) on an OpenGameAgent service. */
export class GameAgentClient {
  readonly sessionId: string;
  readonly #transport: Transport;
  readonly #retries: number;
  readonly #settling = new Map<string, Promise<void>>();
  // Sent again after a load, an input of the old timeline would act on the new one.
  #loads = 0;

  constructor({ url, sessionId, token, credential, retries = 8 }: ClientOptions) {
    this.sessionId = sessionId;
    this.#transport = new Transport(url, token, credential);
    this.#retries = retries;
  }

  /** Gives a character an input and waits for the end of the run. A failed run is a result too. */
  async run(actorId: string, input: GameInput, options: RunOptions = {}): Promise<RunResult> {
    const inputId = input.inputId || randomId();
    const body = { type: "dialogue", ...input, inputId, actorId, sessionId: this.sessionId };
    const loads = this.#loads;
    const result = await this.#retry(() => {
      if (loads === this.#loads) return this.#streamRun(body, options);
      throw new GameAgentError("session_restored", "A save was loaded during the run.");
    }, options.signal);
    const said = result.agent?.newMessages.filter(({ role }) => role === "Assistant").at(-1);
    const text = said?.content.map((part) => (part.kind === "text" ? part.text : "")).join("");
    return {
      ...result,
      error: result.error ?? result.agent?.error ?? null,
      inputId,
      text: text ?? "",
    };
  }

  /** Adds a message to the next turn of a run. False if the character is not running. */
  steer(actorId: string, payload: unknown): Promise<boolean> {
    return wasAccepted(this.post("/v1/control/steer", { actorId, payload }));
  }

  /** Ends a run for good. False if the character is not running. */
  abort(actorId: string): Promise<boolean> {
    return wasAccepted(this.post("/v1/control/abort", { actorId }));
  }

  /**
   * Performs the session's actions, each at most once, until `signal` stops it.
   * It reconnects by itself, and rejects only if the service refuses the stream.
   */
  async serveActions(
    handler: ActionHandler,
    log: OperationLog,
    { signal, onError = console.warn }: ServeOptions = {},
  ): Promise<void> {
    const server = new ActionServer(this.#transport, this.#settling, handler, log, onError, signal);
    await server.serve(this.sessionId).catch((error) => {
      if (!signal?.aborted) throw error;
    });
  }

  async pendingApprovals(): Promise<Approval[]> {
    return (await this.#postRetried("/v1/approvals/pending", { limit: 256 })).approvals;
  }

  approve(approval: Approval): Promise<void> {
    return this.#respond(approval, "approve");
  }

  deny(approval: Approval, reason?: string): Promise<void> {
    return this.#respond(approval, "deny", reason);
  }

  /** Marks every character's mind as it is now. A used name is overwritten. */
  async checkpoint(checkpointId: string): Promise<void> {
    await this.#postRetried("/v1/saves/checkpoint", { checkpointId });
  }

  /** Returns every character to a checkpoint, and answers the new generation's ID. */
  async restore(checkpointId: string, generationId = randomId()): Promise<string> {
    this.#loads++;
    await this.#postRetried("/v1/saves/restore", { checkpointId, generationId });
    return generationId;
  }

  async fork(checkpointId: string, newSessionId: string): Promise<void> {
    await this.post("/v1/saves/fork", { checkpointId, newSessionId });
  }

  async listCheckpoints(): Promise<Checkpoint[]> {
    return (await this.#postRetried("/v1/saves/list", {})).checkpoints;
  }

  async deleteCheckpoint(checkpointId: string): Promise<void> {
    await this.post("/v1/saves/delete", { checkpointId });
  }

  /** The archive is base64 text, as `importSession` takes it. */
  async exportSession(): Promise<string> {
    return (await this.#postRetried("/v1/sessions/export", {})).archive;
  }

  async importSession(archive: string): Promise<void> {
    this.#loads++;
    await this.post("/v1/sessions/import", { archive });
  }

  async deleteSession(): Promise<void> {
    this.#loads++;
    await this.post("/v1/sessions/delete", {});
  }

  /** Trades a single-use credential for a reusable one, which the client then sends. */
  async pair(credential: string): Promise<Answer<"/v1/credentials/exchange">> {
    const answer = await this.post("/v1/credentials/exchange", { credential });
    this.#transport.credential = answer.credential;
    return answer;
  }

  /** Calls a route once, adding the session's ID to the body. */
  post<P extends Path>(path: P, body: Fields<P>): Promise<Answer<P>>;
  post(path: string, body: object): Promise<unknown>;
  post(path: string, body: object): Promise<unknown> {
    return this.#transport.post(path, { sessionId: this.sessionId, ...body });
  }

  async #streamRun(body: Body<"/v1/run">, options: RunOptions): Promise<Answer<"/v1/run">> {
    const frames = this.#transport.stream("/v1/run/stream", body, options.signal);
    let text = "";
    let result!: Answer<"/v1/run">;
    for await (const [name, data] of frames) {
      if (name === "result") {
        result = data as typeof result;
        break;
      }
      if (name !== "agent") continue;
      const event = data as AgentEvent;
      options.onEvent?.(event);
      if (event.kind === "MessageStarted") text = "";
      if (event.modelEvent?.kind === "TextDelta") {
        text += event.modelEvent.delta;
        options.onText?.(text);
      }
    }
    const failure = new GameAgentError(result.errorCode ?? "", result.error ?? "");
    if (isTransient(failure)) throw failure;
    return result;
  }

  async #respond(approval: Approval, response: "approve" | "deny", reason?: string): Promise<void> {
    const { actorId, approvalId, revision: expectedRevision } = approval;
    const fields = { actorId, approvalId, expectedRevision, response, reason };
    await this.post("/v1/approvals/respond", fields);
  }

  #postRetried<P extends Path>(path: P, body: Fields<P>): Promise<Answer<P>> {
    return this.#retry(() => this.post(path, body));
  }

  #retry<T>(attempt: () => Promise<T>, signal?: AbortSignal): Promise<T> {
    return retry(attempt, (count, error) => isTransient(error) && count <= this.#retries, signal);
  }
}

async function wasAccepted(control: Promise<{ accepted: boolean }>): Promise<boolean> {
  try {
    return (await control).accepted;
  } catch (error) {
    if (error instanceof GameAgentError && error.code === "actor_not_running") return false;
    throw error;
  }
}
