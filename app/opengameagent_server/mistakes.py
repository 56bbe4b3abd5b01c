"""Words for what is wrong in a file of settings. They never repeat a value, which may be secret."""

import difflib
from collections.abc import Collection, Iterable

from pydantic_core import ErrorDetails

_EXPECTED = {
    "model_type": "an object of keys and values",
    "dict_type": "an object of keys and values",
    "tuple_type": "a list",
    "list_type": "a list",
    "path_type": "a path",
    "string_type": "text",
    "bool_type": "true or false",
    "bool_parsing": "true or false",
    "int_type": "a whole number",
    "int_parsing": "a whole number",
    "int_from_float": "a whole number",
    "float_parsing": "a number such as 1.5",
    "decimal_parsing": "a number such as 1.5",
}


def expectation(error: ErrorDetails) -> str:
    if error["type"] == "missing":
        return "is required"
    if error["type"] in ("too_short", "string_too_short"):
        return "must not be empty"
    if error["type"] in _EXPECTED:
        return f"expected {_EXPECTED[error['type']]}"
    return error["msg"].removeprefix("Value error, ").replace("Input should be", "expected")


def spelt_as(known: Collection[str], name: str) -> str:
    """The known spelling of a name given in any case, or else the name as it is."""
    if name in known:
        return name
    return next((word for word in known if word.lower() == name.strip().lower()), name)


def nearest(name: str, known: Iterable[str]) -> str:
    spellings = {candidate.lower(): candidate for candidate in known}
    return spellings[difflib.get_close_matches(name.lower(), spellings, n=1, cutoff=0)[0]]
