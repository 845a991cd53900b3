"""The log is whole however a process ends, and each process of a job keeps its own."""

import csv
import json
import os
import signal
import subprocess
import sys

from programs import BUILD, ProgramTest, main, python_setting, run, weir

PROGRAM = BUILD / "tests/logged_program"


class LogTest(ProgramTest):
    def setUp(self):
        super().setUp()
        self.log = self.folder / "log.csv"

    def logged(self, *command):
        return run(*command, WEIR_LOG_FILE=str(self.log))

    def sizes(self, path=None):
        """As Python's own reader sees them."""
        with open(path or self.log, newline="") as file:
            rows = list(csv.DictReader(file))
        self.assertEqual({int(row["Stream"], 16) for row in rows}, {0})
        return [int(row["Size"]) for row in rows]

    def all_sizes(self):
        return sorted(self.sizes(path) for path in self.folder.glob("log.csv*"))


class Ends(LogTest):
    def test_every_line_survives(self):
        names = ["SIGABRT", "SIGSEGV", "SIGTERM", "SIGINT", "SIGKILL"]
        for end in ["0", "_exit", *[f"signal={int(signal.Signals[name])}" for name in names]]:
            for count in [1, 40_000]:
                with self.subTest(end=end, count=count):
                    result = self.logged(PROGRAM, count, "fail", end)
                    self.assertEqual(result.returncode < 0, "signal" in end)
                    self.assertEqual(self.sizes(), [count] * 2 * count + [1 << 50])
        result = self.assert_exits(weir("replay", self.log, "--json"))
        self.assertEqual(json.loads(result.stdout)["events"], 80_000)
        self.assertRegex(result.stderr, r"\A.*1 allocation that failed.*\n\Z")

    def test_a_normal_end_leaves_no_spaces(self):
        self.assert_exits(self.logged(PROGRAM, 100))
        self.assertNotIn(" ", self.log.read_text())

    def test_a_full_disk_says_so_once_and_stops_nothing(self):
        result = self.assert_exits(self.logged(PROGRAM, 1, "fill-disk", 1000))
        self.assertRegex(result.stderr, r"\Aweir: the log .* cannot be written \(File too l.*\n\Z")
        self.assertGreater(len(self.sizes()), 50)
        result = self.assert_exits(run(PROGRAM, 5, WEIR_LOG_FILE="/dev/full"))
        self.assertIn("No space left", result.stderr)

    def test_a_reader_that_has_gone_stops_nothing(self):
        command = f"WEIR_LOG_FILE=/dev/stdout {PROGRAM} 100000 talk | head -n 1"
        self.assertIn("the program's own line", run("sh", "-c", command).stderr)

    def test_someone_else_may_empty_the_file_or_add_to_it(self):
        self.assert_exits(self.logged(PROGRAM, 1, "cut", 200))
        self.assertEqual(self.log.read_text().count(",200,0\n"), 400)
        self.assert_exits(self.logged(PROGRAM, 1, "note", 200))
        self.assertEqual(self.log.read_text().count(",200,0"), 400)
        self.assertIn("\na note\n", self.log.read_text())

    def test_a_log_can_share_a_file_with_the_programs_output(self):
        command = f"WEIR_LOG_FILE=/dev/stderr {PROGRAM} talk 2 talk 3 2>{self.log}"
        self.assert_exits(run("sh", "-c", command))
        result = self.assert_exits(weir("replay", self.log, "--json"))
        self.assertEqual(json.loads(result.stdout)["events"], 10)
        self.assertIn("left out lines 1, 7,", result.stderr)


class Jobs(LogTest):
    WORKERS = ([1] * 2, [2] * 4, [3] * 6)

    def assert_each_worker_keeps_a_log(self, start):
        for _ in range(2):
            for path in self.folder.glob("log.csv.*"):
                path.unlink()
            self.assert_exits(start())
            self.assertEqual(self.all_sizes(), list(self.WORKERS))
            self.assertEqual(self.sizes(), self.WORKERS[0])

    def test_a_rerun_starts_afresh(self):
        for count in [3, 2, 1]:
            self.assert_exits(self.logged(PROGRAM, count))
            self.assertEqual(self.all_sizes(), [[count] * 2 * count])

    def test_forked_workers(self):
        self.assert_each_worker_keeps_a_log(lambda: self.logged(PROGRAM, "workers"))

    def test_workers_of_a_script(self):
        script = f"for n in 1 2 3; do {PROGRAM} $n; done"
        self.assert_each_worker_keeps_a_log(lambda: self.logged("sh", "-c", script))

    def test_workers_of_multiprocessing_that_name_the_file_themselves(self):
        script = self.folder / "job.py"
        script.write_text(f"""if True:
            import multiprocessing, os, sys
            def work(count):
                os.environ["WEIR_LOG_FILE"] = "{self.log}"
                import weir
                for _ in range(count):
                    weir._native.free_sync(*weir._native.alloc_sync(0, 512 * count))
            if __name__ == "__main__":
                for count in 1, 2, 3:
                    context = multiprocessing.get_context(sys.argv[1])
                    worker = context.Process(target=work, args=[count])
                    worker.start()
                    worker.join()
            """)
        self.WORKERS = [[512 * size for size in sizes] for sizes in self.WORKERS]
        for method in ["fork", "spawn", "forkserver"]:
            with self.subTest(method):
                self.assert_each_worker_keeps_a_log(
                    lambda method=method: run(sys.executable, script, method, **python_setting())
                )

    def test_an_interactive_shell_makes_a_job_of_each_command(self):
        ours, terminal = os.openpty()
        shell = subprocess.Popen(
            ["setsid", "--ctty", "--wait", "sh", "-i"],
            stdin=terminal,
            stdout=terminal,
            stderr=terminal,
            env={**os.environ, "WEIR_BACKEND": "host", "WEIR_LOG_FILE": str(self.log)},
        )
        os.write(ours, f"{PROGRAM} 3; {PROGRAM} 2; exit\n".encode())
        self.assertEqual(shell.wait(60), 0)
        os.close(ours)
        os.close(terminal)
        self.assertEqual(self.all_sizes(), [[2] * 4])


main()
