"""Starts the service as a user does and talks to it as a game does.

with Service(tmp_path, model.url, GAME, {"Quotas__TokensPerDay": "200"}) as service:
    service.run("Hello")
"""

import json
import os
import socket
import subprocess
import sys
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Self, TypeVar

import httpx
import psutil

T = TypeVar("T")
Json = dict[str, Any]

PROGRAM = [sys.executable, "-m", "opengameagent_server.cli"]
SERVER_KEY = "game-to-agent-secret-0123456789"
PROVIDER_KEY = "provider-secret-0123456789"
SMITH = {"sessionId": "save-1", "actorId": "smith"}

GAME: Json = {
    "instructions": "You live in the village of Harrowmere.",
    "characters": [{"actors": ["*"], "tools": ["apply_game_command", "look_around"]}],
    "tools": {
        "apply_game_command": {
            "description": "Do something to an entity in the world.",
            "risk": "NonIdempotentWrite",
            "conflict_key": "entityId",
            "parameters": {
                "type": "object",
                "properties": {"entityId": {"type": "string"}, "command": {"type": "string"}},
                "required": ["entityId", "command"],
                "additionalProperties": False,
            },
        },
        "look_around": {
            "description": "See what is nearby.",
            "risk": "ReadOnly",
            "parameters": {"type": "object", "properties": {}},
        },
    },
}


def eventually(probe: Callable[[], T | None], seconds: float = 15) -> T:
    deadline = time.monotonic() + seconds
    while not (value := probe()):
        assert time.monotonic() < deadline, f"still not true after {seconds} s"
        time.sleep(0.02)
    return value


def environment(settings: dict[str, str]) -> dict[str, str]:
    """This process's variables, with `settings` in place of any that the developer has set."""
    ambient = {k: v for k, v in os.environ.items() if not k.lower().startswith("opengameagent")}
    return ambient | {f"OpenGameAgent__{name}": value for name, value in settings.items()}


def game_input(text: str = "Hello", **fields: Any) -> Json:
    moment = {"timelineId": "world-1", "tick": 120}
    identity = {**SMITH, "inputId": uuid.uuid4().hex}
    return {**identity, "type": "dialogue", "payload": {"text": text}, **moment, **fields}


def receipt_for(action: Json, **fields: Any) -> Json:
    echoed = "sessionId actorId operationId timelineId tick generationId expectedRevision"
    outcome = {"status": "committed", "result": {"accepted": True}, "stateRevision": 42}
    return {**{name: action[name] for name in echoed.split()}, **outcome, **fields}


def parts(result: Json, kind: str) -> str:
    """The `text` or `reasoning` of a run's last assistant message."""
    said = [m for m in result["agent"]["newMessages"] if m["role"] == "Assistant"]
    return "".join(part["text"] for part in said[-1]["content"] if part["kind"] == kind)


def events(response: httpx.Response) -> Iterator[tuple[str, Json]]:
    """Each server-sent event's name and JSON data."""
    buffer = b""
    for data in response.iter_bytes():
        *blocks, buffer = (buffer + data).replace(b"\r\n", b"\n").split(b"\n\n")
        for block in blocks:
            fields = dict(line.partition(b":")[::2] for line in block.split(b"\n"))
            if b"data" in fields:
                yield fields.get(b"event", b"").strip().decode(), json.loads(fields[b"data"])


class Service:
    """One service process. Two of them given one folder share their data."""

    def __init__(
        self,
        folder: Path,
        model_url: str,
        game: Json = GAME,
        settings: dict[str, str] | None = None,
        arguments: Sequence[str] = (),
    ) -> None:
        """`settings` lack their `OpenGameAgent__` prefix; an empty one removes a default."""
        self.folder = folder
        self.arguments = arguments
        (folder / "game.json").write_text(json.dumps(game))
        defaults = {
            "GameFile": str(folder / "game.json"),
            "DataDirectory": str(folder / "data/sessions"),
            "ActionDirectory": str(folder / "data/actions"),
            "AttachmentDirectory": str(folder / "data/attachments"),
            "ModelEndpoint": model_url,
            "Model": "village-model",
            "ApiKey": PROVIDER_KEY,
            "ServerApiKey": SERVER_KEY,
        }
        given = defaults | (settings or {})
        self.settings = {name: value for name, value in given.items() if value}
        self._pool = ThreadPoolExecutor(64)
        self._clients = ExitStack()
        self.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
        self._clients.close()
        self._pool.shutdown(wait=False, cancel_futures=True)

    def start(self) -> None:
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        with (self.folder / "service.log").open("ab") as log:
            self.process = subprocess.Popen(
                [*PROGRAM, "serve", "--port", str(port), *self.arguments],
                cwd=self.folder,
                env=environment(self.settings),
                stdout=log,
                stderr=log,
            )
        self.url = f"http://127.0.0.1:{port}"
        key = {"Authorization": f"Bearer {SERVER_KEY}"}
        self.http = httpx.Client(base_url=self.url, headers=key, timeout=20, trust_env=False)
        self.anonymous = httpx.Client(base_url=self.url, timeout=20, trust_env=False)
        self._clients.callback(self.http.close)
        self._clients.callback(self.anonymous.close)
        try:
            eventually(self._is_up, 60)
        except BaseException:
            self.kill()
            raise

    @property
    def log(self) -> str:
        return (self.folder / "service.log").read_text(encoding="utf-8")

    def _is_up(self) -> bool:
        assert self.process.poll() is None, self.log[-2000:]
        try:
            return self.anonymous.get("/healthz").status_code == 200
        except httpx.TransportError:
            return False

    def kill(self) -> None:
        if self.process.poll() is None:
            workers = psutil.Process(self.process.pid).children(recursive=True)
            self.process.kill()
            for worker in workers:
                with suppress(psutil.NoSuchProcess):
                    worker.kill()
            self.process.wait()

    def stop(self) -> int:
        """Sends SIGTERM and returns the exit status."""
        self.process.terminate()
        return self.process.wait(30)

    def crash_and_restart(self) -> None:
        self.kill()
        self.start()

    def post(self, path: str, body: Json, token: str | None = None) -> httpx.Response:
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        return self.http.post(path, json=body, headers=headers)

    def ok(self, path: str, body: Json, token: str | None = None) -> Json:
        response = self.post(path, body, token)
        assert response.is_success, f"{path}: {response.status_code} {response.text[:500]}"
        return response.json()

    def run(self, text: str = "Hello", **fields: Any) -> Json:
        return self.ok("/v1/run", game_input(text, **fields))

    def begin(self, body: Json, token: str | None = None) -> Future[Json]:
        return self._pool.submit(self.ok, "/v1/run", body, token)

    def claim(self, **key: str) -> list[Json]:
        return self.ok("/v1/actions/claim", {**SMITH, **key})["actions"]

    def next_action(self, **key: str) -> Json:
        return eventually(lambda: self.claim(**key))[0]

    def commit(self, action: Json, **fields: Any) -> None:
        self.ok("/v1/actions/receipt", receipt_for(action, **fields))

    def written(self) -> bytes:
        """Every byte in the service's stores and log."""
        files = [*(self.folder / "data").rglob("*"), self.folder / "service.log"]
        return b"".join(path.read_bytes() for path in files if path.is_file())
