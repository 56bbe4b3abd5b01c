import re
import threading

import httpx
import pytest

from opengameagent_server.settings.sections import LimitSettings
from tests.cluster.nginx import DEPLOY, Nginx
from tests.support.model_server import ScriptedModel, say
from tests.support.service import SERVER_KEY, Service, events, game_input


@pytest.fixture(scope="module")
def proxied(tmp_path_factory):
    folder = tmp_path_factory.mktemp("nginx")
    key = {"Authorization": f"Bearer {SERVER_KEY}", "Content-Type": "application/json"}
    with (
        ScriptedModel() as model,
        Service(folder, model.url) as service,
        Nginx(folder, [service.url]) as nginx,
        httpx.Client(base_url=nginx.url, verify=nginx.tls, headers=key, trust_env=False) as http,
    ):
        yield http, model


def test_words_arrive_while_the_model_is_still_speaking(proxied):
    http, model = proxied
    heard = threading.Event()
    model.script(say("Halt!", heard, " Who goes there?"))
    with http.stream("POST", "/v1/run/stream", json=game_input()) as response:
        for _, data in events(response):
            if "Halt!" in str(data):
                heard.set()
    assert data["status"] == "Completed"


def test_a_body_over_the_limit_is_refused_as_the_service_would(proxied):
    http, _ = proxied
    body = b"{}".ljust(LimitSettings().body_bytes)
    assert http.post("/v1/run", content=body).status_code == 400
    refusal = http.post("/v1/run", content=body + b" ")
    assert (refusal.status_code, refusal.json()["error"]) == (413, "request_too_large")


def test_the_body_limits_are_the_services():
    body, archive = re.findall(r"client_max_body_size (\w+);", (DEPLOY / "nginx.conf").read_text())
    limits = LimitSettings()
    assert (body, archive) == (str(limits.body_bytes), f"{limits.archive_bytes * 3 // 2 // 2**20}m")
