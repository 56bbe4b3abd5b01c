"""Token counts by estimate, for when the model has not said."""

import math
from collections.abc import Iterable

import msgspec

from opengameagent_core.domain.messages import Attachment, Message

BYTES_PER_TOKEN = 4
_TOKENS_PER_MESSAGE = 4


def tokens_in(value: object) -> int:
    return len(msgspec.json.encode(value)) // BYTES_PER_TOKEN


def message_tokens(messages: Iterable[Message]) -> int:
    return sum(
        _TOKENS_PER_MESSAGE + tokens_in(message.content) + sum(map(_image, message.attachments))
        for message in messages
    )


def _image(image: Attachment) -> int:
    # Providers scale large images down, so the tiles are capped.
    tiles = math.ceil(image.width / 512) * math.ceil(image.height / 512)
    return 85 + 170 * min(tiles, 16)
