"""Each folder includes only what docs/architecture.md allows it."""

import re

from programs import ROOT, ProgramTest, main

MAY_USE = {
    "include": [],
    "src": ["src/"],
    "resources": ["resources/", "src/"],
    "policies": ["policies/", "src/", "kernels/"],
    "kernels": ["kernels/", "src/status.h"],
    "tools": ["tools/"],
    "python": ["python/"],
}
CUDA_HEADER = re.compile(r"#include <(cuda(\w*)\.h|nvrtc|nvtx)")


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


main()
