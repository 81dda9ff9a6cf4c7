import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.live import ANSWER, client_for, faulty_server, free_port, process, serving, until
from tests.service.upstreams import CHAT, chatting

DEPLOY = Path(__file__).parents[2] / "deploy"

pytestmark = pytest.mark.skipif(not shutil.which("promtool"), reason="Prometheus is not installed")


@pytest.mark.parametrize(
    "check",
    [["check", "config", DEPLOY / "prometheus.yml"], ["test", "rules", Path(__file__).with_name("alerts_test.yml")]],
)
def test_promtool_accepts_the_config_and_sees_each_alert_fire(check):
    run = subprocess.run(["promtool", *check], capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr


def test_every_dashboard_query_and_alerts_series_has_data_in_a_real_prometheus(tiny, tmp_path):
    panels = json.loads((DEPLOY / "grafana" / "dashboard.json").read_text())["panels"]
    queries = [target["expr"].replace("$__rate_interval", "1m") for panel in panels for target in panel["targets"]]
    queries += re.findall(r"pinose_\w+", (DEPLOY / "alerts.yml").read_text())
    config, port = yaml.safe_load((DEPLOY / "prometheus.yml").read_text()), free_port()
    with faulty_server(chatting("Oslo.")) as url, serving(tiny, upstream=url) as http, client_for(port) as prometheus:
        config["global"]["scrape_interval"] = "200ms"
        config["scrape_configs"][0]["static_configs"][0]["targets"] = [f"127.0.0.1:{http.base_url.port}"]
        (tmp_path / "prometheus.yml").write_text(yaml.safe_dump(config))
        shutil.copy(DEPLOY / "alerts.yml", tmp_path)

        def has_data(query):
            reply = prometheus.get("/api/v1/query", params={"query": query})
            return reply.is_success and any(row["value"][1] != "NaN" for row in reply.json()["data"]["result"])

        def all_have_data():
            http.post("/detect/batch", json={"items": [ANSWER, {"response": ""}]})
            http.post("/v1/chat/completions", json=CHAT)
            queries[:] = [query for query in queries if not has_data(query)]
            return not queries

        flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", f"--web.listen-address=127.0.0.1:{port}"]
        with process("prometheus", *flags, cwd=tmp_path):
            assert until(all_have_data, 60)
