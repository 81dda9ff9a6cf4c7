"""Prints the API's description: `python -m pinose.service.openapi > openapi.yaml`."""

from typing import Any

import yaml

from pinose.service.app import create_app
from pinose.service.scheduler import Scheduler
from pinose.service.settings import Settings


def document() -> dict[str, Any]:
    return create_app(Scheduler(Settings())).openapi()


if __name__ == "__main__":
    print(yaml.safe_dump(document(), sort_keys=False), end="")
