"""The package's own calls and CuPy's hook, on the host back end, where no kernel runs."""

import csv
import os
import sys
import unittest
from importlib import metadata
from pathlib import Path

import fake_cuda
from programs import main, python_setting, run
from scripts import ScriptTest

# For each script and its children. The CPU can use the host back end's memory.
HELPERS = """
import ctypes, pickle, sys, weir

def new(size):
    from host_cupy import cupy
    return cupy.empty(size, "u1")

def view(array):
    interface = array.__cuda_array_interface__
    return (ctypes.c_ubyte * interface["shape"][0]).from_address(interface["data"][0])
"""


def has_recent_cupy():
    versions = [found.version for found in metadata.distributions(name="cupy-cuda13x")]
    return versions and [int(part) for part in versions[0].split(".")[:2]] >= [14, 3]


@unittest.skipUnless(has_recent_cupy(), "not installed: cupy-cuda13x 14.3")
class Package(ScriptTest):
    setup = """
        from helpers import ctypes, new, view
        from host_cupy import cupy
        from cupy.cuda.memory import OutOfMemoryError
        pool = cupy.get_default_memory_pool()
        own_allocator = cupy.cuda.get_allocator()
        if "own" not in sys.argv:
            weir.use_in_cupy()
    """

    @classmethod
    def setUpClass(cls):
        cls.fake = fake_cuda.build(cls, Path(os.environ["CUDA_LIBRARIES"], "libcudart.so.13"))

    def run_script(self, text, *arguments):
        (self.folder / "helpers.py").write_text(HELPERS)
        path = [str(self.folder), str(Path(__file__).parent)]
        return super().run_script(text, *arguments, path=path, OMP_NUM_THREADS="1", **self.fake)

    def assert_same(self, text):
        own = self.run_script(text, "own").stdout
        self.assertTrue(own)
        self.assertEqual(self.run_script(text).stdout, own)

    def test_statistics_trim_and_a_limit(self):
        self.run_script("""
            a, b, empty = new(1000), new(30 * MIB), new(0)
            assert a.data.ptr % 512 == 0 and empty.data.ptr == 0
            assert weir.stats()[::5] == (1024 + 30 * MIB, 2)
            del b
            weir.set_limit(8 * MIB)
            assert weir.stats().held_bytes <= 8 * MIB < weir.stats().peak_live_bytes
            with expect.assertRaisesRegex(OutOfMemoryError, "9,437,184.*limit is 8388608"):
                new(9 * MIB)
            weir.set_limit(None)
            new(9 * MIB)
            del a
            weir.trim()
            weir.reset_peaks()
            assert weir.stats()[:4] == (0, 0, 0, 0)
        """)

    def test_cupys_pool_has_its_own_figures_and_limit(self):
        self.run_script("""
            assert pool is cupy.get_default_memory_pool()
            other = weir._native.alloc_sync(0, 100 * MIB)
            a = new(10 * MIB + 1)
            assert pool.used_bytes() == 10 * MIB + 512 and pool.total_bytes() == 12 * MIB
            pool.set_limit(size=64 * MIB)
            weir.set_limit(1024 * MIB)
            assert pool.get_limit() == 64 * MIB
            with expect.assertRaisesRegex(OutOfMemoryError, "60.00 MiB.*64.00 MiB allowed"):
                new(60 * MIB)
            exact = [new(size) for size in [512, 100 << 10, 54 * MIB - (101 << 10)]]
            assert pool.used_bytes() == 64 * MIB
            expect.assertRaises(OutOfMemoryError, new, 1)
            del a, exact
            assert pool.used_bytes() == 0 < pool.n_free_blocks()
            assert pool.free_bytes() == pool.total_bytes() >= 64 * MIB
            pool.free_all_blocks()
            assert pool.total_bytes() == 0 and weir.stats().held_bytes == 100 * MIB
            pool.set_limit(size=MIB)
            expect.assertRaises(OutOfMemoryError, new, 2 * MIB)
            pool.set_limit(size=0)
            new(200 * MIB)
        """)

    def test_a_limit_from_before_the_hook_counts(self):
        self.run_script(
            """
            pool.set_limit(size=MIB)
            weir.use_in_cupy()
            expect.assertRaises(OutOfMemoryError, new, 2 * MIB)
            kept = new(MIB)
            assert pool.used_bytes() == weir.stats().live_bytes == MIB
        """,
            "own",
        )

    def test_memory_hooks_see_what_they_see_on_cupys_own_pool(self):
        self.assert_same("""
            names = {0: 0}
            class Hook(cupy.cuda.MemoryHook):
                def __getattribute__(self, event):
                    def show(**arguments):
                        for key in sorted({"mem_ptr", "pmem_id"} & set(arguments)):
                            arguments[key] = names.setdefault(arguments[key], len(names))
                        print(event, sorted(arguments.items()))
                    return show if "process" in event else super().__getattribute__(event)
            with Hook():
                a, empty = new(1000), new(0)
                print(names[a.data.ptr], names[id(a.data.mem)])
                del a, empty
                pool.set_limit(size=MIB)
                expect.assertRaises(OutOfMemoryError, new, 1 << 40)
        """)

    def test_memory_objects_act_as_those_of_cupys_own_pool(self):
        self.assert_same("""
            pointer = cupy.cuda.alloc(1000)
            memory = pointer.mem
            print(isinstance(memory, cupy.cuda.BaseMemory), memory.size, memory.identity,
                  memory.device.id, pointer.device_id, int(memory) == pointer.ptr == memory.ptr)
            inside = pointer + 100
            del pointer, memory
            print(inside.ptr - inside.mem.ptr, pool.used_bytes())
            for _ in range(2):
                inside.mem.free()
                print(inside.mem.ptr, pool.used_bytes())
            other = pool.malloc(1000)
            del inside
            print(pool.used_bytes(), cupy.cuda.alloc(0).ptr, cupy.cuda.alloc(0).mem.size)
        """)

    def test_regions(self):
        self.run_script("""
            with weir.region("weights"):
                a = new(3 * MIB)
                with weir.region("cache"):
                    b = new(512)
                elsewhere = []
                thread = threading.Thread(target=lambda: elsewhere.append(new(1024)))
                thread.start(), thread.join()
                c = new(MIB)
            assert [weir.stats(region=name).live_bytes for name in ["weights", "cache", None]] == [
                4 * MIB, 512, 4 * MIB + 1536]
            view(a)[0] = 5
            assert view(imported := weir.share(a).open())[0] == 5
            weir.set_limit(8 * MIB, region="weights")
            with weir.region("weights"), expect.assertRaisesRegex(MemoryError, '"weights"'):
                new(5 * MIB)
            del a, c, imported
            weir.trim(region="weights")
            assert weir.stats(region="weights").held_bytes == 0 < weir.stats().held_bytes
            expect.assertRaisesRegex(ValueError, "no region 'x'", weir.stats, region="x")
            expect.assertRaisesRegex(ValueError, "255", weir.region, "x" * 256)
            expect.assertRaises(TypeError, weir.region, 7)
        """)

    def test_garbage_is_collected_before_memory_runs_out(self):
        self.run_script("""
            gc.disable()
            weir.set_limit(8 * MIB)
            for _ in range(3):
                cycle = [new(6 * MIB)]
                cycle.append(cycle)
                del cycle
        """)

    def test_an_array_is_freed_behind_its_own_stream(self):
        self.run_script("""
            with cupy.cuda.Stream():
                a = new(1000)
            address = a.data.ptr
            with cupy.cuda.Stream():
                del a
                assert new(1000).data.ptr != address
        """)

    def test_the_log_is_whole_at_exit(self):
        self.run_script("""
            weir.set_resource("statistics pool")
            weir.log_to(sys.argv[1] + "/é.csv")
            new(512)
            weir.flush_log()
            assert len(open(sys.argv[1] + "/é.csv").readlines()) == 3
            kept = new(1024)
        """)
        rows = list(csv.DictReader((self.folder / "é.csv").read_text().splitlines()))
        self.assertEqual([row["Size"] for row in rows][:3], ["512", "512", "1024"])

    def test_a_call_that_comes_too_late_says_so(self):
        self.run_script("""
            weir.set_limit(64 * MIB)
            expect.assertRaisesRegex(weir.Error, "too late.*undo", weir.set_resource, "cuda")
            new(1)
            expect.assertRaisesRegex(weir.Error, "too late", weir.log_to, sys.argv[1] + "/a.csv")
            cupy.cuda.set_allocator(own_allocator)
            early = new(4096)
            expect.assertWarnsRegex(RuntimeWarning, "too late for 4,096", weir.use_in_cupy)
            late = new(512)
            assert pool.used_bytes() == 4096 + weir.stats().live_bytes == 4608
        """)
        self.assertFalse((self.folder / "a.csv").exists())

    def test_the_hook_needs_no_driver_until_an_allocation(self):
        script = "import cupy, weir; weir.use_in_cupy(); print(cupy.cuda.get_allocator().__name__)"
        result = self.assert_exits(run(sys.executable, "-c", script, **python_setting()))
        self.assertEqual(result.stdout, "cupy_allocate\n")

    def test_bad_input(self):
        self.run_script("""
            expect.assertRaisesRegex(weir.Error, "poool", weir.set_resource, "poool")
            expect.assertRaisesRegex(weir.Error, "no device 7", weir.stats, 7)
            expect.assertRaisesRegex(weir.Error, "No such file", weir.log_to, "/no/such/a.csv")
            expect.assertRaisesRegex(ValueError, "device is -1", weir.stats, -1)
            expect.assertRaisesRegex(ValueError, "max_bytes is 0", weir.set_limit, 0)
            expect.assertRaises(TypeError, weir.set_limit, "8GiB")
            expect.assertRaises(TypeError, cupy.cuda.alloc, 1.5)
            expect.assertRaises(OverflowError, cupy.cuda.alloc, -1)
            expect.assertRaises(OutOfMemoryError, cupy.cuda.alloc, 2**64 - 4)
            expect.assertRaisesRegex(TypeError, "list is not an array", weir.share, [1])
            weir.set_limit(1 << 100)
            assert weir.stats().allocations == 0
        """)

    def test_a_block_is_kept_for_an_importer_until_it_is_killed(self):
        self.run_script("""
            import time
            weir.set_limit(8 * MIB)
            a = new(8 * MIB)
            view(a)[-1] = 7
            shared = weir.share(a)
            child = subprocess.Popen(
                [sys.executable, "-uc", f'''if True:
                    from helpers import *
                    imported = pickle.loads({pickle.dumps(shared)}).open()
                    view(imported)[0] = view(imported)[-1] + 1
                    print()
                    input()'''],
                stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            assert child.stdout.readline() and view(a)[0] == 8
            del a
            expect.assertRaisesRegex(weir.Error, "has freed", shared.open)
            expect.assertRaises(MemoryError, new, 1)
            child.kill()
            for _ in range(10000):
                weir.trim()
                if not weir.stats().held_bytes:
                    break
                time.sleep(0.01)
            new(8 * MIB)
        """)

    def test_an_importer_gives_kept_pages_back(self):
        self.run_script("""
            import os, signal
            child = subprocess.Popen(
                [sys.executable, "-uc", '''if True:
                    from helpers import *
                    while message := pickle.load(sys.stdin.buffer):
                        print(view(imported := message.open())[-1])
                        del imported
                        print()'''],
                stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
            def send(value):
                a = new(20 * MIB)
                view(a)[-1] = value
                pickle.dump(weir.share(a), child.stdin)
                assert int(child.stdout.readline()) == value and child.stdout.readline()
            def is_mapped():
                with open(f"/proc/{child.pid}/maps") as maps:
                    return "memfd:weir" in maps.read()
            send(1)
            assert is_mapped()
            weir.trim()
            assert not is_mapped()
            send(2)
            os.kill(child.pid, signal.SIGSTOP)  # It does not hold up the exporter for long.
            weir.trim()
            assert weir.stats().held_bytes == 0
            os.kill(child.pid, signal.SIGCONT)
            send(3)
            pickle.dump(None, child.stdin)
            assert child.wait() == 0
        """)

    def test_kept_pages_go_when_their_exporter_dies(self):
        self.run_script("""
            import time
            child = subprocess.Popen(
                [sys.executable, "-uc", '''if True:
                    from helpers import *
                    import host_cupy
                    weir.use_in_cupy()
                    pickle.dump(weir.share(a := new(100)), sys.stdout.buffer)
                    input()'''],
                stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            def is_mapped():
                with open("/proc/self/maps") as maps:
                    return "memfd:weir" in maps.read()
            pickle.load(child.stdout).open()
            assert is_mapped()
            child.kill()
            while is_mapped():
                time.sleep(0.01)
        """)

    def test_an_import_outlives_its_exporter(self):
        self.run_script("""
            child = subprocess.Popen(
                [sys.executable, "-uc", '''if True:
                    from helpers import *
                    import host_cupy
                    weir.use_in_cupy()
                    a = new(100)
                    view(a)[5] = 9
                    pickle.dump(weir.share(a), sys.stdout.buffer)
                    input()'''],
                stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            shared = pickle.load(child.stdout)
            imported = shared.open()
            child.communicate(b"\\n")
            assert view(imported)[5] == 9
            expect.assertRaisesRegex(weir.Error, "cannot be reached", shared.open)
        """)

    def test_cudas_own_handles_are_refused_with_the_ways_that_work(self):
        self.run_script("""
            runtime, ours = cupy.cuda.runtime, new(100)
            with expect.assertRaisesRegex(runtime.CUDARuntimeError, "weir.share.*using_allocator"):
                runtime.ipcGetMemHandle(ours.data.ptr)
            with cupy.cuda.using_allocator(None):
                plain = new(100)
            assert len(runtime.ipcGetMemHandle(plain.data.ptr)) == 64
        """)

    def test_a_view_with_negative_strides_is_shared_whole(self):
        self.run_script("""
            a = new(100)
            view(a)[10] = 3
            imported = weir.share(a[50:0:-10]).open()
            first = imported.__cuda_array_interface__["data"][0]
            assert ctypes.c_ubyte.from_address(first - 40).value == 3
        """)


main()
