"""What the tests of whole programs share. Each takes the build folder, then `cuda` or `host`."""

import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(sys.argv[1]).resolve()
BACKEND = sys.argv[2]
SKIPPED = 77


def run(*command, stdin=None, **environment):
    """Runs a program on the chosen back end. A variable that is None is unset."""
    merged = {**os.environ, "WEIR_BACKEND": BACKEND, **environment}
    result = subprocess.run(
        [str(part) for part in command],
        input=stdin,
        capture_output=True,
        timeout=280,
        env={name: value for name, value in merged.items() if value is not None},
    )
    result.stdout = result.stdout.decode()
    result.stderr = result.stderr.decode(errors="replace")
    return result


def python_setting(*path):
    """The variables with which an interpreter imports the package that was built."""
    folders = [str(BUILD / "python"), *path, os.environ.get("PYTHONPATH", "")]
    return {
        "PYTHONPATH": os.pathsep.join(folders),
        "LD_PRELOAD": os.environ.get("SANITIZER_LIBRARIES"),
        "LSAN_OPTIONS": "detect_leaks=0",  # The interpreter frees little at exit.
    }


def weir(*arguments, **options):
    return run(BUILD / "tools/weir", *arguments, **options)


class ProgramTest(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def assert_exits(self, result, code=0):
        self.assertEqual(result.returncode, code, result.stdout + result.stderr)
        return result


def main():
    """A file passes only if all its cases ran. With one skipped and none failed, it is skipped."""
    if BACKEND == "cuda" and "no usable GPU" in weir("info").stderr:
        sys.exit(SKIPPED)
    result = unittest.main(argv=sys.argv[:1] + sys.argv[3:], exit=False).result
    for case, reason in result.skipped:
        print(f"skipped {case}: {reason}")
    if not result.wasSuccessful():
        sys.exit(1)
    sys.exit(SKIPPED if result.skipped or not result.testsRun else 0)
