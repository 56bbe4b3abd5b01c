// Calls to the service. Paths are relative to the page, so the app may be mounted anywhere.

const KEY_NAME = `opengameagent-key:${location.pathname}`;

export const needsKey = "needsKey" in document.body.dataset;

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
    this.isOutage = status >= 502;
  }
}

export class Unreachable extends Error {
  message = "The service cannot be reached.";
  isOutage = true;
}

export class Locked extends Error {
  message = "The console is locked.";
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

async function send(path, body) {
  const key = serverKey.get();
  if (needsKey && !key) throw new Locked();
  const headers = new Headers({ "Content-Type": "application/json" });
  if (key) headers.set("Authorization", `Bearer ${key}`);
  const request = { method: "POST", headers, body: JSON.stringify(body) };
  const response = await fetch(`v1/${path}`, request).catch(() => {
    throw new Unreachable();
  });
  if (!response.ok) throw new Refusal(response.status, await response.json().catch(() => ({})));
  return response;
}

export async function post(path, body) {
  return parseExactly(await (await send(path, body)).text());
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
