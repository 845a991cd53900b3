"""Holds the shim against one PyTorch's headers and libraries: check_torch.py BUILD host [FOLDER].

FOLDER has that PyTorch's package. Without it, the installed one is checked.
"""

import importlib.util
import os
import re
import sys
import unittest
from pathlib import Path

from programs import BUILD, ROOT, ProgramTest, main, run

if sys.argv[3:]:
    sys.path.insert(0, sys.argv.pop(3))
SPEC = importlib.util.find_spec("torch")


def names(*libraries, defined=True):
    paths = [Path(SPEC.origin).parent / f"lib/lib{name}.so" for name in libraries]
    listed = run("nm", "-D", "--defined-only" if defined else "-u", "-j", *paths).stdout
    return {name.partition("@")[0] for name in listed.split()}


@unittest.skipIf(not SPEC, "not installed: torch")
class Shim(ProgramTest):
    def test_pytorch_has_every_name_that_the_shim_looks_for(self):
        (module,) = (BUILD / "python/weir").glob("_native*.so")
        text = run("strings", module).stdout
        wanted = set(re.findall(r"^_Z(?:T[IV])?NK?(?:3c10|5torch)\w+", text, re.MULTILINE))
        self.assertGreaterEqual(len(wanted), 30)
        missing = wanted - names("c10", "c10_cuda", "torch_cuda", "torch_python")
        # The shim knows two forms of each of these.
        self.assertRegex(" ".join(sorted(missing)), r"^\w+recordHistory\w+ \w+snapshot\w+$")

    def test_its_allocator_makes_the_calls_that_the_shim_takes_over(self):
        report = "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"
        self.assertLessEqual({"cudaMalloc", "cudaFree", report}, names("c10_cuda", defined=False))

    def test_layouts(self):
        torch = Path(SPEC.origin).parent
        cuda = Path(os.environ["NVCC"]).parent.parent
        program = self.folder / "torch_abi"
        command = ["c++", "-std=c++23", Path(__file__).with_name("torch_abi.cpp"), "-o", program]
        command += [f"-I{folder}" for folder in [ROOT, ROOT / "include", cuda / "include"]]
        command += [f"-I{torch}/include", f"-L{torch}/lib", f"-Wl,-rpath,{torch}/lib", "-lc10"]
        self.assert_exits(run(*command))
        self.assert_exits(run(program))


main()
