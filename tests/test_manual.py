"""The code in the manual compiles and runs. test_install.py runs the commands that install."""

import gzip
import os
import re
import shlex
import sys

from manual import PAGES, blocks
from programs import BACKEND, BUILD, ROOT, ProgramTest, main, run

# A fragment gets a stream, a pool and a policy, and no call in it may fail.
FRAME = """#include <assert.h>
#include <math.h>
#include "examples/check.h"
%s
int main(void) {
    weir_stream stream;
    weir_resource *pool;
    weir_stream_create(&stream);
    weir_pool_create(NULL, NULL, &pool);
    weir_policy policy = weir_exec_policy(stream, pool);
    (void)policy;
    {
%s
    }
    return weir_release(pool);
}
"""
OUTSIDE_MAIN = re.compile(r"(?s)(.*^(?:#include|WEIR_OPERATOR|\})[^\n]*\n)?(.*)", re.MULTILINE)
CALL = re.compile(r"^(weir_\w+\(.*\));", re.MULTILINE)
LINK = [f"-I{ROOT}", f"-I{ROOT}/include", f"-L{BUILD}", "-lweir"]


class Manual(ProgramTest):
    def setUp(self):
        super().setUp()
        self.addCleanup(os.chdir, os.getcwd())
        os.chdir(self.folder)

    def build_and_run(self, name, text, *command, runs=True):
        (self.folder / name).write_text(text)
        self.assert_exits(run(command[0], name, *command[1:], *LINK, "-o", "program"))
        if runs:
            path = os.pathsep.join([str(BUILD), os.environ.get("LD_LIBRARY_PATH", "")])
            self.assert_exits(run("./program", LD_LIBRARY_PATH=path))

    def test_c(self):
        flags = ["-std=c11", "-Wall", "-Werror", *os.environ.get("SANITIZERS", "").split(), "-lm"]
        for place, code in blocks("c"):
            with self.subTest(place):
                parts = OUTSIDE_MAIN.match(CALL.sub(r"check(\1);", code)).groups("")
                whole = code if "int main" in code else FRAME % parts
                self.build_and_run("program.c", whole, "cc", *flags)

    def test_cpp(self):
        if os.environ.get("SANITIZERS"):
            self.skipTest("nvcc does not link the sanitizers")
        for place, code in blocks("cuda"):
            with self.subTest(place):
                nvcc = [os.environ["NVCC"], f"-L{os.environ['CUDA_LIBRARIES']}"]
                self.build_and_run("program.cu", code, *nvcc, runs=BACKEND == "cuda")
        if not os.environ.get("RMM_FLAGS"):
            self.skipTest("RMM is not installed")
        for place, code in blocks("cpp"):
            with self.subTest(place):
                flags = ["-std=c++20", *shlex.split(os.environ["RMM_FLAGS"])]
                self.build_and_run("program.cpp", code, "c++", *flags, runs=BACKEND == "cuda")

    def test_python(self):
        for place, code in blocks("python"):
            with self.subTest(place):
                compile(code, place, "exec")
                names = set(re.findall(r"\bweir\.(\w+)", code))
                exported = (ROOT / "python/weir/__init__.py").read_text()
                self.assertEqual([name for name in names if f'"{name}"' not in exported], [])
                if BACKEND == "cuda":
                    result = run(sys.executable, "-c", code, PYTHONPATH=str(BUILD / "python"))
                    if re.search("No module named '(cupy|torch)'", result.stderr):
                        self.skipTest("a framework is not installed")
                    self.assert_exits(result)

    def test_commands(self):
        log = gzip.decompress((ROOT / "examples/logs/inference_4_streams.csv.gz").read_bytes())
        (self.folder / "alloc.csv").write_bytes(b"".join(log.splitlines(True)[:1000]))
        (self.folder / "program").symlink_to(BUILD / "examples/device_ptr")
        lines = [line for _, code in blocks("sh") for line in code.splitlines()]
        commands = [line for line in lines if line.startswith(("weir ", "WEIR_"))]
        self.assertTrue(commands)
        for command in commands:
            with self.subTest(command):
                path = f"{BUILD / 'tools'}{os.pathsep}{os.environ['PATH']}"
                self.assert_exits(run("sh", "-c", command, PATH=path))

    def test_the_reference_is_current(self):
        made = self.assert_exits(run(sys.executable, ROOT / "docs/reference.py", "-")).stdout
        self.assertTrue(made == (ROOT / "docs/reference.md").read_text(), "run docs/reference.py")
        for name in (ROOT / "tests/exports.txt").read_text().split():
            self.assertTrue(name + "(" in made, name)

    def test_links(self):
        for page in PAGES:
            prose = re.sub(r"(?s)```.*?```", "", page.read_text())
            for name, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", prose):
                with self.subTest(f"{page.name}: {name}#{anchor}"):
                    target = page.parent / name if name else page
                    self.assertTrue(target.exists())
                    titles = re.findall(r"^#+ (.*)", target.read_text(), re.M) if anchor else [""]
                    self.assertIn(anchor, [title.lower().replace(" ", "-") for title in titles])


main()
