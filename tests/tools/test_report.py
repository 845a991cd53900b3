import gzip
import os
import pty
import re
import select
import stat
import subprocess
from pathlib import Path

from logs import CLEAN, HEADER, REAL_LOG, ROWS, line, pairs, scattered
from programs import BUILD, ProgramTest, main, run, weir

WEIR = BUILD / "tools/weir"


def figure(page, name):
    return int(re.search(rf"id={name}-value data-value=(\d+)", page)[1])


def words_of(page, section=None):
    """The text of a section, or of the whole body, with single spaces."""
    part = rf"<section id={section}>(.*?)</section>" if section else "<body>(.*)"
    return " ".join(re.sub("<[^>]*>", " ", re.search(part, page, re.S)[1]).split())


class ReportTest(ProgramTest):
    def setUp(self):
        super().setUp()
        self.log = self.folder / "log.csv"
        self.page = self.folder / "page.html"
        self.log.write_text(CLEAN)

    def report(self, content):
        self.log.write_bytes(content.encode() if isinstance(content, str) else content)
        self.assert_exits(weir("report", self.log, "-o", self.page))
        return self.page.read_text()


class Page(ReportTest):
    def test_it_shows_the_peak_the_failure_and_the_leak(self):
        page = self.report(CLEAN)
        found = [figure(page, name) for name in ["peak", "failures", "unfreed"]]
        self.assertEqual(found, [1051576, 1, 500])
        self.assertIn("3 allocations and 2 frees, on 2 streams and 2 threads, in 14 µs", page)
        self.assertIn("2 blocks, at 5 µs, line 3", words_of(page, "peak"))
        self.assertRegex(
            words_of(page, "failures"),
            r"line 4: 93.1 GiB \(99,999,999,999 bytes\) failed.* 3,000 .* 0x55d0c0a1b2c0",
        )
        self.assertIn("1 500 B 500 500 B 100.0% default 13 µs, line 6", words_of(page, "unfreed"))
        with_failure = re.findall(r"max_bytes = (\d+)", page)[1]
        self.assertGreater(int(with_failure), 99999999999 + 1051576)

    def test_the_suggested_room_fits_and_is_not_wasteful(self):
        for content, most in [(REAL_LOG.read_bytes(), 1.1), (scattered(), 2)]:
            page = self.report(content)
            self.assertIn("it fitted", words_of(page, "advice"))
            self.assertLess(figure(page, "advice"), most * figure(page, "peak"))
            self.assert_exits(weir("replay", self.log, "--max-bytes", figure(page, "advice")))

    def test_a_log_that_is_not_played_gets_an_estimate(self):
        for lines in [pairs(125_001), line("allocate", 0, 1 << 50)]:
            page = self.report(HEADER + lines)
            self.assertIn("an estimate", words_of(page, "advice"))
            self.assertGreater(figure(page, "advice"), figure(page, "peak"))

    def test_without_usable_times_it_goes_by_line(self):
        for content in [
            re.sub(r",(Time|[\d:.]{15}),", ",", CLEAN),
            re.sub(r"[\d:.]{15}", "0.5452", CLEAN),
            HEADER + pairs(50),
        ]:
            page = self.report(content)
            self.assertIn("By line of the log", words_of(page, "chart"))
            self.assertIn("lifetime, in lines", words_of(page, "sizes"))

    def test_cut_down_times_show_no_finer_lifetimes_than_they_have(self):
        text = gzip.decompress(REAL_LOG.read_bytes()).decode()
        page = self.report(re.sub(r"\d\d:(\d\d:\d\d\.\d)\d{5}", r"\1", text))
        self.assertIn("Never freed &lt; 100 ms &lt; 1 s &lt; 10 s 256 B", words_of(page, "sizes"))

    def test_many_failures_keep_the_first_ones_and_the_last(self):
        failures = [line("allocate failure", 0, size) for size in [7, 7, *range(1000, 1500)]]
        shown = words_of(self.report(CLEAN + "".join(failures)), "failures")
        self.assertIn("(7 bytes) failed 2 times", shown)
        self.assertRegex(shown, r"leaves out 402 failures.*\(1,096 bytes\).*\(1,499 bytes\)")

    def test_a_negative_size_that_failed_is_shown(self):
        page = self.report(CLEAN + line("allocate failure", 0, 2**64 - 1))
        self.assertIn("16 EiB (18,446,744,073,709,551,615 bytes)", words_of(page, "failures"))

    def test_what_was_left_out_is_on_the_page(self):
        page = self.report(HEADER + "\n".join(ROWS[2:]) + "\n7,00:0")
        self.assertRegex(words_of(page), "left out 2 frees.*left out line 6, the last")

    def test_a_log_with_no_events_makes_a_page(self):
        self.assertIn("The log allocates nothing", self.report(HEADER))


class Files(ReportTest):
    def test_it_works_between_pipes(self):
        result = weir("report", "-", "-o", "-", stdin=gzip.compress(CLEAN.encode()))
        self.assertEqual(figure(self.assert_exits(result).stdout, "peak"), 1051576)
        self.assertTrue(result.stdout.endswith("</html>\n"))

    def test_the_log_is_never_written_over(self):
        (self.folder / "soft").symlink_to(self.log)
        os.link(self.log, self.folder / "hard")
        for name in ["log.csv", "soft", "hard"]:
            result = weir("report", self.log, "-o", self.folder / name)
            self.assertIn("the log itself", self.assert_exits(result, 2).stderr)
        self.assert_exits(run("sh", "-c", '"$0" report - -o "$1" < "$1"', WEIR, self.log), 2)
        self.assert_exits(weir("report", self.log, "-o", self.page, WEIR_LOG_FILE=str(self.log)))
        self.assertEqual(self.log.read_text(), CLEAN)

    def test_a_failure_leaves_the_old_page_and_nothing_else(self):
        self.page.write_text("old")
        full = run("sh", "-c", 'ulimit -f 2; "$0" report "$1" -o "$2"', WEIR, self.log, self.page)
        self.assertIn("cannot write it", self.assert_exits(full, 2).stderr)
        self.log.write_text(CLEAN + line("free", 0, "1E+9") + pairs(50_000))
        damaged = weir("report", self.log, "-o", self.page)
        self.assertIn("line 8", self.assert_exits(damaged, 2).stderr)
        self.assertEqual(self.page.read_text(), "old")
        self.assertEqual(sorted(self.folder.iterdir()), [self.log, self.page])

    def test_a_new_page_keeps_the_old_ones_link_and_mode(self):
        target = self.folder / "target"
        target.touch(0o600)
        self.page.symlink_to(target)
        self.assertEqual(self.report(CLEAN), target.read_text())
        self.assertEqual(stat.S_IMODE(target.stat().st_mode), 0o600)

    def test_bad_arguments(self):
        for arguments, message in [
            ([self.log], "needs -o"),
            ([self.log, "-o"], "needs a value"),
            (["-o", self.page], "one log"),
            ([self.log, "-json"], "-j is not an option of report"),
            ([self.log, "-o", self.folder], "Is a directory"),
            ([self.log, "-o", self.folder / "missing/page.html"], "No such file"),
            ([self.log, "-o", "/dev/full"], "No space left"),
        ]:
            with self.subTest(message):
                self.assertIn(message, self.assert_exits(weir("report", *arguments), 2).stderr)


class LongLogs(ReportTest):
    def start(self, stderr=None):
        command = [WEIR, "report", "-", "-o", self.page]
        process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=stderr
        )
        process.stdin.write(HEADER.encode())
        return process

    def test_memory_does_not_follow_the_length(self):
        peaks = []
        with self.start() as process:
            for _ in range(6):
                process.stdin.write(pairs(250_000).encode())
                status = Path(f"/proc/{process.pid}/status").read_text()
                peaks.append(int(re.search(r"VmHWM:\s*(\d+) kB", status)[1]))
        self.assertEqual(process.returncode, 0)
        self.assertLess(peaks[-1] - peaks[1], 1024)

    def test_a_terminal_sees_progress(self):
        terminal, program_side = pty.openpty()
        self.addCleanup(os.close, terminal)
        self.addCleanup(os.close, program_side)
        with self.start(program_side) as process:
            while not select.select([terminal], [], [], 0.05)[0]:
                process.stdin.write(pairs(5000).encode())
        self.assertEqual(process.returncode, 0)
        self.assertRegex(os.read(terminal, 4096).decode(), r"^\rreading the log: \d+ lines")

    def test_streams_and_threads_have_limits(self):
        for what in ["stream", "thread"]:
            lines = [line("allocate failure", 0, 1, **{what: 16 + i}) for i in range(65537)]
            self.assertIn(f"65,536 {what}s", self.report(HEADER + "".join(lines[1:])))
            self.log.write_text(HEADER + "".join(lines))
            result = self.assert_exits(weir("report", self.log, "-o", self.page), 2)
            self.assertIn(f"line 65538: the log has more {what}s than the limit", result.stderr)


main()
