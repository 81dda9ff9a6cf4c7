"""Checks that a wheel holds every file of the package, and that each module can be imported from it."""

import importlib
import subprocess
import sys
import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory

CHECKOUT = Path(__file__).parent.parent
LINKS = ("pinose/models", "pinose/offline", "pinose/service")
NOT_IMPORTED = ("__main__.py", "connector.py")
"""The one runs the command, and the other imports vLLM."""


def package_files() -> list[Path]:
    """Where each tracked file belongs in the wheel. The C sources are compiled, and need not ship."""
    command = ["git", "ls-files", "pinose", "models", "offline", "service"]
    tracked = subprocess.check_output(command, cwd=CHECKOUT, text=True).splitlines()
    shipped = (name for name in tracked if name not in LINKS and not name.endswith((".c", ".h")))
    return [Path("pinose", name.removeprefix("pinose/")) for name in shipped]


def check(wheel: Path) -> None:
    with TemporaryDirectory() as folder, zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder)
        sys.path.insert(0, folder)
        files = package_files()
        if missing := [str(path) for path in files if not (folder / path).exists()]:
            sys.exit(f"The wheel lacks {', '.join(missing)}.")
        modules = [path for path in files if path.suffix == ".py" and path.name not in NOT_IMPORTED]
        for path in modules:
            module = importlib.import_module(".".join(path.with_suffix("").parts).removesuffix(".__init__"))
            if module.__file__ != str(folder / path):
                sys.exit(f"{module.__name__} came from {module.__file__}, and not from the wheel.")
        print(f"Imported {len(modules)} modules from {wheel.name}.")


if __name__ == "__main__":
    check(Path(sys.argv[1]))
