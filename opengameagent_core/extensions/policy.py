"""Decides, before a tool runs, whether it may."""

import asyncio
import copy
import inspect
import logging
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Literal

from opengameagent_core import ActorKey, Call, ConfigurationError, Extension, Json, ToolError
from opengameagent_core.extensions.mcp.extension import TOOL_NAME as EXTERNAL_TOOLS

Effect = Literal["allow", "deny"]

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Decision:
    """Made by `allow`, `deny` or `rewrite`."""

    verdict: Literal["allow", "deny", "rewrite"]
    reason: str = ""
    arguments: dict[str, Json] | None = None

    @classmethod
    def allow(cls) -> "Decision":
        return cls("allow")

    @classmethod
    def deny(cls, reason: str = "") -> "Decision":
        """The model is told the reason."""
        return cls("deny", reason)

    @classmethod
    def rewrite(cls, arguments: dict[str, Json]) -> "Decision":
        return cls("rewrite", arguments=arguments)


Policy = Callable[[Call], Decision | Awaitable[Decision | None] | None]
"""Abstains by returning None."""


@dataclass(frozen=True, kw_only=True, slots=True)
class Audit:
    """One decision. It holds no argument and no reason, either of which may quote a player."""

    actor: ActorKey
    input_id: str
    call_id: str
    tool: str
    path: str | None
    """Of the external tool that is called."""
    policy: str
    verdict: Literal["allow", "deny", "rewrite", "failed"]


class ToolPolicy(Extension):
    """Asks each policy in order. A denial or a failure is final; an allowance is not."""

    name = "tool_policy"

    def __init__(
        self,
        *policies: Policy,
        default: Effect = "allow",
        audit: Callable[[Audit], None] | None = None,
        timeout_seconds: float = 10,
    ) -> None:
        """`default` holds when no policy allows or denies."""
        _check_effect(default)
        self._policies = policies
        self._default = default
        self._audit = audit or _log
        self._timeout_seconds = timeout_seconds

    async def gate(self, call: Call) -> dict[str, Json] | None:
        asked, is_allowed = call, False
        for policy in self._policies:
            decision = await self._ask(policy, call)
            if decision is None:
                continue
            self._publish(call, _name_of(policy), decision.verdict)
            if decision.verdict == "allow":
                is_allowed = True
            elif decision.verdict == "rewrite" and decision.arguments is not None:
                call = replace(call, arguments=decision.arguments)
            else:
                raise _denial(decision.reason)
        if not is_allowed:
            self._publish(call, "default", self._default)
            if self._default == "deny":
                raise _denial("")
        return None if call is asked else call.arguments

    async def _ask(self, policy: Policy, call: Call) -> Decision | None:
        try:
            async with asyncio.timeout(self._timeout_seconds):
                # A copy, so that only a rewrite, which is checked and audited, changes the call.
                answer = policy(replace(call, arguments=copy.deepcopy(call.arguments)))
                decision = await answer if inspect.isawaitable(answer) else answer
            if not isinstance(decision, Decision | None):
                raise TypeError("A policy must return a Decision or None.")
            if decision and decision.arguments is not None:
                call.tool.check(decision.arguments)
        except Exception as error:
            call.run.subscriber_failed(f"The policy {_name_of(policy)}", error)
            self._publish(call, _name_of(policy), "failed")
            raise _denial("The call could not be checked.") from None
        return decision

    def _publish(
        self, call: Call, policy: str, verdict: Literal["allow", "deny", "rewrite", "failed"]
    ) -> None:
        path = _external_path(call)
        audit = Audit(
            actor=call.run.acts_as,
            input_id=call.run.input.input_id,
            call_id=call.id,
            tool=call.tool.name,
            path=path and path[:256],
            policy=policy,
            verdict=verdict,
        )
        try:
            self._audit(audit)
        except Exception as error:
            call.run.subscriber_failed("The policy's audit", error)


@dataclass(frozen=True, slots=True)
class Rule:
    """Applies to a call that matches a pattern in each list that is not empty."""

    effect: Effect
    tools: Sequence[str] = ()
    paths: Sequence[str] = ()
    actors: Sequence[str] = ()
    reason: str = ""

    def __post_init__(self) -> None:
        _check_effect(self.effect)
        if any(isinstance(patterns, str) for patterns in (self.tools, self.paths, self.actors)):
            raise ConfigurationError("A rule's tools, paths and actors must be lists.")

    def applies_to(self, call: Call) -> bool:
        # A sub-task is bound by the rules for the actor in whose name it acts.
        actor_id = call.run.acts_as.actor_id
        if not (_matches(call.tool.name, self.tools) and _matches(actor_id, self.actors)):
            return False
        if not self.paths:
            return True
        if (path := _external_path(call)) is not None:
            return _matches(path, self.paths)
        # Whoever may call a path must be able to search for it and describe it.
        return call.tool.name == EXTERNAL_TOOLS and self.effect == "allow"


class Rules:
    """A policy in which the first rule that applies decides."""

    def __init__(self, *rules: Rule) -> None:
        self._rules = rules

    def __call__(self, call: Call) -> Decision | None:
        applying = (rule for rule in self._rules if rule.applies_to(call))
        return next((Decision(rule.effect, rule.reason) for rule in applying), None)


def _matches(name: str, patterns: Sequence[str]) -> bool:
    return not patterns or any(name == p or fnmatchcase(name, p) for p in patterns)


def _external_path(call: Call) -> str | None:
    if call.tool.name == EXTERNAL_TOOLS and call.arguments.get("action") == "call":
        return str(call.arguments.get("path", ""))
    return None


def _check_effect(effect: str) -> None:
    if effect not in ("allow", "deny"):
        raise ConfigurationError(f"Expected 'allow' or 'deny', not {effect!r}.")


def _name_of(policy: Policy) -> str:
    return str(getattr(policy, "__name__", type(policy).__name__))


def _denial(reason: str) -> ToolError:
    return ToolError(f"Not performed: policy forbids it. {reason}".strip(), "Authorization")


def _log(audit: Audit) -> None:
    logger.log(logging.DEBUG if audit.verdict == "allow" else logging.INFO, "%r", audit)
