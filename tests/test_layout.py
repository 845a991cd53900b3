"""The code is in the layers that docs/architecture.md gives, by its includes and its symbols."""

import json
import re

from programs import BUILD, ROOT, ProgramTest, main, run

MAY_USE = {
    "include": [],
    "src": ["src/"],
    "resources": ["resources/", "src/"],
    "policies": ["policies/", "src/", "kernels/"],
    "kernels": ["kernels/", "src/status.h"],
    "tools": ["tools/", "src/map.h"],
    "python": ["python/"],
}
CUDA_HEADER = re.compile(r"#include <(cuda(\w*)\.h|nvrtc|nvtx)")
# Each layer of the pool, with those that it may call. A file is in the first that starts its name.
LAYERS = {
    "src/heap/": [],
    "resources/order/": [],
    "resources/pool/backing/": ["src/heap/"],
    "resources/pool/lane/": ["src/heap/", "resources/order/"],
    "resources/pool/index.c": ["resources/pool/lane/"],
}
LAYERS["resources/pool/region/"] = list(LAYERS)
LAYERS["resources/pool/"] = list(LAYERS)


def layer_of(source):
    return next((layer for layer in LAYERS if source.startswith(layer)), None)


def symbols(path, *flags):
    """The global names that an ELF file defines, and those that it needs."""
    rows = [line.split() for line in run("readelf", "-W", *flags, path).stdout.splitlines()]
    rows = [row for row in rows if len(row) >= 8 and row[4] == "GLOBAL"]
    return {r[7] for r in rows if r[6] != "UND"}, {r[7] for r in rows if r[6] == "UND"}


def calls():
    """For each C file of the two libraries, the files whose symbols it uses."""
    found = {
        str((BUILD / entry["file"]).resolve().relative_to(ROOT)): symbols(
            BUILD / entry["output"], "-s"
        )
        for entry in json.loads((BUILD / "compile_commands.json").read_text())
        if re.match(r"libweir(-memory)?\.so", entry["output"]) and entry["file"].startswith("..")
    }
    home = {name: source for source, (defined, _) in found.items() for name in defined}
    return {s: {home[name] for name in needed if name in home} for s, (_, needed) in found.items()}


def reach(graph, start):
    seen, ahead = set(), [start]
    while ahead:
        new = graph[ahead.pop()] - seen
        seen |= new
        ahead += new
    return seen


class Layout(ProgramTest):
    def test_includes_run_one_way(self):
        for folder, allowed in MAY_USE.items():
            for path in (ROOT / folder).rglob("*.[ch]*"):
                if path.suffix not in (".c", ".h", ".cu", ".cuh", ".cpp", ".hpp"):
                    continue
                name, text = str(path.relative_to(ROOT)), path.read_text()
                for included in re.findall(r'^#include "(.*)"', text, re.MULTILINE):
                    self.assertTrue(included.startswith(tuple(allowed)), f"{name}: {included}")
                if not name.startswith(("kernels/", "src/driver/")):
                    self.assertIsNone(CUDA_HEADER.search(text), name)

    def test_no_circle_has_more_than_two_files(self):
        graph = calls()
        self.assertIn("src/heap/fit.c", graph["resources/pool/fast.c"])
        reached = {source: reach(graph, source) for source in graph}
        for source in graph:
            circle = {other for other in reached[source] if source in reached[other]}
            self.assertLessEqual(len(circle), 2, sorted(circle))

    def test_the_pools_layers_call_one_way(self):
        for source, used in calls().items():
            layer = layer_of(source)
            for other in filter(layer_of, used if layer else []):
                self.assertIn(layer_of(other), [layer, *LAYERS[layer]], f"{source}: {other}")

    def test_the_memory_library_needs_nothing_of_cuda_or_cpp(self):
        library = BUILD / "libweir-memory.so.0"
        defined, needed = symbols(library, "--dyn-syms")
        self.assertIn("weir_pool_create_sized", defined)
        self.assertFalse([name for name in needed if re.match("cu|weir|_Z", name)])
        self.assertNotRegex(run("readelf", "-d", library).stdout, r"NEEDED.*(cuda|stdc|weir)")
        self.assertNotIn(b"cudaGetDeviceCount", library.read_bytes())


main()
