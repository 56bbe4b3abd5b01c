"""Writes this release's sample: `python -m tests.saves.releases.write tests/saves/releases/NAME`.

Never write over a published release's. Later releases must go on opening it.
"""

import asyncio
import shutil
import sys
from pathlib import Path

from msgspec.structs import replace

from opengameagent_core import (
    ActionTool,
    ActorKey,
    Extension,
    FileStores,
    Limits,
    Observation,
    Quotas,
    RunOptions,
    Text,
    Use,
)
from opengameagent_core.extensions import Goals, Memory, Plans
from opengameagent_core.runtime.actors.cache import Actors
from opengameagent_server.access.credentials import Credentials, Grant
from opengameagent_server.access.revocations import Revocations
from tests.saves.village import SESSION, builder, tell, until, with_image
from tests.support.library import commit, next_action, said

YEAR_2200 = 7_258_118_400
BELL = ActionTool(name="ring_bell", timeout_seconds=1)
RUNG = ["ding", "dong"]
ABILITIES = [
    Use("remember_game_memory", scope="player", kind="fact", payload="Owes five silver."),
    Use("manage_goal", action="create", goalId="rich", objective="Get rich."),
    Use("manage_task_plan", action="create", planId="sword", objective="Forge.", steps=["Heat."]),
]


class Censor(Extension):
    """Keeps the line "rude" from the model, and on "hush" hides the oldest line of the window."""

    async def around_model(self, call):
        if call.run.input.payload == "hush":
            call.run.state(self.name).redact_window(
                lambda window: [replace(window[0], content=(Text("Hidden."),)), *window[1:]]
            )
        await call.proceed()
        if call.run.input.payload == "rude":
            call.run.withhold_input()


def sample_runtime(folder, **limits):
    made = builder(FileStores(folder / "data")).limits(Limits(**limits))
    made.quotas(Quotas(tokens_per_day=10**9, storage_bytes=10**9)).extensions(
        Memory(), Goals(), Plans(), Censor()
    )
    return made.tools(BELL).build()


async def play(runtime, folder):
    script = runtime.provider.answers
    script.append(ABILITIES)
    await runtime.run(with_image("first", input_id="first"), RunOptions(subject="player"))
    await tell(runtime, "note price", metadata={"generationId": "old"})
    script.append(Use("ring_bell"))
    await tell(runtime, "ring")
    await commit(runtime, await next_action(runtime), result="dong")
    await tell(runtime, "well?")
    await runtime.saves.checkpoint(SESSION, "early")
    await tell(runtime, "abandoned")
    await runtime.saves.checkpoint(SESSION, "late")
    await runtime.saves.restore(SESSION, "early", "new")
    await runtime.archives.fork(SESSION, "late", "fork")
    await tell(runtime, "gone", session_id="deleted")
    await runtime.saves.delete_session("deleted")

    await runtime.start(said("open north", input_id="open"))
    await next_action(runtime)
    await runtime.start(said("unlock vault", actor_id="banker"))
    await until(lambda: runtime.approvals.pending(SESSION))
    (folder / "session.zip").write_bytes(await runtime.archives.export(SESSION))

    grant = Grant(
        subject="player", sessions=(SESSION,), scopes=("runs",), issued_at=1, expires_at=YEAR_2200
    )
    (folder / "credential.txt").write_text(await Credentials(runtime.stores).issue(grant))
    await Revocations(runtime.stores).revoke("banned")


async def play_format_2(runtime):
    """Stores each kind of record that storage format 1 lacks."""
    await tell(runtime, "secret", "rude", "hush", actor_id="gossip")
    await tell(runtime, "undone", actor_id="gossip", input_id="undone")
    await runtime.corrections.undo(ActorKey(SESSION, "gossip"), "undone")
    await tell(runtime, "a", actor_id="crier", input_id="a")
    await tell(runtime, "b", "c", actor_id="crier")
    await until(lambda: is_summarized(runtime, "crier"))
    await runtime.corrections.edit(ActorKey(SESSION, "crier"), "a", "Hear ye.")
    await runtime.world.flags(SESSION, set=["crypt_opened"])
    await runtime.world.observe(Observation(session_id=SESSION, payload="A fire!", groups=["w*"]))
    await tell(runtime, "look", actor_id="watch")
    flood = Observation(session_id=SESSION, payload="A flood!", actor_ids=["watch"])
    await runtime.world.observe(flood)  # It is still unread.
    for sound in RUNG:  # The two actions share a file.
        runtime.provider.answers.append(Use("ring_bell"))
        ringing = await runtime.start(said("ring", session_id="belfry", input_id=sound))
        await commit(runtime, await next_action(runtime, "belfry"), result=sound)
        await ringing.result()


async def is_summarized(runtime, actor_id):
    return (await Actors(runtime.stores, 0).view(ActorKey(SESSION, actor_id))).mind.summary


async def write(folder):
    folder.mkdir()
    async with sample_runtime(folder, window_messages=4) as runtime:
        runtime.provider.otherwise = lambda request: "The bard has sung of dragons."
        await tell(runtime, "a", "b", "c", actor_id="bard")
        await play_format_2(runtime)
        await runtime.drain(10)
    async with sample_runtime(folder) as runtime:
        await play(runtime, folder)
    shutil.rmtree(folder / "data/live")


if __name__ == "__main__":
    asyncio.run(write(Path(sys.argv[1])))
