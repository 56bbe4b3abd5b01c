"""The settings that every contender is started with."""

import json
import os
from pathlib import Path


def _setting(name: str) -> str:
    return os.environ[f"OpenGameAgent__{name}"]


ENDPOINT = _setting("ModelEndpoint")
BASE_URL = ENDPOINT.removesuffix("/chat/completions")
MODEL = _setting("Model")
SERVER_KEY = _setting("ServerApiKey")
INSTRUCTIONS = json.loads(Path(_setting("GameFile")).read_text())["instructions"]
DATA = Path(_setting("DataDirectory"))
TIMEOUT_S = 300  # the SDK's 5 s to connect runs out on a saturated event loop
