"""Finds an installed Python package's folder without importing it."""

import sys
from importlib.util import find_spec
from pathlib import Path


def folder_of(name: str) -> Path | None:
    spec = find_spec(name)
    return Path(spec.origin).parent if spec and spec.origin else None


if __name__ == "__main__":
    print(folder_of(sys.argv[1]) or "")
