"""A hook cannot be undone, so each test of the package is a script in a process of its own."""

import importlib.util
import inspect
import sys
import textwrap
import unittest

from programs import ProgramTest, python_setting, run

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

    def run_script(self, text, *arguments, **environment):
        script = self.folder / "script.py"
        script.write_text(PRELUDE + inspect.cleandoc(self.setup) + "\n" + textwrap.dedent(text))
        preloaded = environment.pop("LD_PRELOAD", None)
        environment |= python_setting(*environment.pop("path", []))
        environment["LD_PRELOAD"] = " ".join(filter(None, [environment["LD_PRELOAD"], preloaded]))
        return self.assert_exits(
            run(sys.executable, script, self.folder, *arguments, **environment)
        )
