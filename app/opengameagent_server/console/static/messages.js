// One message of a transcript. Whatever the service sent is shown: it alone hides things.

import { avatar } from "./browse.js";
import { badge, folded, h } from "./dom.js";
import { clock, count, isBlank, json, plain } from "./format.js";

/** The envelope in which an input reaches the model, if this is one. */
export const envelopeOf = (message) =>
  message.role === "User" && message.content[0]?.data?.InputId ? message.content[0].data : null;

export function part(content) {
  switch (content.kind) {
    case "text":
      return h("p.words", content.text);
    case "reasoning":
      return folded("Reasoning", () => h("p.words.muted", content.text || "Redacted."));
    case "tool_call":
      return h("p.call", badge("calls", "accent"), h("code", h("b", content.name), " ", plain(content.arguments)));
    case "image": {
      const { name, mediaType, width, height } = content.attachment;
      return h("p", badge("image"), ` ${name ?? mediaType}, ${width}×${height}`);
    }
    case "resource":
      return h("p", badge("resource"), " ", h("code", content.uri));
    default:
      return json(content.data);
  }
}

export function speech(actorId, body, footer) {
  return h("article.message", avatar(actorId), h("div", h("div.bubble", body), footer));
}

export function message(shown, actorId) {
  if (shown.role === "User") return input(shown);
  if (shown.role !== "Assistant") return aside(shown);
  const notes = [
    shown.responseModel ?? shown.model,
    shown.usage && `${count(shown.usage.totalTokens)} tokens`,
    ["Length", "Aborted"].includes(shown.stopReason) && `cut off: ${shown.stopReason}`,
  ];
  const body = [...shown.content.map(part), shown.error && h("p.problem", shown.error)];
  return speech(actorId, body.some(Boolean) ? body : h("p.muted", "No words."), footer(shown, notes));
}

function input(shown) {
  const envelope = envelopeOf(shown);
  const payload = envelope?.Payload;
  const words = typeof payload === "string" ? payload : payload?.text;
  const isOnlyWords = typeof words === "string" && (words === payload || Object.keys(payload).length === 1);
  const body = envelope
    ? [isOnlyWords ? h("p.words", words) : json(payload), shown.content.slice(1).map(part)]
    : shown.content.map(part);
  const notes = envelope ? [envelope.Type, `tick ${plain(envelope.Tick)}`] : [];
  return h("article.message.own", h("div", h("div.bubble", body), footer(shown, notes)));
}

/** A tool's result, or a note from the game or the runtime. */
function aside(shown) {
  const receipt = shown.content[0]?.data?.operationId ? shown.content[0].data : null;
  // Only a receipt says "failed": an action that the game has not answered may have happened.
  const outcome = plain(receipt?.status ?? (shown.isError ? "error" : "result"));
  const label = shown.role === "Tool" ? badge(outcome, shown.isError ? "bad" : "good") : badge("note");
  const body = receipt
    ? h("p.words", plain([receipt.message, receipt.result].find((each) => !isBlank(each)) ?? ""))
    : shown.content.map(part);
  const title = h("p", label, " ", h("code", shown.toolName ?? shown.customRole));
  return h("article.message.aside", h("div", title, body, footer(shown, [])));
}

function footer(shown, notes) {
  const summary = [clock(shown.timestamp), ...notes].filter(Boolean).join(" · ");
  return h("footer", folded(summary, () => json(shown)));
}
