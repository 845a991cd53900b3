import csv
import re

from programs import BACKEND, BUILD, ProgramTest, main, run


class Examples(ProgramTest):
    def test_device_ptr(self):
        self.assertEqual(
            self.assert_exits(run(BUILD / "examples/device_ptr")).stdout,
            "count: 10\nvalues: 0 1 2 3 4 5 6 7 8 9\nsum: 45\n"
            "d[2] = d[0] + d[1] = 1\nto raw and back: the same\n",
        )

    def test_global_vectors_end_in_silence(self):
        result = self.assert_exits(run(BUILD / "examples/global_vectors"))
        self.assertEqual(result.stdout + result.stderr, "")

    def test_logged_pool_shows_scratch_on_each_stream(self):
        log = self.folder / "alloc.csv"
        output = self.assert_exits(run(BUILD / "examples/logged_pool", log)).stdout
        sums = {kind: rest for *rest, kind in re.findall(r"(0x\w+), (?=.*: (\d+))([\w-]+)", output)}
        self.assertEqual(int(sums["waiting"][1]), 2**20 * (2**20 - 1) // 2)
        self.assertEqual(int(sums["no-sync"][1]), 2**40)
        rows = list(csv.DictReader(log.read_text().splitlines()))
        for stream, _ in sums.values():
            own = [row for row in rows if row["Stream"] == stream]
            scratch = [row["Action"] for row in own if int(row["Size"]) not in (8, 4 << 20)]
            self.assertEqual(scratch, ["allocate", "free"])

    def test_group_by(self):
        totals = [0] * 5
        for row in range(400000):
            totals[row * 7 % 5] += row % 101 if row % 101 > 50 else 0
        best = sorted(enumerate(totals), key=lambda pair: -pair[1])[:3]
        expected = "".join(f"shop {shop}: {total}\n" for shop, total in best)
        self.assertEqual(self.assert_exits(run(BUILD / "examples/group_by")).stdout, expected)

    def test_a_cache_that_is_filled_ahead_has_every_kernel(self):
        program, cache = BUILD / "examples/group_by", self.folder / "kernels"
        target = "90"
        if BACKEND == "cuda":
            listed = run("nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader").stdout
            target = ",".join(listed.replace(".", "").split())
        ahead = run(program, WEIR_BACKEND="host", WEIR_COMPILE_FOR=target, WEIR_CACHE_DIR=cache)
        self.assert_exits(ahead)
        kernels = set(cache.glob("*.weir"))
        self.assertTrue(kernels)
        self.assertEqual(self.assert_exits(run(program, WEIR_CACHE_DIR=cache)).stdout, ahead.stdout)
        self.assertEqual(set(cache.glob("*.weir")), kernels)
        refused = run(program, WEIR_BACKEND="host", WEIR_COMPILE_FOR="sm_90")
        self.assertIn("such as 80,90", self.assert_exits(refused, 1).stderr)

    def test_two_processes(self):
        result = self.assert_exits(run(BUILD / "examples/two_processes"))
        self.assertEqual(result.stdout, f"the importer's sum: {sum(range(10**7 + 1))}\n")

    def test_conjugate_gradient(self):
        result = self.assert_exits(run(BUILD / "examples/conjugate_gradient"))
        self.assertEqual(result.stdout, "A x lies between 1.000000000 and 1.000000000\n")

    def test_without_a_gpu_the_library_names_the_switch(self):
        result = run(BUILD / "examples/device_ptr", WEIR_BACKEND=None, CUDA_VISIBLE_DEVICES="")
        self.assertRegex(self.assert_exits(result, 1).stderr, "WEIR_NO_DEVICE.*WEIR_BACKEND=host")

    def test_an_unknown_back_end_is_named(self):
        result = run(BUILD / "examples/device_ptr", WEIR_BACKEND=BACKEND + "x")
        self.assertIn(f'"{BACKEND}x"', self.assert_exits(result, 1).stderr)


main()
