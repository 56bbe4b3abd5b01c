"""The one way to add to a character."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from opengameagent_core.domain.data import Json
from opengameagent_core.domain.events import AgentEvent, RunResult
from opengameagent_core.domain.health import Health
from opengameagent_core.domain.inputs import ActorKey
from opengameagent_core.domain.observations import Observation, WakeUp
from opengameagent_core.domain.provider import ModelRequest
from opengameagent_core.domain.reply import Reply
from opengameagent_core.domain.results import ToolResult

if TYPE_CHECKING:
    from opengameagent_core.loop.model_call import ModelCall
    from opengameagent_core.loop.run import Run
    from opengameagent_core.loop.tools import BaseTool, Call
    from opengameagent_core.runtime.runtime import Runtime


class Extension:
    """Adds an ability to a character. Subclass it and override the hooks that you need.

    One instance serves many actors at once, so keep what belongs to an actor in
    `run.state(self.name)`.
    """

    frames: tuple[str, ...] = ()
    """If set, it takes part only in runs whose input asks for one of these kinds of frame."""

    @property
    def name(self) -> str:
        """Names its context in a trace and, by convention, its state."""
        return type(self).__name__

    async def open(self, runtime: "Runtime") -> None:
        """Called once, when the runtime opens or when `Runtime.recast` adds this extension."""

    def cast_changed(self, runtime: "Runtime") -> None:
        """Called after `Runtime.recast`, when `runtime.extensions` holds the new extensions."""

    async def prepare(self, run: "Run") -> None:
        """Called once for each input, before its first turn. It is not called for a resumed run."""

    async def screen_steer(self, run: "Run", payload: Json) -> Json:
        """Called before a steer is accepted. Returns the payload to store in its place."""
        return payload

    async def before_turn(self, run: "Run") -> None:
        """Called before each turn's tools and context are collected, also in a resumed run."""

    async def tools(self, run: "Run") -> "Sequence[BaseTool]":
        """Returns the tools to offer in this turn. Make each tool once, not on every call."""
        return ()

    def is_visible(self, run: "Run", tool: "BaseTool") -> bool:
        """Return False to hide a tool. The model is then not offered it and cannot call it."""
        return True

    async def instructions(self, run: "Run") -> str:
        """Returns text to add to the system message.

        Keep it the same from run to run, so that the provider's prompt cache stays valid.
        """
        return ""

    async def context(self, run: "Run") -> Mapping[str, Json]:
        """Returns facts for this turn. They go with the newest user message and are not stored."""
        return {}

    async def around_model(self, call: "ModelCall") -> None:
        """Wraps the request for each of the character's turns. The first extension is outermost.

        It may change `call.request`, wait, retry, hold back or rewrite the answer, or raise
        `Refusal`. Any exception fails the run.
        """
        await call.proceed()

    async def around_question(self, call: "ModelCall") -> None:
        """Like `around_model`, but wraps the side questions of `Run.ask`, such as summaries."""
        await call.proceed()

    async def before_model(self, run: "Run", request: ModelRequest) -> None:
        """Called before each model request, summaries included. Raise to prevent the request."""

    async def after_model(self, run: "Run", request: ModelRequest, reply: Reply) -> None:
        """Called after each request whose `before_model` returned, even if the request failed."""

    async def gate(self, call: "Call") -> dict[str, Json] | None:
        """Checks a tool call. Return new arguments to rewrite it, or None to leave it as it is.

        Raise `ToolError` to refuse the call. Any other exception refuses it too.
        """
        return None

    async def authorize(self, call: "Call") -> None:
        """Like `gate`, but sees the final arguments just before the call runs, and may wait."""

    async def after_tool(self, call: "Call", result: ToolResult) -> ToolResult:
        """May replace the result. If it raises, the result stays as it was."""
        return result

    def observe(self, run: "Run", event: AgentEvent) -> None:
        """Called for every event of a run. It must be quick. An exception never fails the run."""

    async def deliver(self, run: "Run", result: RunResult) -> RunResult:
        """Called just before the caller gets the result, also for a repeated input.

        The actor is already free. The hook may send the run's last frames, or return
        `result.with_field(...)`. If it raises, the result stays as it was.
        """
        return result

    def finished(self, run: "Run", result: RunResult) -> None:
        """Called once the result is stored, or storing it has failed. An exception is ignored."""

    async def after_run(self, run: "Run", result: RunResult) -> None:
        """Runs as a task of its own once the result is durable, so nobody waits for it.

        It may use `run.ask` and `runtime.edit_state`. It is not called for a repeated input or a
        run that never began, and a crash can prevent it. An exception is only logged.
        """

    def helpers(self, key: ActorKey, written: Mapping[str, Json]) -> Sequence[ActorKey]:
        """The actors that a run set to work, given what it wrote to this extension's state.

        An undo of that run stops them, and is refused if one of them has acted on the world.
        """
        return ()

    def wake_ups(self, run: "Run") -> Sequence[WakeUp]:
        """The moments from which `World.due` lists this actor.

        It is asked several times in a run, and for a repeated input too. So answer from
        `run.state` alone.
        """
        return ()

    async def screen(self, event: Observation, subject: str | None) -> bool:
        """Reads an observation before it is stored. Return False to keep it from every witness.

        `subject` is the player who sent it, if any. Every extension of the runtime is asked,
        whichever characters it belongs to.
        """
        return True

    async def aborting(self, key: ActorKey, run_id: str) -> None:
        """Called before `runtime.abort` finishes an interrupted run. No other hook is called then.

        Use it to stop any work that the run left behind. Every extension of the runtime is told.
        """

    def health(self) -> Sequence[Health]:
        """Returns the state of any outside services that this extension relies on."""
        return ()

    async def aclose(self) -> None:
        """Called once, after the last run, to release what `open` acquired."""


class Hooks:
    """Lists for each hook the extensions that override it, so that a run calls no others."""

    def __init__(self, extensions: Sequence[Extension]) -> None:
        def overriding(hook: str) -> list[Extension]:
            return [e for e in extensions if getattr(type(e), hook) is not getattr(Extension, hook)]

        self.prepare = overriding("prepare")
        self.screen_steer = overriding("screen_steer")
        self.before_turn = overriding("before_turn")
        self.wake_ups = overriding("wake_ups")
        self.screen = overriding("screen")
        self.tools = overriding("tools")
        self.is_visible = overriding("is_visible")
        self.instructions = overriding("instructions")
        self.context = overriding("context")
        self.around_model = [extension.around_model for extension in overriding("around_model")]
        self.around_question = [e.around_question for e in overriding("around_question")]
        metering = {*overriding("before_model"), *overriding("after_model")}
        self.model = [extension for extension in extensions if extension in metering]
        self.gate = overriding("gate")
        self.authorize = overriding("authorize")
        self.after_tool = overriding("after_tool")
        self.observe = overriding("observe")
        self.deliver = overriding("deliver")
        self.finished = overriding("finished")
        self.after_run = overriding("after_run")

    def extend(self, later: "Hooks") -> None:
        """Adds the extensions of `later` to each hook."""
        for hook, extensions in vars(later).items():
            getattr(self, hook).extend(extensions)
