import { GameAgentError, mayPass, pause, retry } from "./errors.js";
import { parseJson, toJson } from "./json.js";
import type { Transport } from "./transport.js";
import type { Action, Answer, Body, Outcome } from "./types.js";

/** The game's memory of what it has done. Keep it as durably as the world. A `Map` is one. */
export interface OperationLog {
  get(operationId: string): string | null | undefined | Promise<string | null | undefined>;
  set(operationId: string, outcome: string): unknown;
}

export type ActionHandler = (action: Action) => Outcome | Promise<Outcome>;

export interface ServeOptions {
  /** Stops serving. A handler that has begun may finish; its receipt goes out on the next serve. */
  signal?: AbortSignal;
  /** Hears of lost connections, refused receipts and the handler's exceptions. */
  onError?: (error: unknown) => void;
}

const INTERRUPTED: Outcome = {
  status: "failed",
  code: "interrupted",
  message: "The game stopped during this action. It may or may not have happened.",
};
const HANDLER_ERROR: Outcome = {
  status: "failed",
  code: "handler_error",
  message: "The game failed during this action.",
};
const DETAILS_REFUSED = {
  code: "details_refused",
  message: "The game gave this status, but its details could not be delivered.",
};

/** Takes a session's actions from one stream and performs each at most once. */
export class ActionServer {
  constructor(
    private readonly transport: Transport,
    private readonly settling: Map<string, Promise<void>>,
    private readonly handler: ActionHandler,
    private readonly log: OperationLog,
    private readonly onError: (error: unknown) => void,
    private readonly signal?: AbortSignal,
  ) {}

  async serve(sessionId: string): Promise<never> {
    for (let failures = 1; ; failures++) {
      const started = Date.now();
      try {
        const frames = this.transport.stream("/v1/actions/stream", { sessionId }, this.signal);
        for await (const [name, action] of frames) {
          if (name === "action") this.#settleInTurn(action as Action);
        }
      } catch (error) {
        if (!(error instanceof GameAgentError && mayPass(error))) throw error;
        this.onError(error);
        if (Date.now() - started > 10_000) failures = 1;
        await pause(failures, error, this.signal);
      }
    }
  }

  // A new connection delivers an action again while its handler may still be at work.
  #settleInTurn(action: Action): void {
    const reportAndGoOn = (_: number, error: GameAgentError) =>
      mayPass(error) && (this.onError(error), true);
    const turn = (this.settling.get(action.operationId) ?? Promise.resolve())
      .then(() => retry(() => this.#settle(action), reportAndGoOn, this.signal))
      .catch((error) => (this.signal?.aborted ? undefined : this.onError(error)))
      .finally(() => {
        if (this.settling.get(action.operationId) === turn)
          this.settling.delete(action.operationId);
      });
    this.settling.set(action.operationId, turn);
  }

  async #settle(action: Action): Promise<void> {
    const { sessionId, actorId, operationId } = action;
    const state = await this.transport.post<Answer<"/v1/actions/reconcile">>(
      "/v1/actions/reconcile",
      { sessionId, actorId, operationId },
      this.signal,
    );
    if (state.status !== "dispatched") return;

    const outcome = parseJson<Outcome>(
      (await this.log.get(operationId)) ?? (await this.#perform(action)),
    );
    try {
      await this.#sendReceipt(action, outcome);
    } catch (error) {
      if (!(error instanceof GameAgentError && [400, 409, 413].includes(error.status))) throw error;
      this.onError(error);
      // Left open, the action would hold its conflict key for ever.
      await this.#sendReceipt(action, { status: outcome.status, ...DETAILS_REFUSED });
    }
  }

  async #sendReceipt(action: Action, outcome: Outcome): Promise<void> {
    const { sessionId, actorId, operationId } = action;
    const { timelineId, tick, calendar, generationId, expectedRevision } = action;
    const receipt: Body<"/v1/actions/receipt"> = {
      ...outcome,
      stateRevision:
        outcome.stateRevision ?? (outcome.status === "committed" ? expectedRevision : null),
      ...{ sessionId, actorId, operationId },
      ...{ timelineId, tick, calendar, generationId, expectedRevision },
    };
    await this.transport.post("/v1/actions/receipt", receipt, this.signal);
  }

  async #perform(action: Action): Promise<string> {
    // Recorded first, so that a game which dies in the handler does not act again.
    this.signal?.throwIfAborted();
    await this.log.set(action.operationId, toJson(INTERRUPTED));
    this.signal?.throwIfAborted();
    let entry: string;
    try {
      const outcome = await this.handler(structuredClone(action));
      if (!["committed", "rejected", "failed"].includes(outcome?.status)) {
        throw new TypeError('A handler must return an outcome, such as { status: "committed" }.');
      }
      entry = toJson(outcome);
    } catch (error) {
      this.onError(error);
      entry = toJson(HANDLER_ERROR);
    }
    await this.log.set(action.operationId, entry);
    return entry;
  }
}
