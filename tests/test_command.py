import gzip
import json
import random

from programs import BACKEND, ROOT, ProgramTest, main, weir

REAL_LOG = ROOT / "examples/logs/inference_4_streams.csv.gz"
HEADER = "Thread,Time,Action,Pointer,Size,Stream\n"
ROWS = [
    "7,23:59:59.999990,allocate,0x7f0000000000,1048576,0",
    "8,23:59:59.999995,allocate,0x7f0000200000,3000,0x55d0c0a1b2c0",
    "7,00:00:00.000001,allocate failure,(nil),99999999999,0",
    "8,00:00:00.000002,free,0x7f0000000000,1048576,0x55d0c0a1b2c0",
    "7,00:00:00.000003,allocate,0x7f0000000000,500,0",
    "7,00:00:00.000004,free,0x7f0000200000,3000,0",
]
CLEAN = HEADER + "\n".join(ROWS) + "\n"


class CommandTest(ProgramTest):
    def replay(self, content, *options):
        log = self.folder / "log.csv"
        log.write_bytes(content.encode() if isinstance(content, str) else content)
        return weir("replay", log, "--json", *options)

    def figures(self, result):
        found = json.loads(self.assert_exits(result).stdout)
        return found["events"], found["peak_live_bytes"], found["streams"]


class Replay(CommandTest):
    def test_a_real_log_fits_in_little_more_than_it_needs(self):
        roomy = json.loads(self.assert_exits(weir("replay", REAL_LOG, "--json")).stdout)
        live = roomy["peak_live_bytes"]
        self.assertEqual((roomy["events"], live >> 20, roomy["backend"]), (36754, 1240, BACKEND))
        self.assertLess(roomy["peak_held_bytes"], 1.5 * live)
        self.assert_exits(weir("replay", REAL_LOG, "--max-bytes", int(1.02 * live)))

    def test_each_resource_gets_a_line(self):
        names = ["pool", "cuda", "async"]
        result = self.replay(CLEAN, *[f"--resource={name}" for name in names])
        lines = [json.loads(line) for line in self.assert_exits(result).stdout.splitlines()]
        self.assertEqual([line["resource"] for line in lines], names)
        for line in lines:
            self.assertEqual((line["events"], line["threads"]), (5, 2))
            self.assertGreaterEqual(line["peak_held_bytes"], line["peak_live_bytes"])
        self.assertIn("1 allocations that failed", result.stderr)

    def test_too_little_room_exits_with_1(self):
        for name in ["pool", "cuda", "async"]:
            result = self.replay(CLEAN, "--resource", name, "--max-bytes", "1MiB")
            self.assertIn("did not fit", self.assert_exits(result, 1).stderr)
            self.assertFalse(json.loads(result.stdout)["fitted"])

    def test_info(self):
        self.assertIn(f"back end: {BACKEND}\ndevice 0:", self.assert_exits(weir("info")).stdout)


class Input(CommandTest):
    def setUp(self):
        if BACKEND != "host":
            self.skipTest("reading does not depend on the back end")
        super().setUp()

    def test_without_a_gpu_it_picks_the_host_and_says_so(self):
        result = weir("replay", REAL_LOG, WEIR_BACKEND=None, CUDA_VISIBLE_DEVICES="")
        self.assertIn("runs on the host back end", self.assert_exits(result).stderr)
        self.assertRegex(result.stdout, r"\npool +[\d.]+ +[\d.]+ +1240.3 ")

    def test_files_as_people_save_them_read_alike(self):
        lines = CLEAN.splitlines()
        forms = {
            "gzip": gzip.compress(CLEAN.encode()),
            "two gzip members": b"".join(
                gzip.compress(p.encode()) for p in (CLEAN[:99], CLEAN[99:])
            ),
            "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
            "old mac": CLEAN.replace("\n", "\r"),
            "no last line end": CLEAN.rstrip(),
            "semicolons": "sep=;\n" + CLEAN.replace(",", ";") + ";;;;;\n",
            "tabs": CLEAN.replace(",", "\t"),
            "quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in lines),
            "thousands": CLEAN.replace("1048576", '"1,048,576"').replace(",500,", ",500.00,"),
            "no thread column": "".join(line.split(",", 1)[1] + "\n" for line in lines),
            "colon in the time": CLEAN.replace(".", ":"),
            "index column": "".join(f"{i or ''},{line}\n" for i, line in enumerate(lines)),
            "joined logs": CLEAN.replace(ROWS[3], HEADER + ROWS[3]),
            "zero sizes": CLEAN + "7,00:00:01.0,allocate,0x0,0,0\n7,00:00:01.0,free,(nil),0,0\n",
        }
        for name, content in forms.items():
            with self.subTest(name):
                self.assertEqual(self.figures(self.replay(content)), (5, 1051576, 2))
        piped = weir("replay", "-", "--json", stdin=forms["gzip"])
        self.assertEqual(self.figures(piped), (5, 1051576, 2))

    def test_a_late_start_and_a_cut_end_are_used_and_named(self):
        late = self.replay(HEADER + "\n".join(ROWS[2:]) + "\n")
        self.assertEqual(self.figures(late)[:2], (1, 500))
        self.assertIn("left out 2 frees", late.stderr)
        for tail in [
            "7,00:00:01.0,alloc",
            "7,00:00:01.0,allocate,0x10,9,0x55d",
            "7,0" + "\0" * 9999,
        ]:
            cut = self.replay(CLEAN + tail)
            self.assertEqual(self.figures(cut)[0], 5)
            self.assertIn("line 8, the last", cut.stderr)
        cut = self.replay(REAL_LOG.read_bytes()[:5000])
        self.assertGreater(self.figures(cut)[0], 100)
        self.assertIn("stops early", cut.stderr)

    def test_damage_gives_the_line_and_the_cause(self):
        cases = [
            ("", "no header"),
            ("\n".join(ROWS), "no header"),
            (CLEAN.encode("utf-16"), "UTF-16"),
            (CLEAN.replace("3000,0x", "-3,0x"), 'line 3: the Size "-3"'),
            (CLEAN.replace("99999999999", "1E+11"), "line 4.*spreadsheet has rounded"),
            (CLEAN.replace("0x7f0000200000,3000,0x", "pointer,3000,0x"), "line 3: the Pointer"),
            (CLEAN.replace("free", "release"), "line 5: the Action"),
            (CLEAN.replace(",500,0", ""), "line 6 has 4 of the 6 fields"),
            (CLEAN.replace("3000,0\n", "3001,0\n"), "line 7 frees 3001.*line 3 allocated 3000"),
            (CLEAN.replace(ROWS[3] + "\n", ""), "line 5 allocates.*live since line 2"),
            (CLEAN.replace(",500,", f",{2**63 - 1},"), "line 6.*address space"),
            (HEADER + "x" * 10**6, "line 2 is longer than the limit"),
            (gzip.compress(CLEAN.encode())[:20] + bytes(200), "damaged|no header"),
        ]
        for content, message in cases:
            with self.subTest(message):
                result = self.assert_exits(self.replay(content), 2)
                self.assertRegex(result.stderr, message)
                self.assertEqual(result.stdout, "")

    def test_bad_arguments(self):
        for arguments, message in [
            (["replay", "missing.csv"], "missing.csv: No such file"),
            (["replay", self.folder], "Is a directory"),
            (["replay"], "one log"),
            (["replay", REAL_LOG, "--resource", "arena"], '"arena"'),
            (["replay", REAL_LOG, "--max-bytes", "-1"], "not a size"),
            (["replay", REAL_LOG, "--max-bytes"], "needs a value"),
            (["replay", REAL_LOG, "--fast"], "--fast"),
            (["rewind"], '"rewind"'),
            ([], "usage"),
        ]:
            with self.subTest(message):
                self.assertIn(message, self.assert_exits(weir(*arguments), 2).stderr)

    def test_mangled_logs_never_crash_it(self):
        generator = random.Random(1)
        for _ in range(100):
            content = bytearray(CLEAN.encode())
            for _ in range(generator.randint(1, 4)):
                at = generator.randrange(len(content))
                content[at : at + generator.randint(0, 3)] = generator.choice(
                    [b"", b",", b'"', b"\n", b"\0", b"9" * 25, b".", b"\xff"]
                )
            result = self.replay(bytes(content))
            self.assertIn(result.returncode, (0, 1, 2), bytes(content))
            self.assertNotIn("Sanitizer", result.stderr)


main()
