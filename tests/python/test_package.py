"""The package's own calls, on the host back end, with a mock in CuPy's place."""

import csv
from pathlib import Path

from programs import main
from scripts import ScriptTest

HERE = Path(__file__).parent


class Package(ScriptTest):
    setup = """
        import cupy
        own_pool = cupy.get_default_memory_pool()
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

    def test_cupys_pool_has_its_own_figures_and_limit(self):
        self.run_script("""
            pool = cupy.get_default_memory_pool()
            other = weir._native.alloc_sync(0, 100 * MIB)
            a = cupy.Array(10 * MIB + 1)
            assert pool.used_bytes() == 10 * MIB + 512 and pool.total_bytes() == 12 * MIB
            pool.set_limit(size=64 * MIB)
            weir.set_limit(1024 * MIB)
            assert pool.get_limit() == 64 * MIB
            with expect.assertRaisesRegex(cupy.OutOfMemoryError, "60.00 MiB.*64.00 MiB allowed"):
                cupy.Array(60 * MIB)
            exact = [cupy.Array(size) for size in [512, 100 << 10, 54 * MIB - (101 << 10)]]
            assert pool.used_bytes() == 64 * MIB
            expect.assertRaises(cupy.OutOfMemoryError, cupy.Array, 1)
            del a, exact
            assert pool.used_bytes() == 0 < pool.n_free_blocks()
            assert pool.free_bytes() == pool.total_bytes() >= 64 * MIB
            pool.free_all_blocks()
            assert pool.total_bytes() == 0 and weir.stats().held_bytes == 100 * MIB
            own_pool.set_limit(size=MIB)  # Through a reference from before use_in_cupy.
            expect.assertRaises(cupy.OutOfMemoryError, cupy.Array, 2 * MIB)
            own_pool.set_limit(size=0)
            cupy.Array(200 * MIB)
        """)

    def test_cupys_memory_hooks(self):
        self.run_script("""
            seen = []
            class Hook:
                def __getattr__(self, event):
                    return lambda **arguments: seen.append((event, arguments))
            cupy.hooks["one"] = Hook()
            a = cupy.Array(1000)
            sizes = {"device_id": 0, "mem_size": 1024}
            block = {**sizes, "mem_ptr": a.data.ptr, "pmem_id": id(a.data.mem)}
            del a
            assert seen == [
                ("malloc_preprocess", {**sizes, "size": 1000}),
                ("alloc_preprocess", sizes),
                ("alloc_postprocess", {**sizes, "mem_ptr": block["mem_ptr"]}),
                ("malloc_postprocess", {**block, "size": 1000}),
                ("free_preprocess", block),
                ("free_postprocess", block),
            ], seen
            expect.assertRaises(cupy.OutOfMemoryError, cupy.Array, 1 << 50)
            assert seen[-1][0] == "malloc_postprocess" and seen[-1][1]["mem_ptr"] == 0
        """)

    def test_regions(self):
        self.run_script("""
            with weir.region("weights"):
                a = cupy.Array(3 * MIB)
                with weir.region("cache"):
                    b = cupy.Array(512)
                elsewhere = []
                thread = threading.Thread(target=lambda: elsewhere.append(cupy.Array(1024)))
                thread.start(), thread.join()
                c = cupy.Array(MIB)
            assert [weir.stats(region=name).live_bytes for name in ["weights", "cache", None]] == [
                4 * MIB, 512, 4 * MIB + 1536]
            cupy.view(a)[0] = 5
            assert cupy.view(imported := weir.share(a).open())[0] == 5
            weir.set_limit(8 * MIB, region="weights")
            with weir.region("weights"), expect.assertRaisesRegex(MemoryError, '"weights"'):
                cupy.Array(5 * MIB)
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
            cupy.cuda.allocator, own_pool.used = None, 4096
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

    def test_an_importer_gives_kept_pages_back(self):
        self.run_script("""
            import os, signal
            child = subprocess.Popen(
                [sys.executable, "-uc", '''if True:
                    import cupy, pickle, sys
                    while message := pickle.load(sys.stdin.buffer):
                        print(cupy.view(imported := message.open())[-1])
                        del imported
                        print()'''],
                stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
            def send(value):
                a = cupy.Array(20 * MIB)
                cupy.view(a)[-1] = value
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
                    import cupy, pickle, sys, weir
                    weir.use_in_cupy()
                    pickle.dump(weir.share(a := cupy.Array(100)), sys.stdout.buffer)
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


main()
