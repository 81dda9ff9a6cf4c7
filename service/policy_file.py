"""Reads the file of --policies: TOML, with a table for each application."""

import os
import re
import tomllib
from pathlib import Path
from typing import Any

from pydantic import ConfigDict, SecretStr, ValidationError

from pinose.core.errors import InputError
from pinose.service.policy import DEFAULT_POLICY, Policy, Rules


class _Table(Rules):
    model_config = ConfigDict(strict=True, extra="forbid")

    key_env: str | None = None
    probe: str | None = None
    allow_overrides: bool = False


def read_policies(path: Path, flags: Rules, api_key: SecretStr | None) -> dict[str, Policy]:
    """By name. What a table leaves out is as the `flags` say, and `api_key` is the key of the policy `default`."""
    inherited = flags.model_dump(include=flags.model_fields_set & Rules.model_fields.keys())
    tables = _tables_in(path)
    if api_key:
        tables = {DEFAULT_POLICY: {}} | tables
    policies: dict[str, Policy] = {}
    for name, cells in tables.items():
        table = _checked(path, name, cells)
        key = api_key if api_key and name == DEFAULT_POLICY and not table.key_env else _key_of(path, name, table)
        if api_key and name == DEFAULT_POLICY and key != api_key:
            raise mistake(path, name, "key_env", "--api-key is this policy's key already")
        if twin := next((other for other in policies.values() if other.key == key), None):
            raise mistake(path, name, "key_env", f"its key is also that of the policy '{twin.name}'")
        chosen = table.model_dump(exclude_unset=True, exclude={"key_env"})
        if table.probe and os.path.isfile(path.parent / table.probe):  # noqa: PTH113 - Path's raises on a long name.
            chosen["probe"] = str(path.parent / table.probe)
        policies[name] = Policy(name=name, key=key, **inherited | chosen)
    return policies


def mistake(path: Path | None, table: str, key: str, cause: str) -> InputError:
    return InputError(" ".join(f"{path}: [{table}] {key}: {cause.removesuffix('.')}.".splitlines()))


def _tables_in(path: Path) -> dict[str, Any]:
    try:
        text = path.read_text("utf-8-sig")
        tables = tomllib.loads(text)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror} (--policies).") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8, as TOML must be (--policies).") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: {_place_of(error, text)}not valid TOML: {error}.") from None
    if not tables:
        raise InputError(f"{path} has no policy. Give each application a table, such as [support] (--policies).")
    return tables


def _place_of(error: tomllib.TOMLDecodeError, text: str) -> str:
    """The last table and key before the line that the error names."""
    number = re.search(r"at line (\d+)", str(error))
    before = "\n".join(text.split("\n")[: int(number[1]) if number else None])
    table = key = ""
    for header, name in re.findall(r"^[ \t]*(?:(\[[\w\"'. -]+\])|([a-z_]+)[ \t]*=)", before, re.MULTILINE):
        table, key = header or table, name
    return f"{table} {key}".strip() + ": " if table or key else ""


def _checked(path: Path, name: str, cells: object) -> _Table:
    if not isinstance(cells, dict):
        raise InputError(f"{path}: {name!r} is not a table. Each key goes under a policy's name, such as [support].")
    try:
        return _Table.model_validate(cells)
    except ValidationError as error:
        problem = error.errors()[0]
        unknown = f"there is no such key. The keys are {', '.join(_Table.model_fields)}"
        cause = unknown if problem["type"] == "extra_forbidden" else problem["msg"]
        raise mistake(path, name, str(problem["loc"][0]), cause) from None


def _key_of(path: Path, name: str, table: _Table) -> SecretStr:
    if not (table.key_env and table.key_env.isidentifier()):  # It is not quoted, since it may be the key itself.
        raise mistake(path, name, "key_env", "it must name the variable that holds this policy's key")
    if not (key := os.environ.get(table.key_env, "").strip()):
        variable = table.key_env if table.key_env.isupper() else "that it names"
        raise mistake(path, name, "key_env", f"the variable {variable} is unset or blank")
    return SecretStr(key)
