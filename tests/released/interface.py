"""The public interface as a set of lines, so that a release's can be compared with a later one's.

To pin a release: `python -m tests.released.interface > tests/released/data/interface-COMMIT.txt`.
"""

import inspect
import typing

import typer.main
from pydantic import BaseModel

import pinose
from pinose.cli import app
from pinose.service.openapi import document


def schema_lines(place, schema, schemas):
    """Each field, type and allowed value under a JSON schema, by its path. Schemas' own names are left out."""
    if "$ref" in schema:
        schema = schemas[schema["$ref"].rpartition("/")[2]]
    for branch in schema.get("anyOf", []) + schema.get("oneOf", []):
        yield from schema_lines(place, branch, schemas)
    if "type" in schema:
        yield f"{place} is {schema['type']}"
    for value in schema.get("enum", [schema["const"]] if "const" in schema else []):
        yield f"{place} may be {value}"
    for name, field in schema.get("properties", {}).items():
        yield f"{place}.{name}"
        yield from schema_lines(f"{place}.{name}", field, schemas)
    if "items" in schema:
        yield from schema_lines(f"{place}[]", schema["items"], schemas)


def route_lines():
    described = document()
    schemas = described["components"]["schemas"]
    for path, operations in described["paths"].items():
        for method, operation in operations.items():
            for part, body in {"request": operation.get("requestBody", {}), **operation["responses"]}.items():
                place = f"{method.upper()} {path} {part}"
                yield place
                yield from schema_lines(
                    place, body.get("content", {}).get("application/json", {}).get("schema", {}), schemas
                )


def choices_of(annotation):
    return typing.get_args(annotation) if typing.get_origin(annotation) is typing.Literal else ()


def flag_lines():
    for name, command in typer.main.get_command(app).commands.items():
        hints = typing.get_type_hints(inspect.unwrap(command.callback))
        for parameter in command.params:
            for flag in parameter.opts:
                yield f"pinose {name} {flag}"
                for choice in choices_of(hints.get(parameter.name)):
                    yield f"pinose {name} {flag} {choice}"


def parameter_lines(place, function):
    yield place
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        order = f" at {position}" if parameter.kind is parameter.POSITIONAL_OR_KEYWORD else ""
        yield f"{place}({parameter.name}{order})"
        if parameter.default is not parameter.empty:
            yield f"{place}({parameter.name}={parameter.default!r})"


def export_lines():
    for name in pinose.__all__:
        exported = getattr(pinose, name)
        for base in exported.__mro__:
            if base.__name__ in pinose.__all__:
                yield f"pinose.{name} is a {base.__name__}"
        if issubclass(exported, BaseModel):
            yield from (f"pinose.{name}.{field}" for field in exported.model_fields)
            continue
        for member, function in inspect.getmembers(exported, inspect.isroutine):
            ours = (getattr(function, "__module__", None) or "").startswith("pinose")
            constructor = member == "__init__" and exported is not pinose.Detector  # Detector's is internal.
            if ours and (constructor or not member.startswith("_")):
                yield from parameter_lines(f"pinose.{name}.{member}", function)


def interface():
    return {*route_lines(), *flag_lines(), *export_lines()}


if __name__ == "__main__":
    print("\n".join(sorted(interface())))
