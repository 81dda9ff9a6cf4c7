"""A server that several applications share."""

import json
import os
from contextlib import contextmanager
from unittest.mock import patch

from tests.live import serving


def key_of(policy):
    return f"sk-{policy}-secret"


def as_caller(policy, **headers):
    return {"authorization": f"Bearer {key_of(policy)}"} | {k.replace("_", "-"): v for k, v in headers.items()}


def read_rows(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


@contextmanager
def written_policies(folder, tables):
    """`tables` has each policy's keys, by its name. Yields the file, while the variables that it names are set."""
    lines = []
    for name, table in tables.items():
        cells = table | {"key_env": f"{name.upper()}_KEY"}
        lines += [f"[{name}]", *(f"{key} = {json.dumps(value)}" for key, value in cells.items())]
    (path := folder / "policies.toml").write_text("\n".join(lines))
    with patch.dict(os.environ, {f"{name.upper()}_KEY": key_of(name) for name in tables}):
        yield path


@contextmanager
def serving_policies(engine, folder, tables, **settings):
    """The audit log is `audit.jsonl` in the folder."""
    settings = {"audit_log": folder / "audit.jsonl"} | settings
    with written_policies(folder, tables) as path, serving(engine, policies=path, **settings) as http:
        yield http
