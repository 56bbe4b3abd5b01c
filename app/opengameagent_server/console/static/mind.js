// A character's goals, plans and memories.

import { nullIfUnknown, post } from "./api.js";
import { badge, empty, folded, h } from "./dom.js";
import { count, isBlank, json, plain } from "./format.js";

const TONES = { active: "accent", inprogress: "accent", completed: "good", failed: "bad", waiting: "warn" };

export const mind = {
  title: "Mind",
  async load(actor) {
    const read = (path, fields) => post(path, { ...actor, ...fields }).catch(nullIfUnknown);
    const all = { includeTerminal: true };
    const replies = await Promise.all([read("goals", all), read("plans", all), read("memories", { limit: 256 })]);
    return Object.assign({ goals: [], plans: [], memories: [], total: 0 }, ...replies);
  },
  draw({ goals, plans, memories, total }) {
    if (!goals.length && !plans.length && !total) {
      return empty("No memories, goals or plans", "A character keeps them when the game file lists them among its abilities.");
    }
    const group = (title, cards) => [h("h3.label", title), cards.length ? cards : h("p.muted", "None.")];
    return [
      group("Goals", goals.map(goal)),
      group("Plans", plans.map(plan)),
      group("Memories", memories.map(memory)),
      total > memories.length && h("p.muted", `These are the newest ${memories.length} of ${count(total)}.`),
    ];
  },
};

const status = (name) => badge(name, TONES[name.toLowerCase().replace("_", "")]);
const card = (record, note, ...body) => h("div.card", body, folded(note, () => json(record)));
const heading = (record) => [
  h("p.words", status(record.status), " ", plain(record.objective)),
  record.reason && h("p.muted", record.reason),
];

function goal(record) {
  const progress = !isBlank(record.progress) && h("p.words.muted", `Progress: ${plain(record.progress)}`);
  return card(record, record.goalId, heading(record), progress);
}

function plan(record) {
  const steps = record.steps.map((step) => h("li", step.text, " ", status(step.status)));
  return card(record, record.planId, heading(record), h("ol", steps));
}

function memory(record) {
  const note = `${record.scope} · tick ${plain(record.tick)} · importance ${plain(record.importance)}`;
  return card(record, note, h("p.words", badge(record.kind), " ", record.searchableText || plain(record.payload)));
}
