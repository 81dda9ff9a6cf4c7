import subprocess
import sys
from pathlib import Path

from tests.live import serving, url_of


def test_generated_requests_get_no_server_error_and_no_reply_outside_the_schema(engine, tmp_path):
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    flags = f"--seed 1 --max-examples 25 --phases examples,coverage,fuzzing --checks {checks}".split()
    command = [Path(sys.executable).with_name("schemathesis"), "run", Path(__file__).parents[2] / "openapi.yaml"]
    with serving(engine, max_generated_tokens=1) as http:
        run = subprocess.run([*command, "--url", url_of(http), *flags], cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout[-4000:]
