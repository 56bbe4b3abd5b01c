"""Named routes: which model an input goes to, and which ones stand in for it."""

import asyncio
from collections.abc import Callable, Mapping, Sequence

from opengameagent_core.domain.errors import ConfigurationError, ProviderError
from opengameagent_core.domain.health import Health
from opengameagent_core.domain.inputs import GameInput
from opengameagent_core.domain.provider import ModelInfo, ModelRequest, Provider
from opengameagent_core.domain.reply import Reply
from opengameagent_core.domain.usage import Cost, Usage
from opengameagent_core.providers.track_record import TrackRecord


class Router(Provider):
    """An input goes to the route that `selector` names, else its type's, else the default.

    `selector` may be called several times for one input, and must give the same answer.
    A route's `fallbacks` are tried in order; their own fallbacks are not followed.
    """

    def __init__(
        self,
        routes: Mapping[str, Provider],
        *,
        default: str,
        fallbacks: Mapping[str, Sequence[str]] | None = None,
        input_routes: Mapping[str, str] | None = None,
        selector: Callable[[GameInput], str | None] | None = None,
    ) -> None:
        self._routes = dict(routes)
        self._default = self._known(default, "The default route")
        self._input_routes = {
            input_type: self._known(name, f"The route for the input type {input_type!r}")
            for input_type, name in (input_routes or {}).items()
        }
        self._chains = {name: [name] for name in routes}
        for name, others in (fallbacks or {}).items():
            chain = self._chains[self._known(name, "A route with fallbacks")]
            chain += [self._known(other, f"A fallback of {name!r}") for other in others]
            if len(set(chain)) < len(chain):
                raise ConfigurationError(f"The fallbacks of {name!r} name it, or a route twice.")
        self._selector = selector
        self._records = {name: TrackRecord(name) for name in routes}

    async def complete(self, request: ModelRequest, reply: Reply) -> None:
        *earlier, last = self._chains[self._choose(request.input)]
        failed: list[str] = []
        for name in earlier:
            if not self._records[name].take_turn():
                continue
            try:
                return await self._ask(name, request, reply)
            except ProviderError as error:
                if reply.has_output or not error.transient:
                    raise
                failed.append(f"Before that, route {name!r} failed: {error}")
                reply.fallbacks += 1
        try:
            return await self._ask(last, request, reply)
        except ProviderError as error:
            error.args = (" ".join([str(error), *failed]),)
            raise

    def describe(self, game_input: GameInput) -> ModelInfo:
        return self._routes[self._choose(game_input)].describe(game_input)

    def price(self, game_input: GameInput, usage: Usage) -> Cost | None:
        return self._routes[self._choose(game_input)].price(game_input, usage)

    def unpriced_models(self) -> Sequence[str]:
        models = (model for route in self._routes.values() for model in route.unpriced_models())
        return list(dict.fromkeys(models))

    def health(self) -> Sequence[Health]:
        return [record.health() for record in self._records.values()]

    async def aclose(self) -> None:
        await asyncio.gather(*(route.aclose() for route in self._routes.values()))

    async def _ask(self, name: str, request: ModelRequest, reply: Reply) -> None:
        try:
            await self._routes[name].complete(request, reply)
        except ProviderError as error:
            self._records[name].failed(error)
            raise
        except asyncio.CancelledError:
            self._records[name].cancelled(reply.deadline)
            raise
        self._records[name].succeeded()

    def _choose(self, game_input: GameInput) -> str:
        if self._selector and (name := self._selector(game_input)) is not None:
            return self._known(name, "The selector's choice")
        return self._input_routes.get(game_input.type, self._default)

    def _known(self, name: str, role: str) -> str:
        if name not in self._routes:
            known = ", ".join(self._routes) or "none"
            raise ConfigurationError(f"{role}, {name!r}, is not among the routes: {known}.")
        return name
