// Calls to the service. Paths are relative to the page, so the app may be mounted anywhere.

const KEY_NAME = `opengameagent-key:${location.pathname}`;

export const serverKey = {
  get: () => sessionStorage.getItem(KEY_NAME),
  set: (key) => sessionStorage.setItem(KEY_NAME, key),
  forget: () => sessionStorage.removeItem(KEY_NAME),
};

export class Refusal extends Error {
  constructor(status, { error, message }) {
    super(message ?? `The service answered ${status}.`);
    this.status = status;
    this.code = error;
  }
}

export class Unreachable extends Error {
  message = "The service cannot be reached.";
}

/** A number that JavaScript would change, such as a 64-bit tick, is kept as its own text. */
export function parseExactly(text) {
  return JSON.parse(text, (_, value, { source }) =>
    typeof value === "number" && String(value) !== source ? JSON.rawJSON(source) : value,
  );
}

export function parseField(name, text) {
  try {
    return parseExactly(text);
  } catch (error) {
    throw new Error(`${name}: not valid JSON. ${error.message}`);
  }
}

// crypto.randomUUID is missing from pages that are served over plain HTTP.
export const newId = () => `console-${crypto.getRandomValues(new BigUint64Array(1))[0].toString(36)}`;

async function send(path, body, bearer = serverKey.get()) {
  const headers = new Headers({ "Content-Type": "application/json" });
  if (bearer) headers.set("Authorization", `Bearer ${bearer}`);
  const request = { method: "POST", headers, body: JSON.stringify(body) };
  const response = await fetch(`v1/${path}`, request).catch(() => {
    throw new Unreachable();
  });
  if (!response.ok) throw new Refusal(response.status, await response.json().catch(() => ({})));
  return response;
}

export async function post(path, body, bearer) {
  return parseExactly(await (await send(path, body, bearer)).text());
}

/** For measurements, which are calculated with and never sent back. */
export async function figures(path, body) {
  return (await send(path, body)).json();
}

/** For `catch`: an actor who has not spoken on this timeline has nothing to show. */
export function nullIfUnknown(error) {
  if (error.code === "session_not_found") return null;
  throw error;
}

/** Yields each server-sent event as [name, data]. */
export async function* stream(path, body, bearer) {
  const response = await send(path, body, bearer);
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  let name;
  while (true) {
    const { done, value } = await reader.read().catch(() => ({ done: true }));
    if (done) return;
    const lines = value.split("\n");
    lines[0] = rest + lines[0];
    rest = lines.pop();
    for (const line of lines) {
      if (line.startsWith("event:")) name = line.slice(6).trim();
      if (line.startsWith("data:")) yield [name, parseExactly(line.slice(5))];
    }
  }
}

const PLAYER_SECONDS = 900;
const players = new Map();

/** A real player's credential, so that the service itself decides what a player sees. */
export async function playerCredential(sessionId) {
  if (!(players.get(sessionId)?.renewAt > Date.now())) {
    const grant = { subject: "console", sessions: [sessionId], scopes: ["runs"] };
    const { credential } = await post("credentials", { ...grant, ttlSeconds: PLAYER_SECONDS });
    // Renewed early, since a stream ends when its credential does.
    players.set(sessionId, { credential, renewAt: Date.now() + (PLAYER_SECONDS * 1000) / 3 });
  }
  return players.get(sessionId).credential;
}
