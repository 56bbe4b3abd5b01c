// The TypeScript client, driven as game.py describes. Node and the browser share this part.
import { parseJson, toJson } from "./dist/json.js";
import { GameAgentClient, GameAgentError } from "./dist/index.js";

/** Gives the function that takes a line from the test. */
export function drive(write) {
  const send = (message) => write(toJson(message) + "\n");
  const handlers = new Map();
  let client, approvals, serving;

  const handle = (action) =>
    new Promise((resolve, reject) => {
      handlers.set(action.operationId, { resolve, reject });
      send({ action });
    });

  const commands = {
    ping() {},
    connect(options) {
      client = new GameAgentClient({ ...options, token: async () => options.token });
    },
    async run({ actorId, input }) {
      const onText = (text) => send({ text });
      const { status, text, error } = await client.run(actorId, input, { onText });
      return { status, text, error };
    },
    serve({ log }) {
      serving = new AbortController();
      const get = async (id) => log[id];
      const set = async (id, outcome) => send({ record: id, outcome: (log[id] = outcome) });
      return client.serveActions(handle, { get, set }, { signal: serving.signal });
    },
    stop: () => serving.abort(),
    answer({ operationId, outcome }) {
      const { resolve, reject } = handlers.get(operationId);
      if (outcome.status === "throw") reject(new Error("The gate is missing."));
      else resolve(outcome);
    },
    steer: ({ actorId, payload }) => client.steer(actorId, payload),
    abort: ({ actorId }) => client.abort(actorId),
    async pendingApprovals() {
      approvals = await client.pendingApprovals();
      return approvals.map((approval) => [approval.toolName, approval.arguments]);
    },
    approve: () => client.approve(approvals[0]),
    deny: ({ reason }) => client.deny(approvals[0], reason),
    checkpoint: ({ checkpointId }) => client.checkpoint(checkpointId),
    restore: ({ checkpointId }) => client.restore(checkpointId),
    fork: ({ checkpointId, newSessionId }) => client.fork(checkpointId, newSessionId),
    listCheckpoints: async () => (await client.listCheckpoints()).map((c) => c.checkpointId),
    deleteCheckpoint: ({ checkpointId }) => client.deleteCheckpoint(checkpointId),
    exportSession: () => client.exportSession(),
    importSession: ({ archive }) => client.importSession(archive),
    deleteSession: () => client.deleteSession(),
    pair: ({ credential }) => client.pair(credential),
    usage: ({ actorId }) => client.post("/v1/usage", { actorId }),
  };

  return async (line) => {
    const { id, command, ...fields } = parseJson(line);
    try {
      send({ id, value: await commands[command](fields) });
    } catch (error) {
      const {
        code,
        status,
        retryAfterSeconds: retryAfter,
      } = error instanceof GameAgentError ? error : { code: error.stack, status: -1 };
      send({ id, error: { code, status, retryAfter } });
    }
  };
}
