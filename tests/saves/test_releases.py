"""What each release wrote still opens, and means what it meant."""

import asyncio
import re
import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import get_args

import pytest

from opengameagent_core import ActorKey, Conflict, FileStores
from opengameagent_core.domain.records import Record
from opengameagent_core.extensions import Goals, Memory, Plans
from opengameagent_core.runtime.saves.upkeep.gc import collect_garbage
from opengameagent_core.runtime.saves.upkeep.verify import verify_stores
from opengameagent_server.access.credentials import Credentials, key_of
from opengameagent_server.access.revocations import Revocations
from tests.saves.releases.write import RUNG, sample_runtime, write
from tests.saves.village import SESSION, heard, messages, notes, requests_paid, tell
from tests.support.library import commit, prompt, said

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("releases/*/session.zip"))
EARLY = ["first", "note price", "ring", "well?"]


@pytest.fixture(scope="module")
def fresh(tmp_path_factory):
    """The sample that the next release would get."""
    asyncio.run(write(folder := tmp_path_factory.mktemp("releases") / "fresh"))
    return folder


@pytest.fixture(params=[*RELEASES, None], ids=lambda path: path.name if path else "fresh")
def sample(request, folder, fresh):
    return shutil.copytree(source := request.param or fresh, folder / source.name)


@pytest.fixture
async def runtime(sample):
    async with sample_runtime(sample) as opened:
        yield opened


async def check_minds(runtime, session_id):
    key = ActorKey(session_id, "smith")
    assert await heard(runtime, "smith", session_id) == [*EARLY, "open north"]
    assert [memory.payload for memory in await Memory.read(runtime, key)] == ["Owes five silver."]
    assert [goal.objective for goal in await Goals.read(runtime, key)] == ["Get rich."]
    assert [plan.current_step.text for plan in await Plans.read(runtime, key)] == ["Heat."]
    repeat = await runtime.run(said(session_id=session_id, input_id="first"))
    assert repeat.status == "Duplicate"
    [image] = repeat.agent.new_messages[0].attachments
    assert (await runtime.attachments.read(key, image.attachment_id))[1].startswith(b"\x89PNG")
    await tell(runtime, "sing", session_id=session_id, actor_id="bard")
    assert "happened earlier:\\nThe bard has sung" in prompt(runtime.provider)


async def check_format_2(runtime, sample, session_id):
    if sample.name == "0.1.0":
        return
    assert await heard(runtime, "gossip", session_id) == ["secret", "rude", "hush"]
    assert (await messages(runtime, "crier", session_id))[1].text == "Hear ye."
    assert await runtime.world.flags(session_id) == ["crypt_opened"]
    await tell(runtime, "well?", session_id=session_id, actor_id="gossip")
    assert "rude" not in prompt(runtime.provider) and "secret" not in prompt(runtime.provider)
    await tell(runtime, "well?", session_id=session_id, actor_id="watch")
    assert re.findall(r"A \w+!", prompt(runtime.provider)) == ["A fire!", "A flood!"]


async def test_opening_changes_only_the_stamps(sample):
    def contents():
        files = (p for p in sample.rglob("*") if p.is_file() and "live" not in p.parts)
        return {path: path.read_bytes() for path in files}

    before, stores = contents(), FileStores(sample / "data")
    await stores.open()
    await stores.aclose()
    stamps = [path for path in before if path.name == "opengameagent.json"]
    assert contents() == before | dict.fromkeys(stamps, b'{"format":2}\n')


@pytest.mark.parametrize("is_collected", [False, True], ids=["as it is", "after gc"])
async def test_the_data_folder(runtime, sample, is_collected):
    if is_collected:
        assert (await collect_garbage(runtime.stores, grace=timedelta(0))).problems == ()
    assert (await verify_stores(runtime.stores)).problems == ()
    await check_format_2(runtime, sample, SESSION)
    rung = [each.receipt.result async for each in runtime.stores.journal.operations("belfry")]
    assert sorted(rung) == ([] if sample.name == "0.1.0" else RUNG)
    await check_minds(runtime, SESSION)
    assert await heard(runtime, "smith", "fork") == [*EARLY, "abandoned"]
    assert await requests_paid(runtime) == 9

    [action] = await runtime.actions.claim(SESSION)
    assert (action.arguments, action.generation_id) == ({"gate": "north"}, "new")
    await commit(runtime, action)
    assert (await runtime.run(said(input_id="open"))).status == "Completed"
    assert await notes(runtime) == ["Note: price"]
    with pytest.raises(Conflict):
        await runtime.run(said(metadata={"generationId": "old"}))
    await runtime.saves.restore(SESSION, "late")
    assert await heard(runtime) == [*EARLY, "abandoned"]

    credential = (sample / "credential.txt").read_text()
    assert (await Credentials(runtime.stores).find(key_of(credential))).subject == "player"
    long_ago = datetime(2020, 1, 1, tzinfo=UTC).timestamp()
    assert await Revocations(runtime.stores).is_revoked("banned", long_ago)


async def test_the_archive(runtime, sample):
    await runtime.archives.import_("imported", (sample / "session.zip").read_bytes())
    await check_format_2(runtime, sample, "imported")
    await check_minds(runtime, "imported")
    assert await notes(runtime, session_id="imported") == ["Note: price"]


def test_a_new_sample_has_every_kind_of_record(fresh):
    logs = b"".join(path.read_bytes() for path in fresh.glob("data/logs/*/*.log"))
    kinds = {record.__struct_config__.tag.encode() for record in get_args(Record)}
    assert kinds - set(re.findall(rb'"type":"(\w+)"', logs)) == set()
