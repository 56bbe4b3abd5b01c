"""A program written against any release keeps working."""

import inspect
import re
from pathlib import Path

import pytest

from opengameagent_core.domain.messages import JsonPart, Message, ToolCall
from tests.released_api.surface import exported, surface

RELEASES = sorted(Path(__file__).parent.glob("*.txt"))
LINE = re.compile(r"(.*?)( #\d+)?( !)?")


def parsed(lines):
    """For each path, its position and whether it is required."""
    return {path: rest for path, *rest in (LINE.fullmatch(line).groups() for line in lines)}


def breaks(released_lines, present_lines):
    released, present = parsed(released_lines), parsed(present_lines)
    for path, (position, _) in released.items():
        if path not in present:
            yield f"{path} is gone"
        elif position and present[path][0] != position:
            yield f"{path} has moved"
    for path, (_, is_required) in present.items():
        was_required = path in released and released[path][1]
        if is_required and not was_required and path.rpartition(" > ")[0] in released:
            yield f"{path} has become required"


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.stem)
def test_the_released_api_is_whole(release):
    assert list(breaks(release.read_text().splitlines(), surface())) == []


@pytest.mark.parametrize(
    ("present", "found"),
    [
        (["f", "f > a #0 !", "f > b", "f > c", "g", "g > x !"], []),
        (["f", "f > a #0 !"], ["f > b is gone"]),
        (["f", "f > a #1 !", "f > b"], ["f > a has moved"]),
        (["f", "f > a #0", "f > b !"], ["f > b has become required"]),
        (["f", "f > a #0", "f > b", "f > c !"], ["f > c has become required"]),
    ],
)
def test_each_kind_of_break_is_found(present, found):
    assert list(breaks(["f", "f > a #0 !", "f > b"], present)) == found


def test_every_exported_class_and_function_says_what_it_is_for():
    def is_bare(value):
        own = value.__doc__ if inspect.isfunction(value) else vars(value).get("__doc__")
        return not own or own.startswith(f"{value.__name__}(")  # A dataclass makes up its own.

    ours = (
        (path, value)
        for path, value in exported()
        if (inspect.isclass(value) or inspect.isfunction(value))
        and value.__module__.startswith("opengameagent")
    )
    assert [path for path, value in ours if is_bare(value)] == []


@pytest.mark.parametrize("kind", [Message, JsonPart, ToolCall])
def test_a_value_that_holds_a_games_own_objects_stays_known_to_the_cycle_collector(kind):
    # With `gc=False`, a cycle through one is never freed, and a subclass cannot have a mixin.
    assert kind.__struct_config__.gc
