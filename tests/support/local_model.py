"""A real llama.cpp server with a 135M model.

    with local_model(context_tokens=1024) as endpoint:  # the full chat-completions URL
        ...

The model is named MODEL_ALIAS and needs no key. It answers at temperature 0, in at most 200
tokens. It calls a tool when told to in so many words: "Call give_item with item apple and count 3."
"""

import importlib.util

from opengameagent_server.local_model import MODEL_ALIAS, running_model
from tests.support.programs import missing

__all__ = ["MODEL_ALIAS", "TEST_MODEL", "local_model", "require_local_extra"]

TEST_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def require_local_extra():
    if not importlib.util.find_spec("xllamacpp"):
        missing("the extra `local` is not installed")


def local_model(context_tokens=4096):
    require_local_extra()
    # One thread: other tests run beside it.
    return running_model(TEST_MODEL, context_tokens=context_tokens, threads=1)
