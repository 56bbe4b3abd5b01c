"""The past messages that a model is sent, with their encodings kept from run to run."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field

from opengameagent_core.domain.messages import Attachment, Message
from opengameagent_core.domain.plain import PlainRenderer, PromptStyle
from opengameagent_core.domain.tokens import message_tokens


@dataclass(slots=True)
class _Encoding:
    data: bytearray = field(default_factory=bytearray)
    count: int = 0


class History:
    """A list of messages that only grows, so each is encoded only once for each API."""

    def __init__(self, messages: Iterable[Message] = ()) -> None:
        self.messages: list[Message] = []
        self.attachments: list[Attachment] = []
        """Only those that a model has answered: one that it refused must not fail every run."""
        self._unanswered: list[Attachment] = []
        self._before_first_image = 0
        self._encodings: dict[Hashable, _Encoding] = {}
        self._tokens = self._counted = 0
        self._plain: tuple[History, PlainRenderer] | None = None
        for message in messages:
            self.append(message)

    @property
    def estimated_tokens(self) -> int:
        self._tokens += message_tokens(self.messages[self._counted :])
        self._counted = len(self.messages)
        return self._tokens

    def tokens(self, style: PromptStyle) -> int:
        """Estimates its tokens once it is rendered in `style`."""
        if style == "json":
            return self.estimated_tokens
        with_ids = bool(self._plain and self._plain[1].with_operation_ids)
        return self.as_plain(with_operation_ids=with_ids)[0].estimated_tokens

    def as_plain(self, *, with_operation_ids: bool) -> tuple["History", PlainRenderer]:
        """Returns it in the plain style, and a renderer for the messages that come after it.

        The plain history is kept, so that each message is rendered only once.
        """
        if not self._plain or self._plain[1].with_operation_ids != with_operation_ids:
            self._plain = History(), PlainRenderer(with_operation_ids)
        plain, renderer = self._plain
        for message in self.messages[len(plain.messages) :]:
            plain.append(renderer(message))
        return plain, PlainRenderer(with_operation_ids, renderer.moment)

    def append(self, message: Message) -> None:
        self.messages.append(message)
        if message.role == "User":
            self._unanswered = message.attachments
        elif message.role == "Assistant":
            self.attachments += self._unanswered
            self._unanswered = []
        if self._before_first_image == len(self.messages) - 1 and not message.attachments:
            self._before_first_image += 1

    def encoded(
        self, dialect: Hashable, encode: Callable[[Message], bytes]
    ) -> list[bytes | bytearray]:
        """Pieces that, joined at once, are `encode` of every message in order.

        `dialect` names all that `encode` depends on. Images are too large to keep, so the
        messages from the first image on are encoded afresh.
        """
        kept = self._encodings.setdefault(dialect, _Encoding())
        for message in self.messages[kept.count : self._before_first_image]:
            kept.data += encode(message)
            kept.count += 1
        return [kept.data, *map(encode, self.messages[kept.count :])]
