"""Checks a tool's JSON Schema at start-up, so that no player finds the mistake."""

import json
from typing import Any

from jsonschema import Draft202012Validator, SchemaError
from jsonschema.validators import validator_for
from referencing import Registry, Resource
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012


def checked_schema(schema: dict[str, Any]) -> dict[str, Any]:
    schema = {"type": "object", **schema}
    if schema["type"] != "object":
        raise ValueError('expected the type "object", since a model names each argument')
    try:
        json.dumps(schema, allow_nan=False)
    except (TypeError, ValueError):
        raise ValueError("holds a date, NaN or infinity, which JSON cannot carry") from None
    try:
        named = schema if isinstance(schema.get("$schema"), str) else {}
        validator_for(named, Draft202012Validator).check_schema(schema)
    except SchemaError as error:
        raise ValueError(f"is not a JSON Schema: at {error.json_path}, {error.message}") from None
    root = Resource.from_contents(schema, default_specification=DRAFT202012)
    _follow_references(root, Registry().resolver_with_root(root))
    return schema


def _follow_references(resource: Resource[Any], resolver: Any) -> None:
    """The registry is empty and has no way to fetch, so only a reference within resolves."""
    for keyword in ("$ref", "$dynamicRef"):
        if isinstance(resource.contents, dict) and keyword in resource.contents:
            try:
                resolver.lookup(resource.contents[keyword])
            except Unresolvable:
                raise ValueError(
                    f"the {keyword} {resource.contents[keyword]!r} is not within this schema. "
                    "Remote references are never fetched: copy it into '$defs'"
                ) from None
    for inner in resource.subresources():
        _follow_references(inner, resolver.in_subresource(inner))
