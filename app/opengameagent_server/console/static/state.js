// What is selected, and the two pieces of news that the page's parts share.

export const state = { sessionId: null, actorId: null };

export const news = new EventTarget();

export function select(sessionId, actorId = null) {
  Object.assign(state, { sessionId, actorId });
  const address = new URLSearchParams();
  if (sessionId) address.set("session", sessionId);
  if (actorId) address.set("actor", actorId);
  history.replaceState(null, "", sessionId ? `#${address}` : location.pathname);
  news.dispatchEvent(new Event("selected"));
}

/** Something in the selected session has changed. */
export const changed = () => news.dispatchEvent(new Event("changed"));

/** Returns a `load` that answers undefined, and never fails, once a later call has begun. */
export function latestOnly(load) {
  let newest = 0;
  return async (...given) => {
    const mine = ++newest;
    try {
      const value = await load(...given);
      return mine === newest ? value : undefined;
    } catch (error) {
      if (mine === newest) throw error;
    }
  };
}
