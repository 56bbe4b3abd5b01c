// Unlocks the page, and keeps its parts up to date.

import { post, serverKey, Unreachable } from "./api.js";
import { actors, sessions } from "./browse.js";
import { byId, showProblem } from "./dom.js";
import { refreshPanel } from "./panels.js";
import { refreshPending } from "./pending.js";
import { news, select, state } from "./state.js";
import { refreshTalk } from "./talk.js";

const POLL_MILLISECONDS = 1000;
// Listing the sessions reads the whole store's index.
const POLLS_PER_SESSION_LIST = 15;
const needsKey = "needsKey" in document.body.dataset;

function readAddress() {
  const address = new URLSearchParams(location.hash.slice(1));
  if (needsKey && address.get("key")) serverKey.set(address.get("key"));
  select(address.get("session"), address.get("actor")); // It rewrites the address, without the key.
}

function askForKey(error) {
  serverKey.forget();
  byId("app").hidden = byId("lock").hidden = true;
  byId("unlock").hidden = false;
  showProblem(byId("offline"), null);
  const isWrong = error?.status === 401 || error instanceof TypeError; // No header can hold it.
  showProblem(byId("unlock-problem"), isWrong ? { message: "That is not the server key." } : error);
  byId("key").focus();
}

async function unlock() {
  if (needsKey && !serverKey.get()) return askForKey();
  try {
    await post("console/browse", { limit: 1 });
  } catch (error) {
    // An outage says nothing of the key, which is kept while the page tries again.
    if (needsKey && !(error instanceof Unreachable)) return askForKey(error);
  }
  byId("unlock").hidden = true;
  byId("app").hidden = false;
  byId("lock").hidden = !needsKey;
  await refreshAll();
}

/** One banner stands for every list that failed to load. */
async function reporting(refresh) {
  if (byId("app").hidden) return;
  try {
    await refresh();
    showProblem(byId("offline"), null);
  } catch (error) {
    if (error.status === 401) askForKey(error);
    else showProblem(byId("offline"), { message: `${error.message} Trying again…` });
  }
}

const refreshDetails = () => Promise.all([refreshTalk(), refreshPanel()]);

function refreshAll() {
  return reporting(async () => {
    await Promise.all([sessions.refresh(), actors.refresh(), refreshPending(), refreshDetails()]);
    if (!state.sessionId && sessions.entries.length) select(sessions.entries[0].id);
    else if (!state.actorId && actors.entries.length) {
      const first = actors.entries.find((actor) => actor.revision) ?? actors.entries[0];
      select(state.sessionId, first.id);
    }
  });
}

async function poll(round) {
  const isRecovering = !byId("offline").hidden;
  if (isRecovering || !state.actorId) await refreshAll();
  else {
    await reporting(async () => {
      const [hasNews] = await Promise.all([actors.refresh(), refreshPending()]);
      if (hasNews || actors.isPartial) await refreshDetails();
      if (round % POLLS_PER_SESSION_LIST === 0) await sessions.refresh();
    });
  }
}

async function pollForEver() {
  for (let round = 1; ; round++) {
    await new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS));
    if (!document.hidden) await poll(round);
  }
}

byId("unlock").onsubmit = (event) => {
  event.preventDefault();
  serverKey.set(byId("key").value.trim());
  byId("key").value = "";
  unlock();
};
byId("lock").onclick = () => {
  serverKey.forget();
  location.reload();
};
byId("skip").onclick = () => byId("words").focus();
addEventListener("hashchange", () => {
  readAddress();
  if (byId("app").hidden) unlock();
});
news.addEventListener("selected", refreshAll);
news.addEventListener("changed", refreshAll);

readAddress();
if (JSON.rawJSON) {
  unlock();
  pollForEver();
} else {
  const message = "This browser cannot keep 64-bit numbers exact (JSON.rawJSON). Use a newer one.";
  showProblem(byId("offline"), { message });
}
