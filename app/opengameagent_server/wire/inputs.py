"""The body of a run, and the parts that a request may carry."""

from typing import Annotated, Any, Literal

from pydantic import Discriminator, Field, Tag

from opengameagent_core.domain.errors import InvalidInput
from opengameagent_core.domain.inputs import GameInput, InlineImage, Priority, new_id
from opengameagent_core.domain.messages import JsonPart, Resource, Text
from opengameagent_server.wire.bodies import (
    ActorBody,
    AnyCase,
    Base64,
    Fields,
    Name,
    Tick,
    ToolNames,
)


class TextInput(Fields):
    kind: Literal["text"]
    text: str

    def part(self) -> Text:
        return Text(self.text)


class JsonInput(Fields):
    kind: Literal["json"]
    data: Any

    def part(self) -> JsonPart:
        return JsonPart(self.data)


class ResourceInput(Fields):
    kind: Literal["resource"]
    uri: str = Field(min_length=1, max_length=16_384)
    media_type: Name
    name: str | None = Field(None, max_length=1024)

    def part(self) -> Resource:
        return Resource(self.uri, self.media_type, self.name)


class ImageInput(Fields):
    kind: Literal["image"]
    data: Base64
    media_type: Name
    name: str | None = Field(None, max_length=4096)

    def part(self) -> InlineImage:
        return InlineImage(self.data, self.media_type, self.name)


class AudioInput(Fields):
    """A WAV file, or raw mono 16-bit samples as `audio/pcm;rate=N`. It is never stored."""

    kind: Literal["audio"]
    data: Base64
    media_type: Name


def _kind(part: object) -> str | None:
    fields = part.items() if isinstance(part, dict) else ()
    return next((v for name, v in fields if name.lower() == "kind" and isinstance(v, str)), None)


def one_of(kinds: str) -> Discriminator:
    message = f"should be an object whose kind is {kinds}"
    return Discriminator(_kind, custom_error_type="kind", custom_error_message=message)


PlainInput = (
    Annotated[TextInput, Tag("text")]
    | Annotated[JsonInput, Tag("json")]
    | Annotated[ResourceInput, Tag("resource")]
)
AnyInput = Annotated[
    PlainInput | Annotated[ImageInput, Tag("image")] | Annotated[AudioInput, Tag("audio")],
    one_of("text, json, resource, image or audio"),
]
Metadata = Annotated[
    dict[Annotated[str, Field(max_length=256)], Annotated[str, Field(max_length=16_384)]],
    Field(max_length=64, fail_fast=True),
]


class RunBody(ActorBody):
    starts_run = True

    type: Name
    input_id: Name | None = Field(None, description="Send the same one again to retry safely.")
    payload: Any = Field(default_factory=dict)
    timeline_id: Name = "default"
    tick: Tick = 0
    calendar: Any = None
    metadata: Metadata | None = None
    content: Annotated[list[AnyInput], Field(max_length=32)] | None = None
    context: dict[str, Any] | None = Field(None, description="The world now, for this run only.")
    tools: ToolNames | None = Field(None, description="The game tools usable now.")
    locale: Name | None = Field(None, description="The language to answer in, such as pt-BR.")
    ephemeral: bool = Field(False, description="A bark, with no history and no tools.")
    priority: Annotated[Priority, AnyCase] = Field(
        "foreground", description="A background run gives way to players at a busy model."
    )
    events: Annotated[Literal["all", "text"], AnyCase] = Field(
        "all", description="With `text`, a stream's only `agent` frames are the text deltas."
    )
    sentences: bool = Field(False, description="A stream also sends each whole `sentence`.")
    speak: bool = Field(False, description="A stream also sends each sentence's `audio`.")

    @property
    def recording(self) -> AudioInput | None:
        """The audio part, whose transcript becomes the input's words."""
        recordings = [part for part in self.content or () if isinstance(part, AudioInput)]
        if len(recordings) > 1:
            raise InvalidInput("content may have only one audio part.")
        return recordings[0] if recordings else None

    def frames(self) -> list[str]:
        """The kinds of frame that the request asks for."""
        return ["sentence"] * self.sentences + ["audio"] * self.speak

    def game_input(self) -> GameInput:
        return GameInput(
            session_id=self.session_id,
            actor_id=self.actor_id,
            type=self.type,
            input_id=self.input_id or new_id(),
            payload=self.payload,
            timeline_id=self.timeline_id,
            tick=self.tick,
            calendar=self.calendar,
            metadata=self.metadata or {},
            content=tuple(p.part() for p in self.content or () if not isinstance(p, AudioInput)),
            context=self.context,
            tools=self.tools,
            locale=self.locale,
            priority=self.priority,
            ephemeral=self.ephemeral,
            frames=self.frames(),
        )
