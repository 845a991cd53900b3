"""Whatever is right on a framework's own allocator is right on weir."""

import json
import os
from pathlib import Path

from programs import main
from random_program import Program
from scripts import ScriptTest, needs

FIRST = 1000 * int(os.environ.get("WEIR_TEST_SEED", "1"))
ALONE, TOGETHER = range(FIRST, FIRST + 20), range(FIRST + 20, FIRST + 36)
SCRIPT = f"""
    import json
    from concurrent.futures import ThreadPoolExecutor
    from machine import Machine
    from random_program import Program

    allocator, *libraries = sys.argv[2:]
    for library in libraries if allocator != "own" else []:
        getattr(weir, "use_in_" + library)()
    found = []
    for seed in {ALONE}:
        if allocator == "weir":  # Under a limit, blocks must pass between streams.
            weir.set_limit(512 * MIB if seed % 2 else None)
        found.append(Machine(Program(seed, libraries, alone=True), True).run())
    if allocator == "weir":
        weir.set_limit(1536 * MIB)
    for first in {TOGETHER}[::4]:
        machines = [Machine(Program(first + i, libraries, alone=False), i == 0) for i in range(4)]
        with ThreadPoolExecutor(4) as threads:
            found += threads.map(Machine.run, machines)
        del machines
    assert allocator == "own" or weir.stats().allocations > 1000
    print(json.dumps(found))
"""


class RandomPrograms(ScriptTest):
    def compare(self, *libraries):
        own, on_weir = (
            json.loads(
                self.run_script(SCRIPT, who, *libraries, path=[str(Path(__file__).parent)]).stdout
            )
            for who in ["own", "weir"]
        )
        for seed, right, found in zip([*ALONE, *TOGETHER], own, on_weir, strict=True):
            with self.subTest(seed=seed):
                samples = Program(seed, libraries, alone=seed in ALONE).samples
                self.assertEqual(right, [[value] for value in samples], "the program is at fault")
                self.assertEqual(found, right)

    @needs("torch")
    def test_torch(self):
        self.compare("torch")

    @needs("cupy")
    def test_cupy(self):
        self.compare("cupy")

    @needs("torch", "cupy")
    def test_both_on_the_same_streams(self):
        self.compare("torch", "cupy")


main()
