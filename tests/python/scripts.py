"""A hook cannot be undone, so each test of the package is a script in a process of its own."""

import importlib.util
import inspect
import os
import sys
import textwrap
import unittest

from programs import BUILD, ProgramTest, run

PRELUDE = """
import gc, multiprocessing, pickle, subprocess, sys, threading, unittest, warnings
import weir
expect = unittest.TestCase()
MIB = 1 << 20
"""


def needs(*packages):
    missing = [name for name in packages if not importlib.util.find_spec(name)]
    return unittest.skipIf(missing, f"not installed: {missing}")


class ScriptTest(ProgramTest):
    setup = ""

    def run_script(self, text, **environment):
        script = self.folder / "script.py"
        script.write_text(PRELUDE + inspect.cleandoc(self.setup) + "\n" + textwrap.dedent(text))
        path = [
            str(BUILD / "python"),
            *environment.pop("path", []),
            os.environ.get("PYTHONPATH", ""),
        ]
        result = run(
            sys.executable,
            script,
            self.folder,
            PYTHONPATH=os.pathsep.join(path),
            LD_PRELOAD=os.environ.get("SANITIZER_LIBRARIES"),
            LSAN_OPTIONS="detect_leaks=0",  # The interpreter frees little at exit.
            **environment,
        )
        return self.assert_exits(result)
