// What the model was sent.

import { post } from "./api.js";
import { badge, empty, fill, folded, h, problem } from "./dom.js";
import { clock, count, json, plural } from "./format.js";
import { part } from "./messages.js";
import { latestOnly } from "./state.js";

export const request = {
  title: "Request",
  load: (actor) => post("console/request", actor),
  draw({ request: last, total }, actor) {
    if (!last) return empty("No request kept", "A character's last requests are kept in memory until a restore or a restart.");
    const body = h("div.stack", describe(last));
    const load = latestOnly((back) => post("console/request", { ...actor, back }));
    const onchange = async ({ target }) => {
      try {
        const reply = await load(target.selectedIndex);
        if (reply) fill(body, reply.request ? describe(reply.request) : h("p.muted", "It is no longer kept."));
      } catch (error) {
        fill(body, problem(error));
      }
    };
    const options = Array.from({ length: total }, (_, back) =>
      h("option", back ? `${plural(back, "request")} earlier` : "The last request"),
    );
    return [h("select", { id: "back", ariaLabel: "Which request", onchange }, options), body];
  },
};

function describe({ turn, sentAt, instructions, tools, messages, omittedMessages }) {
  const tool = ({ name, description, parameters }) =>
    folded([h("code", name), h("small", ` ${description}`)], () => json(parameters));
  const message = ({ role, customRole, content }) => h("div.card", h("p", badge(customRole ?? role)), content.map(part));
  return [
    h("small", `Turn ${turn} of its run, sent at ${clock(sentAt)}`),
    h("h3.label", "Instructions"),
    instructions ? h("pre", instructions) : h("p.muted", "None."),
    h("h3.label", plural(tools.length, "tool")),
    tools.map(tool),
    h("h3.label", plural(messages.length + omittedMessages, "message")),
    omittedMessages > 0 && h("p.muted", `The first ${count(omittedMessages)} were sent, but are not shown.`),
    messages.map(message),
  ];
}
