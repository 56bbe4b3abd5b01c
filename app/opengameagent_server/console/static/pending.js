// The game's part: open actions and approvals, and their answers.

import { parseField, post } from "./api.js";
import { badge, button, byId, field, folded, h, showProblem } from "./dom.js";
import { clock, json, plain } from "./format.js";
import { changed, latestOnly, state } from "./state.js";

const ECHOED = [
  "sessionId",
  "actorId",
  "operationId",
  "timelineId",
  "tick",
  "calendar",
  "generationId",
  "expectedRevision",
];
const cards = new Map();

const load = latestOnly(async (sessionId) => {
  if (!sessionId) return new Map();
  const [{ approvals }, { actions }] = await Promise.all([
    post("approvals/pending", { sessionId }),
    post("actions/claim", { sessionId }),
  ]);
  return new Map([
    ...approvals.map((each) => [`${sessionId}:${each.approvalId}`, () => approvalCard(each)]),
    ...actions.map((each) => [`${sessionId}:${each.operationId}`, () => actionCard(each)]),
  ]);
});

/** A card stays in place while it is open, so that nothing typed into it is lost. */
export async function refreshPending() {
  const open = await load(state.sessionId);
  if (!open) return;
  for (const [id, node] of cards) {
    if (open.has(id)) continue;
    if (node.contains(document.activeElement)) byId("words").focus({ preventScroll: true });
    node.remove();
    cards.delete(id);
  }
  for (const [id, make] of open) {
    if (!cards.has(id)) cards.set(id, byId("cards").appendChild(make()));
  }
  byId("no-cards").hidden = cards.size > 0;
}

function actionCard(action) {
  const message = h("input", { placeholder: "What happened?", ariaLabel: "Message for the character" });
  const result = h("textarea.mono", { rows: 2, value: "{}", spellcheck: false });
  const revision = h("input.mono", { value: plain(action.expectedRevision ?? ""), inputMode: "numeric" });
  const send = (status) => () =>
    post("actions/receipt", {
      ...Object.fromEntries(ECHOED.map((name) => [name, action[name]])),
      status,
      message: message.value,
      result: parseField("Result", result.value.trim() || "{}"),
      stateRevision: parseField("State revision", revision.value.trim() || "null"),
    });
  const more = () => [field("Result", result), field("State revision", revision), json(action)];
  return card({
    title: [badge("action", "warn"), h("code", h("b", action.action))],
    note: `${action.actorId} · tick ${plain(action.tick)}`,
    given: action.arguments,
    input: message,
    answers: { Commit: send("committed"), Reject: send("rejected"), Fail: send("failed") },
    more: folded("Receipt fields", more),
  });
}

function approvalCard(approval) {
  const { sessionId, actorId, approvalId, revision: expectedRevision } = approval;
  const reason = h("input", { placeholder: "Why? (optional)", ariaLabel: "Reason" });
  const about = { sessionId, actorId, approvalId, expectedRevision };
  const send = (response) => () => post("approvals/respond", { ...about, response, reason: reason.value });
  return card({
    title: [badge("approval", "accent"), h("code", h("b", approval.toolName))],
    note: `${actorId} · until ${clock(approval.expiresAt)}`,
    given: approval.arguments,
    input: reason,
    answers: { Approve: send("approve"), Deny: send("deny") },
    more: folded("Details", () => json(approval)),
  });
}

function card({ title, note, given, input, answers, more }) {
  const failure = h("p.problem", { role: "alert", hidden: true });
  const answer = async (send) => {
    if (node.ariaBusy === "true") return;
    node.ariaBusy = "true";
    try {
      await send();
      changed();
    } catch (error) {
      showProblem(failure, error);
      node.ariaBusy = "false";
    }
  };
  const buttons = Object.entries(answers).map(([label, send], index) =>
    button(label, () => answer(send), index ? "plain" : "primary"),
  );
  const node = h(
    "article.card.open",
    h("header.row", title, h("small", note)),
    Object.keys(given).length > 0 && json(given),
    h("div.row.wrap", input, buttons),
    failure,
    more,
  );
  return node;
}
