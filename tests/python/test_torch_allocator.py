"""PyTorch's allocator calls give on weir what they give on its own allocator.

No case needs a kernel's result, so they also run with no GPU, on fake_cuda.c.
"""

import json
import unittest

import fake_cuda
from programs import BACKEND, main
from scripts import ScriptTest, needs

SETUP = """
    import json, random, torch
    from torch import cuda
    warnings.simplefilter("ignore")
    on_weir = sys.argv[2] != "own"
    if sys.argv[2] == "nightly":  # weir does not know such a build's structs.
        torch.__version__ = type(torch.__version__)(torch.__version__.split("+")[0] + ".dev1")
    if on_weir:
        weir.use_in_torch()
    def new(size):
        return torch.empty(size, dtype=torch.uint8, device="cuda")
    def show(*values):
        print(json.dumps(values))
    def capture(pool, work, stream=[]):
        stream[:] = stream or [cuda.Stream()]
        graph = cuda.CUDAGraph()
        with cuda.stream(stream[0]):
            graph.capture_begin(pool=pool)
            result = work()
            graph.capture_end()
        return graph, result
    def assert_figures_match_the_snapshot():
        stats, segments = cuda.memory_stats(), cuda.memory_snapshot()
        for kind in ["small", "large"]:
            these = [s for s in segments if s["segment_type"] == kind]
            states = [block["state"] for s in these for block in s["blocks"]]
            sums = {f"{name}_bytes": sum(s[f"{name}_size"] for s in these)
                    for name in ["allocated", "active", "requested"]}
            sums["reserved_bytes"] = sum(s["total_size"] for s in these)
            sums["allocation"] = states.count("active_allocated")
            sums["active"] = len(states) - states.count("inactive")
            expect.assertEqual({name: stats[f"{name}.{kind}_pool.current"] for name in sums}, sums)
"""


@needs("torch")
@unittest.skipIf(
    BACKEND == "host" and not fake_cuda.pytorchs_runtime(), "PyTorch lacks CUDA 13's packages"
)
class Allocator(ScriptTest):
    setup = SETUP

    @classmethod
    def setUpClass(cls):
        cls.fake = fake_cuda.build(cls, fake_cuda.pytorchs_runtime()) if BACKEND == "host" else {}

    def shown(self, text, allocator="weir", **environment):
        output = self.run_script(text, allocator, **self.fake, **environment).stdout
        return [json.loads(line) for line in output.splitlines()]

    def assert_same(self, text, allocators=("weir",), **environment):
        own = self.shown(text, "own", **environment)
        self.assertTrue(own)
        for allocator in allocators:
            self.assertEqual(self.shown(text, allocator, **environment), own)

    def assert_same_in_any_build(self, text):
        self.assert_same(text, ["weir", "nightly"])

    def test_counts_peaks_and_totals_of_a_random_program(self):
        self.assert_same_in_any_build("""
            dice = random.Random(1)
            streams, pools = [cuda.Stream() for _ in range(4)], [cuda.MemPool() for _ in range(2)]
            live = []
            for step in range(3000):
                with cuda.stream(dice.choice(streams)):
                    size = dice.randrange(1 << dice.randrange(1, 26))
                    if live and dice.random() < 0.48:
                        live.pop(dice.randrange(len(live)))
                    elif dice.random() < 0.2:
                        with cuda.use_mem_pool(dice.choice(pools)):
                            live.append(new(size))
                    else:
                        live.append(new(size))
                if step % 700 == 0:
                    cuda.reset_peak_memory_stats()
                if step % 1100 == 0:
                    cuda.reset_accumulated_memory_stats()
                if step % 50 == 0:
                    stats = cuda.memory_stats()
                    # PyTorch's own large blocks may be up to 1 MiB longer than was asked for.
                    exact = ("allocation.", "allocated_bytes.small")
                    show(sorted(stats), [v for key, v in stats.items() if key.startswith(exact)],
                         stats["requested_bytes.all.current"], stats["requested_bytes.all.peak"])
                    assert_figures_match_the_snapshot()
                    assert min(v for key, v in stats.items() if key != "max_split_size") >= 0
            del live, pools
            cuda.empty_cache()
            show(cuda.memory_allocated(), cuda.memory_reserved(), len(cuda.memory_summary()))
        """)

    def test_history_and_snapshots(self):
        self.assert_same_in_any_build("""
            from torch.cuda import _memory_viz
            cuda.memory._record_memory_history(stacks="python")
            def weights():
                return new(30 * MIB), new(1000)
            kept, pool = weights(), cuda.MemPool()
            with cuda.stream(cuda.Stream()):
                new(700 * MIB)
            cuda.empty_cache()
            with cuda.use_mem_pool(pool):
                private = new(4096)
            snapshot = pickle.loads(pickle.dumps(cuda.memory._snapshot()))
            def where(record):
                frames = record["frames"]
                return [(f["name"], f["line"]) for f in frames if f["filename"] == __file__]
            blocks = [b for segment in snapshot["segments"] for b in segment["blocks"]]
            show(sorted((b["requested_size"], where(b), sorted(b)) for b in blocks
                        if b["state"] == "active_allocated"))
            show(sorted({key for segment in snapshot["segments"] for key in segment}))
            events = snapshot["device_traces"][0]
            show([(e["action"], e["size"], where(e), sorted({*e, "pool_id", "user_metadata"}))
                  for e in events if "segment" not in e["action"]])
            assert sum(s["total_size"] for s in snapshot["segments"]) == cuda.memory_reserved()
            assert sum(s["allocated_size"] for s in snapshot["segments"]) == cuda.memory_allocated()
            ranges = [(s["address"], s["total_size"]) for s in snapshot["segments"]]
            ranges += [(e["addr"], e["size"]) for e in events if "segment" in e["action"]]
            for e in events:
                assert any(at <= e["addr"] < at + size for at, size in ranges)
            for view in [_memory_viz.segsum, _memory_viz.trace, _memory_viz.trace_plot]:
                assert view(snapshot)
            show(len(pool.snapshot()))
            gone = [e for e in events if e["action"] in ("segment_free", "segment_unmap")]
            show(sum(e["size"] for e in gone), {e["frames"][0]["name"]: where(e) for e in gone})
            cuda.memory._record_memory_history(max_entries=5, clear_history=True)
            for _ in range(9):
                new(512)
            show([e["action"] for e in cuda.memory._snapshot()["device_traces"][0]])
            cuda.memory._record_memory_history(None)
            show(cuda.memory._snapshot()["device_traces"])
        """)

    def test_cpp_sees_ordinary_tensors_unless_nccl_would_register_them(self):
        """Unwrapped, these functions of torch._C only convert what C++ callers get."""
        text = """
            kept = new(3 * MIB)
            stats, snapshot = [getattr(f, "args", [f])[0]
                               for f in [torch._C._cuda_memoryStats, torch._C._cuda_memorySnapshot]]
            show(stats(0)["allocated_bytes"]["all"]["current"] // MIB,
                 sum(s["allocated_size"] for s in snapshot(None)["segments"]) // MIB,
                 cuda.memory_allocated() // MIB)
        """
        self.assertEqual(self.shown(text), [[3, 3, 3]])
        hook = {"TORCH_NCCL_USE_TENSOR_REGISTER_ALLOCATOR_HOOK": "1"}
        self.assertEqual(self.shown(text, **hook), [[0, 0, 3]])

    def test_undoing_the_history_gives_the_memory_held_at_each_time(self):
        """As PyTorch's viewer does it, which needs each block and each mapping in one segment."""
        self.assert_same_in_any_build("""
            dice = random.Random(2)
            streams, pool = [cuda.default_stream(), cuda.Stream()], cuda.MemPool()
            live, reserved = [new(5 * MIB)], [cuda.memory_reserved()]
            cuda.memory._record_memory_history(context=None)
            for step in range(600):
                with cuda.stream(dice.choice(streams)):
                    size = 1 + dice.randrange(1 << dice.randrange(12, 26))
                    if live and dice.random() < 0.48:
                        live.pop(dice.randrange(len(live)))
                    elif dice.random() < 0.1:
                        with cuda.use_mem_pool(pool):
                            live.append(new(size))
                    else:
                        live.append(new(size))
                        reserved.append(cuda.memory_reserved())
                if step % 100 == 50:
                    cuda.empty_cache()
            snapshot = cuda.memory._snapshot()
            held = {s["address"]: s["address"] + s["total_size"] for s in snapshot["segments"]}
            totals = set()
            for e in reversed(snapshot["device_traces"][0]):
                start, end = e["addr"], e["addr"] + e["size"]
                around = [(a, z) for a, z in held.items() if a < end and start < z]
                if e["action"] in ("segment_free", "segment_unmap"):
                    assert not around
                    held[start] = end
                elif e["action"] in ("segment_alloc", "segment_map"):
                    [(a, z)] = around
                    assert a <= start and end <= z
                    del held[a]
                    held |= {a: z for a, z in [(a, start), (end, z)] if a < z}
                elif e["action"] == "alloc":
                    assert sum(min(z, end) - max(a, start) for a, z in around) == e["size"]
                    totals.add(sum(z - a for a, z in held.items()))
            show(sum(z - a for a, z in held.items()) == reserved[0], set(reserved[1:]) <= totals)
        """)

    def test_the_profiler_callbacks_and_observers(self):
        self.assert_same("""
            from torch.cuda import _gpu_trace
            kept = new(512)
            with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU],
                                        profile_memory=True) as profile:
                new(4096)
                with cuda.use_mem_pool(pool := cuda.MemPool()):
                    new(1024)
            show([e.nbytes() for e in profile.profiler.kineto_results.events() if e.nbytes()])
            seen = []
            torch._C._activate_gpu_trace()
            _gpu_trace.register_callback_for_memory_allocation(seen.append)
            _gpu_trace.register_callback_for_memory_deallocation(lambda ptr: seen.append(-ptr))
            ptr = new(100).data_ptr()
            assert seen == [ptr, -ptr]
            cuda.memory._record_memory_history()
            torch._C._cuda_attach_out_of_memory_observer(
                lambda device, size, *_: show(device, size, bool(cuda.memory._snapshot())))
            for size in [1 << 42, 1 << 61]:
                with expect.assertRaises(torch.OutOfMemoryError) as raised:
                    new(size)
                show(str(raised.exception).partition(" of which")[0].splitlines()[0])
            show(cuda.memory_stats()["num_ooms"], cuda.memory_stats()["num_alloc_retries"])
            events = cuda.memory._snapshot()["device_traces"][0]
            show([e["size"] for e in events if e["action"] == "oom"])
        """)

    def test_raw_blocks_and_no_caching(self):
        self.assert_same("""
            show(cuda.caching_allocator_alloc(0), cuda.get_allocator_backend())
            ptr = cuda.caching_allocator_alloc(100, stream=cuda.Stream())
            show(cuda.memory_allocated())
            cuda.caching_allocator_delete(ptr)
            expect.assertRaisesRegex(RuntimeError, "invalid device pointer",
                                     cuda.caching_allocator_delete, ptr)
            cached = new(4096)
            cuda.caching_allocator_enable(False)
            uncached = new(MIB)
            show(cuda.memory_allocated())
            del cached
            cuda.caching_allocator_enable(True)
            del uncached
            show(cuda.memory_allocated())
            assert not on_weir or weir.stats().allocations == 2
        """)

    def test_graphs_in_one_pool_share_its_memory(self):
        self.assert_same("""
            pool = cuda.graph_pool_handle()
            def layer(rows):
                return (new(rows * 50000), new(rows * 25000), new(rows * 9000))[0].numel()
            graphs = [capture(pool, lambda: layer(rows)) for rows in range(640, 0, -1)]
            cuda.empty_cache()
            segments = sum(s["total_size"] for s in cuda.memory_snapshot(pool))
            show(segments)
            assert cuda.memory_reserved() <= segments + 2 * MIB
            assert not on_weir or weir.stats().held_bytes == cuda.memory_reserved()
            del graphs
            cuda.empty_cache()
            show(cuda.memory_reserved() <= 2 * MIB)
        """)

    def test_a_pool_outlives_the_graph_that_made_a_block(self):
        self.assert_same("""
            pool = cuda.graph_pool_handle()
            first, scratch = capture(pool, lambda: new(64 * MIB))
            second, _ = capture(pool, lambda: None)
            ptr = scratch.data_ptr()
            del first, scratch
            cuda.empty_cache()
            others = [new(64 * MIB) for _ in range(8)]
            show([abs(t.data_ptr() - ptr) < 64 * MIB for t in others])
        """)

    def test_checkpoints_as_graph_trees_use_them(self):
        self.assert_same("""
            C = torch._C
            graph, outputs = capture(None, lambda: [new(4096), new(3 * MIB)])
            state = C._cuda_getCheckpointState(0, graph.pool())
            places = [(t.data_ptr(), t.numel()) for t in outputs]
            later, other = capture(graph.pool(), lambda: new(8192))
            assert C._has_Standard_Deleter(other.untyped_storage()._cdata)
            del outputs
            show(cuda.memory_stats()["allocation.all.current"])
            storages = [C._construct_storage_from_data_pointer(ptr, torch.device("cuda:0"), size)
                        for ptr, size in places]
            C._cuda_setCheckpointPoolState(0, state, [other.untyped_storage()._cdata],
                                           [s._cdata for s in storages])
            show([C._has_Standard_Deleter(s._cdata) for s in storages], cuda.memory_allocated(),
                 C._cuda_checkPoolLiveAllocations(0, graph.pool(), {ptr for ptr, _ in places}))
            C._free_And_Remove_DeleterFn(storages[0]._cdata)
            del storages
            show(cuda.memory_allocated())
        """)

    def test_graph_trees_soon_stop_recording_for_a_static_cache(self):
        """They need kernels, so this stands in: it records for each new set of addresses."""
        shown = self.shown("""
            trees = {"__name__": "torch._inductor.cudagraph_trees", "cuda": cuda}
            exec("def record():\\n with cuda.graph(cuda.CUDAGraph()): pass", trees)
            def generate(length):
                dice, cache, scratch = random.Random(length), [], []
                for step in range(200):
                    scratch.append(new(dice.choice([8, 8, 128, length << 8, length << 16])))
                    if step % 25 == 0:
                        cache += [new(13 * MIB), new(8)]
                    if len(scratch) > 6:
                        scratch.pop(dice.randrange(len(scratch)))
                del scratch
                if (places := [t.data_ptr() for t in cache]) not in seen:
                    seen.append(places)
                    trees["record"]()
            seen, counts = [], []
            for _ in range(40):
                for length in [384, 100, 250]:
                    generate(length)
                counts.append(len(seen))
            with cuda.graph(cuda.CUDAGraph()):  # Any other caller still gets its trim.
                pass
            show(counts[-1] - counts[20], cuda.memory_reserved() <= 2 * MIB)
        """)
        self.assertEqual(shown, [[0, True]])

    def test_a_recorded_block_of_a_private_pool_is_not_reused_at_once(self):
        self.assert_same("""
            def work():
                first, side = new(MIB), cuda.Stream()
                ptr = first.data_ptr()
                first.record_stream(side)
                del first
                return new(MIB).data_ptr() == ptr
            show(capture(None, work)[1])
        """)

    def test_a_private_pools_small_segment_counts_as_small(self):
        self.assert_same("""
            def reserved():
                return cuda.memory_stats()["reserved_bytes.small_pool.current"]
            kept, pool = new(512), cuda.MemPool()
            show(reserved())
            with cuda.use_mem_pool(pool):
                private = [new(MIB) for _ in range(3)]
            show(reserved())
        """)

    def test_a_recorded_block_is_active_until_its_wait_ends(self):
        """An open import makes it wait, where no kernel can."""
        shown = self.shown("""
            def figures():
                assert_figures_match_the_snapshot()
                stats = cuda.memory_stats()
                show(*[stats[f"{name}_bytes.all.{key}"] // MIB
                       for name in ["allocated", "active"] for key in ["current", "peak"]])
            def drop_recorded(size, is_imported):
                x = new(size)
                x.record_stream(cuda.Stream())
                return is_imported and weir.share(x).open()
            for step in range(1, 100):
                drop_recorded(step * MIB // 33, False)
                cuda.synchronize()
            figures()
            cuda.memory._record_memory_history()
            imported = drop_recorded(3 * MIB, True)
            other = new(2 * MIB)
            figures()
            del imported
            cuda.synchronize()
            figures()
            show([e["action"] for e in cuda.memory._snapshot()["device_traces"][0]
                  if e["size"] in (2 * MIB, 3 * MIB) and "segment" not in e["action"]])
        """)
        events = ["alloc", "free_requested", "alloc", "free_completed"]
        self.assertEqual(shown, [[0, 3, 0, 3], [2, 3, 5, 5], [2, 3, 2, 5], [events]])

    def test_a_fraction_limits_ordinary_and_private_memory_together(self):
        self.assert_same("""
            total = cuda.mem_get_info()[1]
            cuda.set_per_process_memory_fraction(0.01)
            part = int(total * 0.004)
            def fits(count):
                try:
                    return bool([new(part) for _ in range(count)])
                except torch.OutOfMemoryError as error:
                    assert "allowed" in str(error)
                    return False
            show(fits(2), fits(3), round(cuda.get_per_process_memory_fraction(), 6))
            for stream in [cuda.Stream() for _ in range(4)]:
                with cuda.stream(stream):
                    show(fits(2))
            graph, kept = capture(None, lambda: new(MIB))
            cuda.empty_cache()
            with cuda.use_mem_pool(pool := cuda.MemPool()):
                private = new(part)
            show(fits(1), fits(2))
            del private, pool
            show(fits(2))
            assert cuda.max_memory_reserved() <= total * 0.01
            cuda.set_per_process_memory_fraction(1.0)
            show(fits(3))
        """)

    def test_a_fraction_from_the_environment(self):
        self.assert_same(
            """
            expect.assertRaises(torch.OutOfMemoryError, new, cuda.mem_get_info()[1] // 50)
            show(new(MIB).numel(), round(cuda.get_per_process_memory_fraction(), 6))
        """,
            PYTORCH_CUDA_ALLOC_CONF="per_process_memory_fraction:0.01",
        )

    def test_weirs_limit_and_regions_cover_private_pools(self):
        self.shown(
            """
            weir.set_limit(256 * MIB)
            with weir.region("weights"):
                kept = new(100 * MIB)
                with cuda.use_mem_pool(pool := cuda.MemPool()):
                    private = new(100 * MIB)
            kept.record_stream(cuda.Stream())
            outside = new(512)
            assert weir.stats(region="weights").live_bytes == 200 * MIB
            assert weir.stats().live_bytes == cuda.memory_allocated() == 200 * MIB + 512
            with expect.assertRaisesRegex(torch.OutOfMemoryError, "100.00 MiB.*GPU 0.*max_bytes"):
                with cuda.use_mem_pool(pool):
                    new(100 * MIB)
            del kept, private, pool
            cuda.empty_cache()
            assert weir.stats(region="weights").held_bytes == 0
        """,
            PYTORCH_CUDA_ALLOC_CONF="max_split_size_mb:64,expandable_segments:True",
        )

    def test_settings_that_leave_no_room_for_weir_are_refused(self):
        for name, value in [
            ("PYTORCH_CUDA_ALLOC_CONF", "backend:cudaMallocAsync"),
            ("PYTORCH_NO_CUDA_MEMORY_CACHING", "1"),
        ]:
            text = f"expect.assertRaisesRegex(weir.Error, 'backend|{name}', weir.use_in_torch)"
            self.shown(text, "own", **{name: value})

    def test_tensors_pass_to_a_process_with_or_without_weir(self):
        text = """
            def receive(inbox, outbox):
                whole, view, private = inbox.get()
                shares = whole.untyped_storage()._cdata == view.untyped_storage()._cdata
                outbox.put((shares, view.cpu().tolist(), private.cpu().tolist()))

            if __name__ == "__main__":
                if not on_weir:
                    weir.use_in_torch()
                context = torch.multiprocessing.get_context("spawn")
                inbox, outbox = context.Queue(), context.Queue()
                child = context.Process(target=receive, args=(inbox, outbox))
                child.start()
                with weir.region("sent"):
                    whole = torch.arange(5).cuda()
                with cuda.use_mem_pool(pool := cuda.MemPool()):
                    first, private = new(512), torch.tensor([7]).cuda()
                inbox.put((whole, whole[3:], private))
                show(*outbox.get(timeout=100))
                child.join()
                assert child.exitcode == 0
        """
        for receiver in ["own", "weir"]:
            self.assertEqual(self.shown(text, receiver), [[True, [3, 4], [7]]])


main()
