import shutil

from programs import BUILD, ProgramTest, main, run

PROGRAM = BUILD / "tests/gpu_faults"


class Faults(ProgramTest):
    def test_an_earlier_error_does_not_spoil_a_sum(self):
        self.assertEqual(run(PROGRAM, "pending-error").stdout, "WEIR_OK 45\n")

    def test_a_faulting_kernel_ends_the_poll(self):
        self.assertEqual(run(PROGRAM, "faulting-kernel").stdout, "WEIR_DRIVER_ERROR 0\n")

    def test_after_preload_a_first_call_does_not_wait_for_other_kernels(self):
        self.assert_exits(run(PROGRAM, "preload"))

    def test_other_threads_go_on_during_a_wait_for_the_device(self):
        self.assert_exits(run(PROGRAM, "device-wait"))

    def test_they_need_no_preload_where_weir_has_started_the_context(self):
        for case in ["own-start", "own-restart"]:
            # The rig would set this too late. With fewer queues, a stalled stream holds up others.
            self.assert_exits(run(PROGRAM, case, CUDA_DEVICE_MAX_CONNECTIONS="32"))

    def test_a_result_from_behind_a_dead_exporter_is_an_error(self):
        self.assert_exits(run(PROGRAM, "dead-exporter"))

    def test_release_after_a_last_reset(self):
        self.assert_exits(run(PROGRAM, "reset"))


class Sanitizer(ProgramTest):
    def sanitize(self, case):
        if not shutil.which("compute-sanitizer"):
            self.skipTest("compute-sanitizer is not installed")
        return run("compute-sanitizer", PROGRAM, case)

    def test_correct_code_is_clean(self):
        self.assertIn("ERROR SUMMARY: 0 errors", self.assert_exits(self.sanitize("clean")).stdout)

    def test_an_overrun_is_reported(self):
        self.assertIn("Invalid __global__ write", self.sanitize("overrun").stdout)

    def test_a_use_after_free_is_reported(self):
        self.assertIn("Invalid __global__ write", self.sanitize("after-free").stdout)


main()
