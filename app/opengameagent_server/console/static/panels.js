// The inspector's tabs. Each panel loads its `data`, and is drawn again only when that changes.

import { byId, empty, fill, h, problem, redraw } from "./dom.js";
import { mind } from "./mind.js";
import { request } from "./request.js";
import { runs } from "./runs.js";
import { saves } from "./saves.js";
import { latestOnly, state } from "./state.js";
import { usage } from "./usage.js";

const PANELS = [runs, request, mind, usage, saves];
const tabs = PANELS.map((panel) =>
  h("button", { role: "tab", id: `tab-${panel.title}`, onclick: () => open(panel) }, panel.title),
);
let current;
let drawn;

const load = latestOnly(async (panel, selection) => {
  const isReady = panel.isForSession ? selection.sessionId : selection.actorId;
  return { panel, selection, data: isReady ? await panel.load(selection) : null };
});

export async function refreshPanel() {
  try {
    const loaded = await load(current, { ...state });
    if (!loaded || JSON.stringify(loaded) === drawn) return;
    drawn = JSON.stringify(loaded);
    const { panel, selection, data } = loaded;
    const nothing = empty("Nothing to inspect", "Choose a session and a character.");
    redraw(byId("panel"), data ? panel.draw(data, selection) : nothing);
  } catch (error) {
    drawn = null;
    fill(byId("panel"), problem(error));
  }
}

function mark(panel) {
  current = panel;
  tabs.forEach((tab, index) => {
    const isCurrent = PANELS[index] === panel;
    Object.assign(tab, { ariaSelected: String(isCurrent), tabIndex: isCurrent ? 0 : -1 });
  });
  byId("panel").ariaLabel = panel.title;
}

function open(panel) {
  mark(panel);
  byId("panel").scrollTop = 0;
  refreshPanel();
}

fill(byId("tabs"), tabs).onkeydown = (event) => {
  const index = PANELS.indexOf(current);
  const next = { ArrowLeft: index - 1, ArrowRight: (index + 1) % tabs.length, Home: 0, End: -1 }[event.key];
  if (next === undefined) return;
  event.preventDefault();
  tabs.at(next).focus();
  open(PANELS.at(next));
};
mark(runs);
