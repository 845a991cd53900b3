"""The package's own calls, on the host back end, with a mock in CuPy's place."""

import csv
import importlib.util
import re
from pathlib import Path

from programs import BUILD, main, run
from scripts import ScriptTest, needs

HERE = Path(__file__).parent


class Package(ScriptTest):
    setup = """
        import cupy
        weir.use_in_cupy()
    """

    def run_script(self, text, **environment):
        return super().run_script(text, path=[str(HERE / "mock")], **environment)

    def test_statistics_trim_and_a_limit(self):
        self.run_script("""
            a, b, empty = cupy.Array(1000), cupy.Array(30 * MIB), cupy.Array(0)
            assert a.data.ptr % 512 == 0 and empty.data.ptr == 0
            assert weir.stats()[::5] == (1024 + 30 * MIB, 2)
            del b
            weir.set_limit(8 * MIB)
            assert weir.stats().held_bytes <= 8 * MIB < weir.stats().peak_live_bytes
            with expect.assertRaisesRegex(cupy.OutOfMemoryError, "9,437,184.*limit is 8388608"):
                cupy.Array(9 * MIB)
            weir.set_limit(None)
            cupy.Array(9 * MIB)
            del a
            weir.trim()
            weir.reset_peaks()
            assert weir.stats()[:4] == (0, 0, 0, 0)
        """)

    def test_garbage_is_collected_before_memory_runs_out(self):
        self.run_script("""
            gc.disable()
            weir.set_limit(8 * MIB)
            for _ in range(3):
                cycle = [cupy.Array(6 * MIB)]
                cycle.append(cycle)
                del cycle
        """)

    def test_an_array_is_freed_behind_its_own_stream(self):
        self.run_script("""
            cupy.cuda.stream.ptr = 0x100
            a = cupy.Array(1000)
            address = a.data.ptr
            cupy.cuda.stream.ptr = 0x200
            del a
            assert cupy.Array(1000).data.ptr != address
        """)

    def test_the_log_is_whole_at_exit(self):
        self.run_script("""
            weir.set_resource("statistics pool")
            weir.log_to(sys.argv[1] + "/é.csv")
            cupy.Array(512)
            weir.flush_log()
            assert len(open(sys.argv[1] + "/é.csv").readlines()) == 3
            kept = cupy.Array(1024)
        """)
        rows = list(csv.DictReader((self.folder / "é.csv").read_text().splitlines()))
        self.assertEqual([row["Size"] for row in rows][:3], ["512", "512", "1024"])

    def test_a_call_that_comes_too_late_says_so(self):
        self.run_script("""
            weir.set_limit(64 * MIB)
            expect.assertRaisesRegex(weir.Error, "too late.*undo", weir.set_resource, "cuda")
            cupy.Array(1)
            expect.assertRaisesRegex(weir.Error, "too late", weir.log_to, sys.argv[1] + "/a.csv")
            cupy.cuda.allocator, cupy.cuda.used_bytes = None, 4096
            expect.assertWarnsRegex(RuntimeWarning, "too late for 4,096", weir.use_in_cupy)
        """)
        self.assertFalse((self.folder / "a.csv").exists())

    def test_bad_input(self):
        self.run_script("""
            expect.assertRaisesRegex(weir.Error, "poool", weir.set_resource, "poool")
            expect.assertRaisesRegex(weir.Error, "no device 7", weir.stats, 7)
            expect.assertRaisesRegex(weir.Error, "No such file", weir.log_to, "/no/such/a.csv")
            expect.assertRaisesRegex(ValueError, "device is -1", weir.stats, -1)
            expect.assertRaisesRegex(ValueError, "max_bytes is 0", weir.set_limit, 0)
            expect.assertRaises(TypeError, weir.set_limit, "8GiB")
            expect.assertRaises(TypeError, cupy.Array, 1.5)
            expect.assertRaises(OverflowError, cupy.Array, -1)
            expect.assertRaises(cupy.OutOfMemoryError, cupy.Array, 2**64 - 4)
            expect.assertRaisesRegex(TypeError, "list is not an array", weir.share, [1])
            weir.set_limit(1 << 100)
            assert weir.stats().allocations == 0
        """)

    def test_a_block_is_kept_for_an_importer_until_it_is_killed(self):
        self.run_script("""
            import time
            weir.set_limit(8 * MIB)
            a = cupy.Array(8 * MIB)
            cupy.view(a)[-1] = 7
            shared = weir.share(a)
            child = subprocess.Popen(
                [sys.executable, "-uc", f'''if True:
                    import cupy, pickle
                    imported = pickle.loads({pickle.dumps(shared)}).open()
                    cupy.view(imported)[0] = cupy.view(imported)[-1] + 1
                    print()
                    input()'''],
                stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            assert child.stdout.readline() and cupy.view(a)[0] == 8
            del a
            expect.assertRaisesRegex(weir.Error, "has freed", shared.open)
            expect.assertRaises(MemoryError, cupy.Array, 1)
            child.kill()
            for _ in range(10000):
                weir.trim()
                if not weir.stats().held_bytes:
                    break
                time.sleep(0.01)
            cupy.Array(8 * MIB)
        """)

    def test_an_import_outlives_its_exporter(self):
        self.run_script("""
            child = subprocess.Popen(
                [sys.executable, "-uc", '''if True:
                    import cupy, pickle, sys, weir
                    weir.use_in_cupy()
                    a = cupy.Array(100)
                    cupy.view(a)[5] = 9
                    pickle.dump(weir.share(a), sys.stdout.buffer)
                    input()'''],
                stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            shared = pickle.load(child.stdout)
            imported = shared.open()
            child.communicate(b"\\n")
            assert cupy.view(imported)[5] == 9
            expect.assertRaisesRegex(weir.Error, "cannot be reached", shared.open)
        """)

    def test_a_view_with_negative_strides_is_shared_whole(self):
        self.run_script("""
            a = cupy.Array(100)
            cupy.view(a)[10] = 3
            a.__cuda_array_interface__.update(
                shape=(5,), strides=(-10,), data=(a.data.ptr + 50, False))
            imported = weir.share(a).open()
            first = imported.__cuda_array_interface__["data"][0]
            assert cupy.ctypes.c_ubyte.from_address(first - 40).value == 3
        """)


@needs("torch")
class TorchAbi(ScriptTest):
    def test_pytorch_has_every_name_that_the_shim_looks_for(self):
        torch = Path(importlib.util.find_spec("torch").origin).parent
        libraries = [torch / f"lib/lib{name}.so" for name in ("c10", "c10_cuda", "torch_cuda")]
        exported = set(run("nm", "-D", "--defined-only", "-j", *libraries).stdout.split())
        (module,) = (BUILD / "python/weir").glob("_native*.so")
        wanted = set(re.findall(r"_Z\w*(?:3c10|5torch4cuda)\w+", run("strings", module).stdout))
        self.assertGreaterEqual(len(wanted), 20)
        self.assertEqual(wanted - exported, set())


main()
