import pytest

from pinose.offline.scoring import ROWS_AT_ONCE
from tests.cli.rows import write_rows


@pytest.fixture
def claims(tmp_path):
    """A file of two batches and a bit."""
    return write_rows(tmp_path / "in.jsonl", [{"response": f"Claim {n}."} for n in range(2 * ROWS_AT_ONCE + 1)])
