// Tokens and cost by character.

import { figures, nullIfUnknown } from "./api.js";
import { empty, h } from "./dom.js";
import { count, dollars, plural } from "./format.js";

const MOST_ACTORS = 256;
const KINDS = [
  ["Input", "model", (total) => total.inputTokens + total.cacheWriteTokens],
  ["Cached input", "service", (total) => total.cacheReadTokens],
  ["Output", "game", (total) => total.outputTokens],
];
/** By actor. A ledger changes only with its actor's revision, and reading one loads the actor. */
let known = new Map();

export const usage = {
  title: "Usage",
  isForSession: true,
  async load({ sessionId }) {
    const { entries, total } = await figures("console/browse", { sessionId, limit: MOST_ACTORS });
    const read = new Map();
    for (const { id: actorId, revision } of entries.filter((entry) => entry.revision)) {
      const name = JSON.stringify([sessionId, actorId, revision]);
      const ledger = known.get(name) ?? (await figures("usage", { sessionId, actorId }).catch(nullIfUnknown));
      if (ledger) read.set(name, { actorId, total: ledger.total });
    }
    known = read;
    const rows = [...read.values()].filter((row) => row.total.totalTokens || !row.total.cost.known);
    return { rows: rows.sort((a, b) => b.total.totalTokens - a.total.totalTokens), isCut: total > MOST_ACTORS };
  },
  draw({ rows, isCut }) {
    if (!rows.length) return empty("Nothing spent", "Tokens and cost appear here, by character, after the first reply.");
    return [
      tokens(rows),
      costs(rows),
      h("small", "Lifetime totals of this session: a restore does not give money back."),
      isCut && h("p.muted", `Only the first ${MOST_ACTORS} characters, by ID, are counted.`),
    ];
  },
};

const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
const chart = (title, total, rows, footer) =>
  h("section.card", { ariaLabel: title }, h("header.row", h("h3", title), h("small", total)), h("div.waterfall", rows), footer);
const row = (actorId, bars, amount) => [
  h("span.name", { title: actorId }, actorId),
  h("span.track.stacked", bars),
  h("span.amount", amount),
];
const bar = (tone, value, most, title) =>
  value > 0 && h(`span.bar.${tone}`, { title, style: { width: `${(100 * value) / most}%` } });

function tokens(rows) {
  const totals = rows.map(({ total }) => total.totalTokens);
  const bars = (total) => KINDS.map(([name, tone, of]) => bar(tone, of(total), totals[0], `${name}: ${count(of(total))}`));
  const legend = h("p.legend", KINDS.map(([name, tone]) => h("small", h(`i.${tone}`), name)));
  const drawn = rows.map(({ actorId, total }) => row(actorId, bars(total), count(total.totalTokens)));
  return chart("Tokens", count(sum(totals)), drawn, legend);
}

function costs(rows) {
  const amounts = rows.map(({ total }) => total.cost.total).filter((amount) => amount !== null);
  const [most, unknown] = [Math.max(...amounts), rows.length - amounts.length];
  const drawn = rows.map(({ actorId, total: { cost } }) =>
    cost.known
      ? row(actorId, bar("approval", cost.total, most, dollars(cost.total)), dollars(cost.total))
      : row(actorId, h("span.bar.unknown"), "unknown"),
  );
  const total = amounts.length ? `${unknown ? "at least " : ""}${dollars(sum(amounts))}` : "unknown";
  const advice = `Unknown for ${plural(unknown, "character")}, which is not free. Set the model route's Pricing.`;
  return chart("Cost", total, drawn, unknown > 0 && h("small", advice));
}
