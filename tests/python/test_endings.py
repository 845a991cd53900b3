"""Frees in odd places, and programs that end untidily, on a GPU."""

from programs import main
from scripts import ScriptTest, needs


class Endings(ScriptTest):
    @needs("cupy")
    def test_an_array_that_is_dropped_in_a_stream_callback_is_freed(self):
        result = self.run_script("""
            import cupy
            weir.use_in_cupy()
            with cupy.cuda.Stream(non_blocking=True) as stream:
                for _ in range(50):
                    stream.launch_host_func(list.clear, [cupy.zeros(4 * MIB, "u1")])
            stream.synchronize()
            assert weir.stats().live_bytes == 0
            weir.trim()
            assert weir.stats().held_bytes == 0
        """)
        self.assertEqual(result.stderr, "")

    @needs("torch")
    def test_a_sender_may_end_before_its_tensor_is_received(self):
        self.run_script("""
            import torch
            from torch.multiprocessing.reductions import reduce_tensor
            weir.use_in_torch()
            message = reduce_tensor(torch.ones(MIB, device="cuda"))
        """)

    @needs("numba")
    def test_a_global_numba_array_ends_in_silence(self):
        result = self.run_script("""
            from numba import cuda
            weir.use_in_numba()
            kept = [cuda.device_array(MIB) for _ in range(20)]
            def keeps_the_globals_alive():
                pass
        """)
        self.assertEqual(result.stderr, "")

    @needs("torch")
    def test_a_device_assert_costs_one_line_at_most(self):
        result = self.run_script("""
            import torch
            weir.use_in_torch()
            tensors = [torch.ones(1000, device="cuda") for _ in range(100)]
            for tensor in tensors[::2]:
                tensor.record_stream(torch.cuda.Stream())
            with expect.assertRaisesRegex(RuntimeError, "assert"):
                tensors[0][torch.tensor([5000], device="cuda")].sum().item()
            del tensors, tensor
        """)
        self.assertLessEqual(result.stderr.count("weir"), 1, result.stderr)

    @needs("torch", "cupy")
    def test_an_importer_goes_on_when_the_exporter_ends(self):
        script = """
            import cupy, torch

            def export(pipe):
                weir.use_in_cupy()
                a = cupy.zeros(MIB)
                a.fill(1), torch.cuda._sleep(1), weir.share(a)
                torch.cuda._sleep(10**9 * (2 if sys.argv[2] == "ends" else 100))
                a.fill(3)
                pipe.send(weir.share(a))
                pipe.recv()

            if __name__ == "__main__":
                weir.use_in_cupy()
                cupy.ones(MIB).sum().item()
                ours, theirs = multiprocessing.Pipe()
                child = multiprocessing.get_context("spawn").Process(target=export, args=(theirs,))
                child.start()
                message = ours.recv()
                end = (lambda: ours.send("end")) if sys.argv[2] == "ends" else child.kill
                if sys.argv[2] == "killed in open":
                    threading.Timer(1, end).start()
                    expect.assertRaisesRegex(weir.Error, "exporter died", message.open)
                    sys.exit()
                with cupy.cuda.Stream(non_blocking=True) as stream:
                    imported = message.open(stream.ptr)
                    end()
                    child.join()
                    try:
                        print(cupy.asarray(imported).sum().item() / MIB)
                    except weir.Error as error:
                        print(error)
        """
        self.assertEqual(self.run_script(script, "ends").stdout, "3.0\n")
        self.assertIn("exporter died", self.run_script(script, "killed").stdout)
        self.run_script(script, "killed in open")


main()
