// The only way to the page. A string always becomes a text node, never markup.

export const byId = (id) => document.getElementById(id);

/** h("p.muted", {title: "…"}, "words", child). The properties are optional. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  if (classes.length) node.className = classes.join(" ");
  if (rest[0]?.constructor === Object) {
    const { style, ...properties } = rest.shift();
    Object.assign(node, properties);
    Object.assign(node.style, style);
  }
  return fill(node, rest);
}

/** Replaces the children, and skips blanks such as `false`. */
export function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return node;
}

/** Like `fill`, but the focus goes on to the new control that has the old one's ID. */
export function redraw(node, ...children) {
  const focused = node.contains(document.activeElement) && document.activeElement;
  fill(node, children);
  if (focused && !focused.isConnected) (byId(focused.id) ?? node).focus({ preventScroll: true });
}

export const badge = (words, tone = "plain") => h(`span.badge.${tone}`, words);
export const empty = (title, hint) => h("div.empty", h("strong", title), h("p", hint));
export const problem = (error) => h("p.problem", { role: "alert" }, error.message);
export const field = (label, control) => h("label", label, control);
export const button = (label, onclick, kind = "plain") =>
  h(`button.${kind}`, { type: "button", onclick }, label);

export function showProblem(node, error) {
  const words = error?.message ?? "";
  node.hidden = !error;
  if (node.textContent !== words) node.textContent = words; // Or it is read out again.
}

/** A disclosure whose content is made when it is first opened. */
export function folded(summary, content, open = false) {
  const node = h("details", { open }, h("summary", summary));
  const unfold = () => node.append(h("div.unfolded", content()));
  if (open) unfold();
  else node.addEventListener("toggle", unfold, { once: true });
  return node;
}

/** Resolves to the text entered, or true if there is no `label`; to null if it is cancelled. */
export function ask({ title, hint, label, confirm }) {
  const input = label && h("input", { required: true, maxLength: 512, pattern: ".*\\S.*" });
  const choices = h(
    "div.row.end",
    button("Cancel", () => dialog.close()),
    h("button.primary", { value: "yes" }, confirm),
  );
  const form = h("form", { method: "dialog" }, h("h2", title), h("p.muted", hint));
  form.append(...(input ? [field(label, input)] : []), choices);
  const dialog = h("dialog", { ariaLabel: title }, form);
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes" ? (input?.value.trim() ?? true) : null);
    };
  });
}
