// Checkpoint, restore and fork.

import { newId, nullIfUnknown, post } from "./api.js";
import { ask, button, empty, h, showProblem } from "./dom.js";
import { moment } from "./format.js";
import { changed, select, state } from "./state.js";

export const saves = {
  title: "Saves",
  isForSession: true,
  load: async ({ sessionId }) => (await post("saves/list", { sessionId }).catch(nullIfUnknown)) ?? { checkpoints: [] },
  draw({ checkpoints }, { sessionId }) {
    const failure = h("p.problem", { role: "alert", hidden: true });
    const outcome = h("p.done", { role: "status" });
    const attempt = async (work, checkpointId) => {
      showProblem(failure, null);
      try {
        outcome.textContent = (await work({ sessionId, checkpointId })) ?? "";
        changed();
      } catch (error) {
        showProblem(failure, error);
      }
    };
    const name = h("input", { id: "checkpoint", placeholder: "Checkpoint name", ariaLabel: "Checkpoint name", required: true });
    const onsubmit = (event) => {
      event.preventDefault();
      attempt(checkpoint, name.value.trim());
    };
    const row = ({ checkpointId, createdAt }) =>
      h(
        "div.card.row.wrap",
        { role: "group", ariaLabel: checkpointId },
        h("span.grow", h("b", checkpointId), h("br"), h("small", moment(createdAt))),
        button("Restore", () => attempt(restore, checkpointId)),
        button("Fork", () => attempt(fork, checkpointId)),
        button("Delete", () => attempt(remove, checkpointId), "quiet"),
      );
    return [
      h("form.row", { onsubmit }, name, h("button.primary", { id: "save" }, "Save")),
      failure,
      outcome,
      checkpoints.toReversed().map(row),
      !checkpoints.length && empty("No checkpoint", "A checkpoint marks every mind in this session. A used name is overwritten."),
    ];
  },
};

async function checkpoint(mark) {
  await post("saves/checkpoint", mark);
}

async function restore(mark) {
  const hint = "Runs are aborted, and every character forgets what came after it. Your game's world is not rewound.";
  if (!(await ask({ title: `Restore ${mark.checkpointId}?`, hint, confirm: "Restore" }))) return;
  const { generationId } = await post("saves/restore", { ...mark, generationId: newId() });
  return `Restored ${mark.checkpointId}, as generation ${generationId}.`;
}

async function fork(mark) {
  const hint = "A new session starts at this checkpoint. This one stays as it is.";
  const newSessionId = await ask({ title: `Fork ${mark.checkpointId}`, hint, label: "New session ID", confirm: "Fork" });
  if (!newSessionId) return;
  await post("saves/fork", { ...mark, newSessionId });
  select(newSessionId, state.actorId);
}

async function remove(mark) {
  const hint = "It can no longer be restored. The characters stay as they are.";
  if (await ask({ title: `Delete ${mark.checkpointId}?`, hint, confirm: "Delete" })) await post("saves/delete", mark);
}
