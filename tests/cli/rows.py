"""Small files of rows, for the commands to read."""

import json

from pinose.offline.tables import open_table


def write_rows(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def rows_in(output):
    return [json.loads(line) for line in output.splitlines()]


def responses_in(path):
    with open_table(path, ("response",)) as table:
        return [record.text("response") for record in table if record.cells["status"] == "scored"]
