// Unlocks the page, and keeps its parts up to date.

import { Locked, needsKey, post, serverKey } from "./api.js";
import { actors, sessions } from "./browse.js";
import { drawComposer, hearEndings } from "./composer.js";
import { busyElsewhere, conversation, liveRuns, loadActivity, loadLines } from "./conversation.js";
import { byId, forgetOutages, showProblem } from "./dom.js";
import { drawHeader } from "./header.js";
import { drawInspector, refreshPanel } from "./panels.js";
import { refreshPending } from "./pending.js";
import { goToAddress, news, open, state } from "./state.js";
import { drawTalk } from "./talk.js";

// How long each part may go unread, in milliseconds. Listing the sessions reads the store's index.
const PERIODS = { reply: 120, session: 1000, sessions: 15_000 };
const readAt = { session: 0, sessions: 0 };
let isStale = true;
let wake = () => {};

function readAddress() {
  const address = new URLSearchParams(location.hash.slice(1));
  if (needsKey && address.get("key")) serverKey.set(address.get("key"));
  goToAddress(address);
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
    if (needsKey && !error.isOutage) return askForKey(error);
  }
  byId("unlock").hidden = true;
  byId("app").hidden = false;
  byId("lock").hidden = !needsKey;
  refreshSoon();
}

function refreshSoon() {
  isStale = true;
  wake();
}

function isDue(part, isForced) {
  if (!isForced && performance.now() - readAt[part] < PERIODS[part]) return false;
  readAt[part] = performance.now();
  return true;
}

/** Asks what is going on, and reads again only what may have changed. */
async function refresh(isForced) {
  const [askedAt, version] = [performance.now(), actors.version];
  const hasStepped = (await loadActivity()) || isForced;
  if (isDue("session", hasStepped)) {
    await Promise.all([
      actors.refresh(),
      refreshPending(),
      isDue("sessions", isForced || !state.sessionId) && sessions.refresh(),
    ]);
    if (hasStepped || actors.version !== version || busyElsewhere().length) {
      await loadLines();
      refreshPanel();
    }
  }
  hearEndings(askedAt);
  draw();
  if (!isStale) chooseFirst();
}

function draw() {
  drawHeader();
  drawTalk();
  drawComposer();
  drawInspector();
}

/** A service that has no session yet gets one, so that its characters can be spoken to at once. */
function chooseFirst() {
  if (!state.sessionId) open(sessions.entries[0]?.id ?? "console", null, true);
  else if (!state.actorId && actors.entries.length) {
    const first = actors.entries.find((actor) => actor.revision) ?? actors.entries[0];
    open(state.sessionId, first.id, true);
  }
}

/** One banner stands for every part that failed to load. */
async function refreshAndReport() {
  const isForced = isStale || !byId("offline").hidden;
  isStale = false;
  try {
    await refresh(isForced);
    showProblem(byId("offline"), null);
    forgetOutages();
  } catch (error) {
    if (error instanceof Locked) askForKey();
    else if (error.status === 401) askForKey(error);
    else showProblem(byId("offline"), { message: `${error.message} Trying again…` });
  }
}

async function refreshForEver() {
  while (true) {
    const isInView = !document.hidden && !byId("app").hidden;
    if (isInView) await refreshAndReport();
    if (isInView && isStale) continue;
    const isGoingOn =
      liveRuns().length || busyElsewhere().length || conversation().sent.some((input) => !input.hasEnded);
    await new Promise((resolve) => {
      wake = resolve;
      setTimeout(resolve, isInView && isGoingOn && byId("offline").hidden ? PERIODS.reply : PERIODS.session);
    });
  }
}

// A button's first click may put another button under the pointer, which the second must not press.
addEventListener(
  "click",
  (event) => {
    if (event.detail < 2 || !event.target.closest("button:not(.repeatable)")) return;
    event.preventDefault();
    event.stopPropagation();
  },
  { capture: true },
);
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
document.addEventListener("visibilitychange", refreshSoon);
news.addEventListener("moved", draw);
news.addEventListener("moved", refreshSoon);
news.addEventListener("changed", refreshSoon);

readAddress();
if (JSON.rawJSON) {
  unlock();
  refreshForEver();
} else {
  const message = "This browser cannot keep 64-bit numbers exact (JSON.rawJSON). Use a newer one.";
  showProblem(byId("offline"), { message });
}
