import gzip
import json
import re

from programs import BACKEND, ProgramTest, main, weir
from tools.logs import CLEAN, HEADER, REAL_LOG, ROWS, pairs, scattered

PAGE = 2 << 20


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
        self.assertIn("1 allocation that failed", result.stderr)

    def test_too_little_room_exits_with_1(self):
        for name in ["pool", "cuda", "async"]:
            result = self.replay(CLEAN, "--resource", name, "--max-bytes", "1MiB")
            self.assertIn("did not fit", self.assert_exits(result, 1).stderr)
            self.assertFalse(json.loads(result.stdout)["fitted"])

    def test_stacks_are_compared_in_one_table(self):
        stacks = ["pool", "pool initial_bytes=4GiB cuda"]
        result = weir("replay", REAL_LOG, *[f"--resource={stack}" for stack in stacks])
        heading, *rows = self.assert_exits(result).stdout.splitlines()[1:]
        self.assertEqual([row[: len(stacks[1])].rstrip() for row in rows], stacks)
        self.assertEqual({len(row) for row in rows}, {len(heading)})
        self.assertGreaterEqual(float(rows[1].split()[-2]), 4096)

    def test_a_stacks_text_comes_back_in_json(self):
        stack = f'logging\tpath={self.folder}/a"b\\c pool'
        result = self.assert_exits(self.replay(CLEAN, "--resource", stack))
        self.assertEqual(json.loads(result.stdout)["resource"], stack)

    def test_a_stack_may_not_log_over_the_log(self):
        log = self.folder / "log.csv"
        result = self.replay(CLEAN, "--resource", f"logging path={log} pool")
        self.assertIn("would write over the log", self.assert_exits(result, 2).stderr)
        self.assertEqual(log.read_text(), CLEAN)

    def test_the_smallest_room_fits_and_one_page_less_does_not(self):
        found = json.loads(self.assert_exits(self.replay(scattered(), "--find-room")).stdout)
        room = found["smallest_room_bytes"]
        self.assertEqual((found["peak_live_bytes"], room), (64 << 20, 96 << 20))
        self.assert_exits(self.replay(scattered(), "--max-bytes", room))
        short = self.replay(scattered(), "--max-bytes", room - PAGE, "--find-room")
        self.assertEqual(
            json.loads(self.assert_exits(short, 1).stdout)["smallest_room_bytes"], room
        )

    def test_the_smallest_room_is_the_same_on_the_host(self):
        results = [
            weir("replay", REAL_LOG, "--find-room", "--json", WEIR_BACKEND=backend)
            for backend in {BACKEND, "host"}
        ]
        found = [json.loads(self.assert_exits(result).stdout) for result in results]
        (room,) = {each["smallest_room_bytes"] for each in found}
        self.assertTrue(1 < room / found[0]["peak_live_bytes"] < 1.02, room)

    def test_a_log_that_fits_nowhere_has_no_smallest_room(self):
        result = self.replay(CLEAN.replace(",500,", f",{1 << 50},"), "--find-room")
        self.assertIsNone(json.loads(self.assert_exits(result, 1).stdout)["smallest_room_bytes"])

    def test_info(self):
        self.assertIn(f"back end: {BACKEND}\ndevice 0:", self.assert_exits(weir("info")).stdout)


class Input(CommandTest):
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
            "no time column": re.sub(r",(Time|[\d:.]{15}),", ",", CLEAN),
            "columns reversed": "".join(",".join(x.split(",")[::-1]) + "\n" for x in lines),
            "a column of notes": "".join(f'{line},"a, b"\n' for line in lines),
            "decimal streams": CLEAN.replace("0x55d0c0a1b2c0", "94355073184448"),
            "streams through fmt": CLEAN.replace(",0\n", ",0x0\n").replace("(nil)", "0x0"),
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

    def test_the_log_of_rmms_c_interface(self):
        result = self.replay(
            "Event Type,Device ID,Address,Stream,Size (bytes),Free Memory,Total Memory,"
            "Current Allocs,Start,End,Elapsed,Location\n"
            "Alloc,0,0x7f10,0,1000,0,0,1,5.1e-05,0.0002,0.00015,a.cu:7\n"
            "Alloc,0,0,0,99999999999,0,0,1,0.01,0.02,0.01,a.cu:8\n"
            "Realloc,0,0x7f10,0,3000,0,0,1,0.1,0.2,0.1,a.cu:9\n"
            "Realloc,0,0x7f80,0x55d0,200,0,0,1,0.3,0.4,0.1,a.cu:9\n"
            "Free,0,0x7f10,0,0,0,0,1,1.5,1.6,0.1,a.cu:10\n"
        )
        self.assertEqual(self.figures(result), (5, 3200, 2))
        self.assertRegex(result.stderr, "in 1 Realloc line.*\n.*1 allocation that failed")

    def test_the_tail_of_a_log_needs_no_header(self):
        for tail, first in [("\n".join(ROWS), 1), ("ate,0x7f00,12,0\n" + "\n".join(ROWS), 2)]:
            result = self.replay(tail)
            self.assertEqual(self.figures(result), (5, 1051576, 2))
            self.assertRegex(result.stderr, f"no header.*from line {first}")

    def test_lines_may_straddle_the_readers_chunks(self):
        long = CLEAN + pairs(40_000)
        for content in [long, long.replace("\n", "\r\n"), gzip.compress(long.encode(), 0)]:
            self.assertEqual(self.figures(self.replay(content)), (80_005, 1051576, 2))

    def test_a_late_start_and_a_cut_end_are_used_and_named(self):
        late = self.replay(HEADER + "\n".join(ROWS[2:]) + "\n")
        self.assertEqual(self.figures(late)[:2], (1, 500))
        self.assertIn("left out 2 frees", late.stderr)
        for tail in [
            "7,00:00:01.0,alloc",
            "7,00:00:01.0,allocate,0x10,9,0x55d",
            "7,0" + "\0" * 999_999,
        ]:
            cut = self.replay(CLEAN + tail)
            self.assertEqual(self.figures(cut)[0], 5)
            self.assertIn("line 8, the last", cut.stderr)
        cut = self.replay(HEADER + ROWS[1] + "\n7,00:00:01.0,allocate,0x10,9,0")
        self.assertEqual(self.figures(cut), (1, 3000, 1))
        cut = self.replay(REAL_LOG.read_bytes()[:5000])
        self.assertGreater(self.figures(cut)[0], 100)
        self.assertIn("stops early", cut.stderr)

    def test_a_log_among_a_jobs_output_is_used_and_the_rest_is_named(self):
        chatter = ["INFO: could not allocate at 0x10, retrying", "1,2,3,4,5,6", "50%\r" * 200_000]
        for text in chatter:
            lines = [text] * 30 + [HEADER.strip(), *ROWS[:2], text, "", *ROWS[2:], text, ""]
            result = self.replay("\n".join(lines))
            self.assertEqual(self.figures(result), (5, 1051576, 2))
            self.assertIn("left out lines 1-30, 34, 40, for holding no row", result.stderr)
        result = self.replay(CLEAN + "note\n\n" * 100)
        self.assertRegex(result.stderr, "lines 8, 10, .*, 30 and 88 more")

    def test_a_row_that_contradicts_an_earlier_one_is_left_out(self):
        for content, events, message in [
            (CLEAN.replace("3000,0\n", "3001,0\n"), 4, "line 7 frees 3001.*line 3 allocated 3000"),
            (CLEAN.replace(ROWS[3] + "\n", ""), 3, "line 5 allocates.*live since line 2"),
            (CLEAN.replace(ROWS[0], ROWS[0] + "\n" + ROWS[0]), 5, "line 3 allocates"),
        ]:
            result = self.replay(content)
            self.assertEqual(self.figures(result)[:2], (events, 1051576))
            self.assertRegex(result.stderr, f"left out line ., for contradicting.*{message}")

    def test_a_row_that_other_output_has_torn_is_left_out(self):
        result = self.replay(CLEAN + "7,00:00:01.0,allocate,0x10,9INFO: step 1.5\n,0\n" + pairs(9))
        self.assertEqual(self.figures(result), (23, 1051576, 2))
        self.assertIn("left out line 8, for damage: line 8 has 5 of the 6", result.stderr)

    def test_damage_gives_the_line_and_the_cause(self):
        cases = [
            ("", "no header"),
            ("a,b,c\n1,2,3\n", "no header"),
            (CLEAN.replace(ROWS[0] + "\n", ROWS[0]), "line 2 has 11 fields"),
            (CLEAN.replace("1048576", "1,048,576"), "line 2 has 8 fields"),
            (CLEAN.replace("00:00:00.000003", "noon"), 'line 6: the Time "noon"'),
            (CLEAN.encode("utf-16"), "UTF-16"),
            (CLEAN.replace("3000,0x", "-3,0x"), 'line 3: the Size "-3"'),
            (CLEAN.replace("99999999999", "1E+11"), "line 4.*spreadsheet has rounded"),
            (CLEAN.replace("0x7f0000200000,3000,0x", "pointer,3000,0x"), "line 3: the Pointer"),
            (CLEAN.replace("free", "release"), "line 5: the Action"),
            (CLEAN.replace(",500,0", ""), "line 6 has 4 of the 6 fields"),
            (CLEAN + pairs(99).replace(",1000,", ",1E+3,", 1), "line 8.*spreadsheet has rounded"),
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
            (["replay", REAL_LOG, "--resource", "pool max_bytes=lots"], "max_bytes=lots"),
            (["replay", REAL_LOG, "--max-bytes", "-1"], "not a size"),
            (["replay", REAL_LOG, "--max-bytes"], "needs a value"),
            (["replay", REAL_LOG, "--fast"], "--fast"),
            (["rewind"], '"rewind"'),
            ([], "usage"),
        ]:
            with self.subTest(message):
                self.assertIn(message, self.assert_exits(weir(*arguments), 2).stderr)


if BACKEND != "host":
    del Input  # Reading does not depend on the back end.
main()
