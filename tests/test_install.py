"""Installs the last commit in each way that the manual gives, and runs programs on it.

It builds the libraries several times, outside the checkout, so it is no part of `meson test`.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from manual import ROOT, blocks

PAGE = [ROOT / "docs/getting-started.md"]
URL = f"file://{ROOT}"
QUICK = "gpu_arch=compute_75"
# .ci/run has compiled the kernels already.
KERNELS = f"kernels_from={os.environ.get('KERNELS_FROM', '')}"
NO_NVCC = os.pathsep.join(
    folder for folder in os.environ["PATH"].split(os.pathsep) if not Path(folder, "nvcc").exists()
)
MEMORY_ALONE = """#include <weir/weir.h>
int main(void) { void *p; return weir_alloc(0, 8, 0, &p) || weir_free(0, p, 8, 0); }
"""


def from_manual(language):
    return next(blocks(language, PAGE))[1]


class Install(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        self.environment = {**os.environ, "WEIR_BACKEND": "host"}
        (self.folder / "first.c").write_text(from_manual("c"))

    def sh(self, command):
        result = subprocess.run(
            ["bash", "-euc", command],
            cwd=self.folder,
            env=self.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self.assertEqual(result.returncode, 0, f"{command}\n{result.stdout}")
        return result.stdout

    def assert_runs(self, program, shared):
        self.assertIn("sum: 45", self.sh(program))
        self.assertEqual("libweir.so.0" in self.sh(f"readelf -d {program}"), shared)

    def test_an_archive_through_pkg_config_and_cmake(self):
        self.sh(f"git clone {URL} clone; meson setup clone clone/build")
        self.sh("meson dist -C clone/build --no-tests")
        self.sh("tar xf clone/build/meson-dist/*.tar.xz; rm -rf clone")
        options = f"-D{QUICK} -D{KERNELS} -Ddefault_library=both -Dtests=disabled --libdir=lib"
        self.sh(f"meson setup weir-* build {options} --prefix=$PWD/prefix; meson install -C build")
        self.sh("rm -rf build weir-*")
        self.assertIn("back end: host", self.sh("prefix/bin/weir info"))

        cmake = shutil.which("cmake")
        self.environment |= {
            "PATH": NO_NVCC,
            "PKG_CONFIG_PATH": f"{self.folder}/prefix/lib/pkgconfig",
            "LD_LIBRARY_PATH": f"{self.folder}/prefix/lib",
        }
        self.sh(next(code for _, code in blocks("sh", PAGE) if "pkg-config" in code))
        self.assert_runs("./first", shared=True)
        self.assert_runs("./first-static", shared=False)
        self.sh(f"cc {ROOT}/examples/device_ptr.c $(pkg-config --cflags --libs weir) -o example")
        self.assert_runs("./example", shared=True)

        self.sh("cc first.c -Iprefix/include -Lprefix/lib -lweir -o by-hand")
        self.assert_runs("./by-hand", shared=True)
        (self.folder / "memory.c").write_text(MEMORY_ALONE)
        for static in ["", "--static | sed s/-lweir-memory/-l:libweir-memory.a/"]:
            self.sh(f"cc memory.c $(pkg-config --cflags --libs weir-memory {static}); ./a.out")
            self.assertNotIn("libweir.so", self.sh("readelf -d a.out"))

        del self.environment["LD_LIBRARY_PATH"]
        for target in ["weir", "static"]:
            text = from_manual("cmake").replace("first weir::weir", f"first weir::{target}")
            (self.folder / "CMakeLists.txt").write_text(text)
            self.sh(
                f"{cmake} -B {target} -DCMAKE_PREFIX_PATH=$PWD/prefix; {cmake} --build {target}"
            )
            self.assert_runs(f"{target}/first", shared=target != "static")

    def test_a_meson_wrap(self):
        (self.folder / "subprojects").mkdir()
        (self.folder / "subprojects/weir.wrap").write_text(from_manual("ini").replace("URL", URL))
        (self.folder / "meson.build").write_text(from_manual("meson"))
        self.sh(f"meson setup build --wrap-mode=forcefallback -Dweir:{QUICK} -Dweir:{KERNELS}")
        for kind in ["shared", "static"]:
            self.sh(f"meson configure build -Ddefault_library={kind}; meson compile -C build")
            self.assert_runs("build/first", shared=kind == "shared")

    def test_pip(self):
        # The compilers may share a folder with nvcc.
        self.environment |= {"PATH": NO_NVCC, "CC": shutil.which("cc"), "CXX": shutil.which("c++")}
        self.sh(f"{sys.executable} -m venv venv; venv/bin/pip wheel git+{URL}")
        (wheel,) = self.folder.glob("weir-*-abi3-*.whl")
        self.sh(f"venv/bin/pip install --no-index {wheel}")
        self.assertIn("back end: host", self.sh("venv/bin/weir info"))
        self.assertIn("pool", self.sh(f"venv/bin/weir replay {ROOT}/examples/logs/*.gz"))
        script = "import weir; weir.set_limit(1 << 30); print(weir.stats().held_bytes)"
        self.assertEqual(self.sh(f"venv/bin/python -c '{script}'"), "0\n")
        (package,) = self.folder.glob("venv/lib/*/site-packages/weir")
        self.assertTrue((package / "py.typed").exists() and (package / "_native.pyi").exists())
        self.assertEqual([path.name for path in package.glob("lib*")], ["libweir-memory.so.0"])
        (self.folder / "memory.c").write_text(MEMORY_ALONE)
        link = f"-shared -fPIC -I{ROOT}/include {package}/libweir-memory.so.0"
        self.sh(f"cc memory.c {link} -o memory.so")
        script = 'import ctypes, weir; ctypes.CDLL("./memory.so").main(); print(weir.stats()[-1])'
        self.assertEqual(self.sh(f"venv/bin/python -c '{script}'"), "1\n")
        self.assertNotIn(tempfile.gettempdir(), self.sh(f"cd {package}; readelf -d weir *.so*"))


unittest.main()
