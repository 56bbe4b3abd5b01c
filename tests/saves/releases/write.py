"""Writes this release's sample: `python -m tests.saves.releases.write tests/saves/releases/NAME`.

Never write over a published release's. Later releases must go on opening it.
"""

import asyncio
import shutil
import sys
from pathlib import Path

from opengameagent_core import (
    ActionTool,
    FileStores,
    Limits,
    Quotas,
    RunOptions,
    Use,
)
from opengameagent_core.extensions import Goals, Memory, Plans
from opengameagent_server.access.credentials import Credentials, Grant
from opengameagent_server.access.revocations import Revocations
from tests.saves.village import SESSION, builder, tell, until, with_image
from tests.support.library import commit, next_action, said

YEAR_2200 = 7_258_118_400
BELL = ActionTool(name="ring_bell", timeout_seconds=1)
ABILITIES = [
    Use("remember_game_memory", scope="player", kind="fact", payload="Owes five silver."),
    Use("manage_goal", action="create", goalId="rich", objective="Get rich."),
    Use("manage_task_plan", action="create", planId="sword", objective="Forge.", steps=["Heat."]),
]


def sample_runtime(folder, **limits):
    made = builder(FileStores(folder / "data")).limits(Limits(**limits))
    made.quotas(Quotas(tokens_per_day=10**9)).extensions(Memory(), Goals(), Plans())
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


async def write(folder):
    folder.mkdir()
    async with sample_runtime(folder, window_messages=4) as runtime:
        runtime.provider.otherwise = lambda request: "The bard has sung of dragons."
        await tell(runtime, "a", "b", "c", actor_id="bard")
        await runtime.drain(10)
    async with sample_runtime(folder) as runtime:
        await play(runtime, folder)
    shutil.rmtree(folder / "data/live")


if __name__ == "__main__":
    asyncio.run(write(Path(sys.argv[1])))
