// The lists of sessions and of characters.

import { post } from "./api.js";
import { ask, button, byId, fill, h, problem, redraw } from "./dom.js";
import { count, moment } from "./format.js";
import { latestOnly, select, state } from "./state.js";

const PAGE = 50;
const SEARCH_FROM = 8;

class Listing {
  entries = [];
  /** True if a search or paging hides some entries, whose changes then go unseen. */
  isPartial = false;
  #offset = 0;
  #shown = "";
  #scope = "";
  #pages = h("div.row.pager");
  #list = h("div.entries");
  #load = latestOnly((body) => (body ? post("console/browse", body) : { entries: [], total: 0 }));

  /** `scope` gives the request's own fields, or null when there is nothing to list. */
  constructor(id, kind) {
    Object.assign(this, { id }, kind);
    const label = `Find a ${this.noun}`;
    this.search = h("input", { type: "search", placeholder: label, ariaLabel: label, hidden: true });
    this.search.oninput = () => this.#turnTo(0);
    this.add = h("button.quiet", { ariaLabel: `New ${this.noun}`, onclick: () => this.#add() }, "+ New");
    fill(byId(id), h("header", h("h2.label", `${this.noun}s`), this.add), this.search, this.#pages, this.#list);
  }

  /** True if the list has changed. */
  async refresh() {
    const scope = this.scope();
    if (this.#scope !== JSON.stringify(scope)) {
      [this.#scope, this.#offset, this.search.value] = [JSON.stringify(scope), 0, ""];
      this.entries = [];
    }
    this.add.disabled = !scope;
    const paging = { search: this.search.value, offset: this.#offset, limit: PAGE };
    const page = await this.#load(scope && { ...scope, ...paging });
    const shown = JSON.stringify([page, scope, paging, this.selected()]);
    if (!page || shown === this.#shown) return false;
    [this.#shown, this.entries] = [shown, page.entries];
    this.#draw(page);
    return true;
  }

  #draw({ entries, total }) {
    const [selected, isSearching] = [this.selected(), Boolean(this.search.value)];
    const isListed = !selected || isSearching || entries.some(({ id }) => id === selected);
    const rows = [...(isListed ? [] : [{ id: selected }]), ...entries].map((entry) => this.#row(entry));
    const none = h("p.muted", isSearching ? "Nothing matches." : "None yet.");
    this.search.hidden = total < SEARCH_FROM && !isSearching;
    const isPaged = total > PAGE || this.#offset > 0;
    this.isPartial = isPaged || isSearching;
    redraw(this.#pages, isPaged && this.#pager(total));
    redraw(this.#list, rows.length ? rows : none);
  }

  #row(entry) {
    const properties = {
      id: `${this.id}:${entry.id}`,
      title: entry.id,
      ariaCurrent: String(entry.id === this.selected()),
      onclick: ({ detail: clicks }) => {
        this.choose(entry.id);
        if (!clicks) this.next().focus(); // By keyboard, the rest of the list is a long way round.
      },
    };
    return h("button.entry", properties, this.describe(entry));
  }

  #pager(total) {
    const turn = (label, offset) => {
      const exists = offset >= 0 && offset < total;
      // Not `disabled`, which would drop the focus on reaching the last page.
      const properties = { id: `${this.id}-${label}`, ariaDisabled: String(!exists) };
      return Object.assign(button(label, () => exists && this.#turnTo(offset), "quiet"), properties);
    };
    const range = `${this.#offset + 1}–${Math.min(total, this.#offset + PAGE)} of ${count(total)}`;
    const [back, next] = [turn("Back", this.#offset - PAGE), turn("Next", this.#offset + PAGE)];
    return [back, h("small", range), next];
  }

  #turnTo(offset) {
    this.#offset = offset;
    this.#list.scrollTo(0, 0);
    this.refresh().catch((error) => {
      this.#shown = "";
      fill(this.#list, problem(error));
    });
  }

  async #add() {
    const hint = "It comes to exist with its first message.";
    const id = await ask({ title: `New ${this.noun}`, hint, label: "ID", confirm: "Open" });
    if (id) this.choose(id);
  }
}

export function avatar(name) {
  const letters = [...name];
  const hue = letters.reduce((sum, letter) => (sum * 31 + letter.codePointAt(0)) % 360, 7);
  const style = { background: `oklch(0.52 0.13 ${hue})` };
  return h("span.avatar", { style, ariaHidden: "true" }, letters[0].toUpperCase());
}

export const sessions = new Listing("sessions", {
  noun: "session",
  scope: () => ({}),
  selected: () => state.sessionId,
  choose: (id) => select(id),
  next: () => actors.add,
  describe: ({ id, writtenAt }) => h("span", h("b", id), writtenAt && h("small", moment(writtenAt))),
});

export const actors = new Listing("actors", {
  noun: "character",
  scope: () => state.sessionId && { sessionId: state.sessionId },
  selected: () => state.actorId,
  choose: (id) => select(state.sessionId, id),
  next: () => byId("words"),
  describe: ({ id, revision }) => [
    avatar(id),
    h("span", h("b", id), revision === 0 && h("small", "has not spoken")),
  ],
});
