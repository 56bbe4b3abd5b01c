import os
import uuid
from contextlib import ExitStack

import pytest

from tests.clients.builds import Builds
from tests.clients.game import JWT_SECRET, VILLAGE, Game
from tests.clients.proxy import Proxy
from tests.support.model_server import ScriptedModel
from tests.support.service import SERVER_KEY, Service


@pytest.fixture(scope="session")
def builds(tmp_path_factory):
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "client-builds"
    folder.mkdir(exist_ok=True)
    return Builds(folder)


@pytest.fixture(scope="package")
def model():
    with ScriptedModel() as model:
        yield model


@pytest.fixture(scope="package")
def service(tmp_path_factory, model):
    settings = {
        "Players__JwtSecret": JWT_SECRET,
        "Quotas__TokensPerDay": "200",
        "Cors__Origins__0": "*",
    }
    with Service(tmp_path_factory.mktemp("service"), model.url, VILLAGE, settings) as service:
        yield service


@pytest.fixture
def proxy(service):
    with Proxy(service) as proxy:
        yield proxy


@pytest.fixture
def session():
    return f"save-{uuid.uuid4().hex}"


@pytest.fixture(params=["python", "node", "dotnet", "mono", "godot3"])
def engine(request):
    return request.param


@pytest.fixture
def start_game(builds, engine, proxy, session, tmp_path):
    command = builds.driver(engine)
    outputs = []
    with ExitStack() as games:

        def start():
            outputs.append(tmp_path / f"game-{len(outputs)}.log")
            game = Game(command, outputs[-1])
            games.callback(game.close)
            game.connect(proxy.url, session, SERVER_KEY)
            return game

        yield start
    for output in outputs:
        print(text := output.read_text(encoding="utf-8"))
        assert "SCRIPT ERROR" not in text  # Godot carries on after one


@pytest.fixture
def game(start_game):
    return start_game()
