"""What of the Dockerfile can be run without Docker."""

import os
import re
import subprocess
import sys
import threading
from pathlib import Path

from tests.live import faulty_server, serving, until

DOCKERFILE = (Path(__file__).parents[2] / "Dockerfile").read_text().replace("\\\n", "")


def test_the_health_check_follows_readiness_and_goes_straight_to_the_server(tiny):
    (command,) = re.findall(r"^HEALTHCHECK .* CMD python (.*)", DOCKERFILE, re.MULTILINE)
    loaded, proxied = threading.Event(), []
    with (
        faulty_server(lambda handler, _: (proxied.append(handler.path), handler.reply(200))) as proxy,
        serving(lambda: loaded.wait(120) and tiny, wait=False, api_key="s3cret") as http,
    ):
        variables = {"PINOSE_PORT": str(http.base_url.port), "HTTP_PROXY": proxy, "http_proxy": proxy, "no_proxy": ""}

        def is_healthy():
            return (
                subprocess.run(f'"{sys.executable}" {command}', shell=True, env=os.environ | variables).returncode == 0
            )

        while_loading = is_healthy()
        loaded.set()
        until(lambda: http.get("/readyz").is_success)
        assert (while_loading, is_healthy(), proxied) == (False, True, [])
