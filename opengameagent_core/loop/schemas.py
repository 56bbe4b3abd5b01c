"""JSON Schema for tool arguments."""

from collections.abc import Mapping

from jsonschema import Draft202012Validator, SchemaError
from jsonschema.exceptions import best_match
from jsonschema.validators import validator_for
from referencing import Registry
from referencing.exceptions import Unresolvable

from opengameagent_core.domain.data import Json
from opengameagent_core.domain.errors import ConfigurationError
from opengameagent_core.domain.results import ToolError


class Schema:
    """Costly to make and cheap to use, so make each one once."""

    def __init__(self, schema: Mapping[str, Json], name: str) -> None:
        dialect = validator_for(schema, Draft202012Validator)
        try:
            dialect.check_schema(dict(schema))
        except SchemaError as error:
            raise ConfigurationError(
                f"{name} are not a JSON Schema: at {error.json_path}, {error.message}."
            ) from None
        # With a registry of our own, a remote reference fails instead of being fetched.
        self._validator = dialect(schema, registry=Registry())

    def check(self, arguments: Json) -> None:
        try:
            error = best_match(self._validator.iter_errors(arguments))
        except Unresolvable as unresolved:
            message = f"The tool's schema refers to {unresolved.ref}, which it does not hold."
            raise ToolError(message, "Internal") from None
        if error:
            message = f"Invalid arguments at {error.json_path}: {error.message[:500]}"
            raise ToolError(message, "InvalidArguments")
