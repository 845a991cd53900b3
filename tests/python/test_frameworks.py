"""Each hook against the real library, on a GPU."""

from programs import main
from scripts import ScriptTest, needs


@needs("torch")
class Torch(ScriptTest):
    setup = """
        import torch
        weir.use_in_torch()
        weir.use_in_torch()
        def stall():
            torch.cuda._sleep(200_000_000)
    """

    def test_statistics_empty_cache_and_out_of_memory(self):
        self.run_script("""
            assert not torch.cuda.is_initialized()
            x = torch.ones(100 * MIB, dtype=torch.uint8, device="cuda")
            for _ in range(2):
                assert torch.empty(0, device="cuda").sum() == 0
            assert x.data_ptr() % 512 == 0
            assert torch.cuda.memory_allocated() == weir.stats().live_bytes == 100 * MIB
            assert torch.accelerator.memory_allocated() == 100 * MIB
            assert "Allocated memory" in torch.cuda.memory_summary()
            del x
            torch.cuda.empty_cache()
            assert torch.cuda.memory_reserved() == 0 < torch.cuda.max_memory_allocated()
            torch.cuda.reset_peak_memory_stats()
            torch.cuda.reset_accumulated_memory_stats()
            assert torch.cuda.max_memory_allocated() == 0
            with expect.assertRaisesRegex(torch.OutOfMemoryError, "4096.00 GiB.*GPU 0.*is free"):
                torch.empty(1 << 40, device="cuda")
            torch.cuda.set_per_process_memory_fraction(0.125)
            assert torch.cuda.get_per_process_memory_fraction() == 0.125
            with expect.assertRaisesRegex(torch.OutOfMemoryError, "allowed"):
                torch.empty(torch.cuda.mem_get_info()[1] // 4, dtype=torch.uint8, device="cuda")
            assert torch.ones(10, device="cuda").clone().sum() == 10
            torch.accelerator.empty_cache()
            assert weir.stats().held_bytes == 0
        """)

    def test_record_stream(self):
        self.run_script("""
            side = torch.cuda.Stream()
            for on_side in [False, True] * 4:
                main = torch.cuda.current_stream()
                maker, reader = (side, main) if on_side else (main, side)
                with torch.cuda.stream(maker):
                    x = torch.ones(16 * MIB, device="cuda")
                reader.wait_stream(maker)
                with torch.cuda.stream(reader):
                    stall()
                    total = x.sum()
                x[5:].record_stream(reader)
                del x
                with torch.cuda.stream(maker):
                    torch.zeros(16 * MIB, device="cuda")
                torch.cuda.synchronize()
                assert total.item() == 16 * MIB
            assert weir.stats().peak_held_bytes < 400 * MIB
            stats = torch.cuda.memory_stats()
            assert stats["active_bytes.all.peak"] >= 128 * MIB > stats["allocated_bytes.all.peak"]
            assert stats["active_bytes.all.current"] == torch.cuda.memory_allocated()
        """)

    def test_a_tensor_that_is_dropped_while_a_side_stream_reads_it(self):
        self.run_script("""
            reader, other = torch.cuda.Stream(), torch.cuda.Stream()
            for drop_on in [reader, torch.cuda.default_stream(), other] * 2:
                x = torch.ones(16 * MIB, device="cuda")
                torch.cuda.synchronize()
                with torch.cuda.stream(reader):
                    stall()
                    total = x.sum()
                with torch.cuda.stream(drop_on):
                    del x
                with torch.cuda.stream(other):
                    torch.zeros(16 * MIB, device="cuda")
                torch.cuda.synchronize()
                assert total.item() == 16 * MIB
                torch.cuda.empty_cache()
        """)

    def test_graphs_keep_their_memory(self):
        self.run_script("""
            x = torch.ones(1024, 1024, device="cuda")
            x @ x
            graphs = [torch.cuda.CUDAGraph(), torch.cuda.CUDAGraph()]
            with torch.cuda.graph(graphs[0]):
                y = (x @ x + 1).sum(0)
            with torch.cuda.graph(graphs[1], pool=graphs[0].pool()):
                z = (y * 2).max()
            others = [torch.full((1024, 1024), 5.0, device="cuda") for _ in range(50)]
            x.fill_(2)
            for graph in graphs:
                graph.replay()
            assert z.item() == 2 * 1024 * 4097 and all((o == 5).all() for o in others)
            del graphs, graph, others, y, z
            torch.cuda.synchronize()
            torch.cuda.empty_cache()
            assert weir.stats().held_bytes < weir.stats().live_bytes + 128 * MIB

            layer = torch.nn.Sequential(torch.nn.Linear(1024, 64), torch.nn.ReLU()).cuda()
            x.requires_grad_()
            (eager,) = torch.autograd.grad(layer(x).sum(), x)
            sample = x.detach().clone().requires_grad_()
            graphed = torch.cuda.make_graphed_callables(layer, (sample,))
            assert torch.equal(torch.autograd.grad(graphed(x).sum(), x)[0], eager)
        """)

    def test_a_replay_overwrites_nothing_after_another_graph_of_its_pool_is_gone(self):
        self.run_script("""
            x, pool = torch.ones(32 * MIB, device="cuda"), torch.cuda.graph_pool_handle()
            first, second = torch.cuda.CUDAGraph(), torch.cuda.CUDAGraph()
            with torch.cuda.graph(first, pool=pool):
                scratch = x * 2
            with torch.cuda.graph(second, pool=pool):
                total = torch.mul(x, 7, out=scratch).max()
            del scratch, first
            torch.cuda.synchronize()
            torch.cuda.empty_cache()
            others = [torch.zeros_like(x) for _ in range(8)]
            second.replay()
            assert total.item() == 7 and not any(other.any() for other in others)
        """)

    def test_graph_trees(self):
        self.run_script("""
            from torch._dynamo.utils import counters
            def branches(x):
                y = x.sin() * 2
                return y + 1 if y.sum() > 0 else y.cos()
            compiled = torch.compile(branches, mode="reduce-overhead")
            for value in [1.0, 1.0, 1.0, -1.0, 1.0, -1.0, -1.0] * 2:
                x = torch.full([MIB], value, device="cuda", requires_grad=True)
                torch.compiler.cudagraph_mark_step_begin()
                (found,) = torch.autograd.grad(compiled(x).sum(), x)
                assert torch.allclose(found, torch.autograd.grad(branches(x).sum(), x)[0])
            assert not counters["inductor"]["cudagraph_skips"]
            assert any(s["segment_pool_id"] != (0, 0) for s in torch.cuda.memory_snapshot())
            assert torch.cuda.memory_reserved() == weir.stats().held_bytes
        """)

    def test_cudnn_benchmark_mode_and_the_compiler(self):
        self.run_script("""
            conv = torch.nn.Conv2d(16, 16, 3).cuda()
            x = torch.randn(8, 16, 64, 64, device="cuda")
            torch.backends.cudnn.benchmark = True
            weir.set_limit(256 * MIB)
            y = conv(x)
            y.sum().backward()
            assert torch.allclose(y.cpu(), conv.cpu()(x.cpu()), atol=1e-2)
            weir.set_limit(None)
            assert torch.allclose(torch.compile(lambda t: t.sin() * 2)(x), x.sin() * 2)
        """)

    def test_tensors_pass_between_processes(self):
        self.run_script("""
            def double(inbox, outbox):
                for tensor in inbox.get():
                    tensor *= 2
                torch.cuda.synchronize()
                del tensor
                outbox.put(True)

            if __name__ == "__main__":
                context = torch.multiprocessing.get_context("spawn")
                inbox, outbox = context.Queue(), context.Queue()
                child = context.Process(target=double, args=(inbox, outbox))
                child.start()
                tensors = [torch.ones(n, device="cuda")[1:] for n in [40 * MIB, *range(2, 1500)]]
                inbox.put(tensors)
                assert outbox.get(timeout=60)
                child.join()
                assert child.exitcode == 0 and (torch.cat(tensors) == 2).all()
        """)

    def test_nccl_collectives_and_ddp(self):
        self.run_script(
            """
            import torch.distributed as dist
            dist.init_process_group("nccl", f"file://{sys.argv[1]}/store", rank=0, world_size=1,
                                    device_id=torch.device("cuda:0"))
            x = torch.arange(20 * MIB, device="cuda")
            dist.all_reduce(x, async_op=True).wait()
            gathered, passed = torch.empty_like(x), torch.empty_like(x)
            dist.all_gather_into_tensor(gathered, x)
            dist.all_to_all_single(passed, gathered)
            assert torch.equal(passed, torch.arange(20 * MIB, device="cuda"))
            model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(64, 1).cuda())
            model(torch.ones(4, 64, device="cuda")).sum().backward()
            assert (model.module.weight.grad == 4).all()

            import ctypes
            nccl = ctypes.CDLL("libnccl.so.2")
            backend = dist.group.WORLD._get_backend(torch.device("cuda"))
            comm, registered = ctypes.c_void_p(backend._comm_ptr()), ctypes.c_void_p()
            assert nccl.ncclCommRegister(comm, ctypes.c_void_p(x.data_ptr()),
                                         ctypes.c_size_t(x.nbytes), ctypes.byref(registered)) == 0
            dist.all_to_all_single(x, passed + 1)
            assert x[-1] == 20 * MIB and nccl.ncclCommDeregister(comm, registered) == 0
            dist.destroy_process_group()
        """,
            NCCL_SOCKET_IFNAME="lo",
        )


@needs("torch", "cupy", "numba")
class Together(ScriptTest):
    setup = """
        import cupy, numpy, torch
        from numba import cuda
        def use_everywhere():
            weir.use_in_torch(), weir.use_in_cupy(), weir.use_in_numba()
    """

    def test_all_three_reuse_one_block(self):
        self.run_script("""
            use_everywhere()
            weir.set_limit(1100 * MIB)
            numpy.row_stack = numpy.vstack  # numba-cuda 0.30 asks for it, and NumPy 2.5 lacks it.
            @cuda.jit
            def add_one(a):
                a[cuda.grid(1)] += 1
            for _ in range(2):
                assert torch.ones(256 * MIB, device="cuda")[-1] == 1
                assert cupy.ones(256 * MIB, "f4")[-1] == 1
                a = cuda.device_array(256 * MIB, "f4")
                assert weir.stats().live_bytes == 1024 * MIB
                a[:256].copy_to_device(numpy.ones(256, "f4"))
                add_one[1, 256](a)
                view = a[:256]
                del a
                assert view.copy_to_host().sum() == 512
                del view
            with expect.assertRaisesRegex(cupy.cuda.memory.OutOfMemoryError, "weir: .*max_bytes"):
                cupy.empty(1 << 30)
            with expect.assertRaisesRegex(cuda.cudadrv.driver.CudaAPIError, "MEMORY.*max_bytes"):
                cuda.device_array(1 << 30)
            assert cupy.empty(0).size == cuda.device_array(0).size == 0
            assert cuda.current_context().get_memory_info().total == torch.cuda.mem_get_info()[1]
            cuda.device_array(10), cuda.pinned_array(10), cuda.managed_array(10)
            weir.trim()
            assert weir.stats().held_bytes == 0
            with torch.cuda.stream(torch.cuda.Stream()), cupy.cuda.Stream():
                kept = [torch.ones(9, device="cuda"), cupy.ones(9), cuda.device_array(9)]
        """)

    def test_each_library_has_its_own_figures_and_limit(self):
        self.run_script(
            """
            from cupy.cuda.memory_hooks import LineProfileHook
            use_everywhere()
            pool, t = cupy.get_default_memory_pool(), torch.ones(MIB, device="cuda")
            with LineProfileHook() as hook:
                a = cupy.ones(64 * MIB, "f4")
            assert hook._root.used_bytes == pool.used_bytes() == pool.total_bytes() == 256 * MIB
            assert torch.cuda.memory_allocated() == torch.cuda.memory_reserved() == 4 * MIB
            assert pool.get_limit() == 300 * MIB
            expect.assertRaises(cupy.cuda.memory.OutOfMemoryError, cupy.empty, 64 * MIB, "f4")
            torch.empty(256 * MIB, device="cuda")
            del a
            pool.free_all_blocks()
            assert weir.stats().held_bytes == 4 * MIB
            with weir.region("all"):
                kept = [torch.empty(128, device="cuda"), cupy.empty(64), cuda.device_array(64)]
            assert weir.stats(region="all").live_bytes == 3 * 512
        """,
            CUPY_GPU_MEMORY_LIMIT=str(300 << 20),
        )

    def test_numbas_handles_bare_contexts_and_close(self):
        self.run_script("""
            from numba.cuda.cudadrv import driver
            def read(handle, pipe):
                with handle as theirs:
                    pipe.send(theirs.copy_to_host().tolist())

            if __name__ == "__main__":
                weir.use_in_numba()
                kept = cuda.to_device(numpy.arange(100))
                ours, theirs = multiprocessing.Pipe()
                child = multiprocessing.get_context("spawn").Process(
                    target=read, args=(kept[10:13].get_ipc_handle(), theirs))
                child.start()
                child.join()
                assert child.exitcode == 0 and ours.recv() == [10, 11, 12]
                driver.Context(driver.binding.CUdevice(0), cuda.current_context().handle)
                cuda.close()
                assert weir.stats().held_bytes == 0
                del kept
                assert cuda.to_device(numpy.arange(3)).copy_to_host().sum() == 3
        """)

    def test_calls_that_come_too_late(self):
        self.run_script("""
            kept = [torch.ones(9, device="cuda"), cupy.ones(9), cuda.device_array(9)]
            expect.assertRaisesRegex(weir.Error, "too late", weir.use_in_torch)
            expect.assertRaisesRegex(weir.Error, "too late", weir.use_in_numba)
            expect.assertWarnsRegex(RuntimeWarning, "too late for 512", weir.use_in_cupy)
            assert (kept[0] + 1).sum() == (kept[1] + 1).sum().item() == 18
        """)

    def test_no_python_runs_and_a_fork_still_works(self):
        self.run_script("""
            use_everywhere()
            child = multiprocessing.get_context("fork").Process(target=lambda: cupy.cuda.alloc(9))
            child.start()
            child.join()
            assert child.exitcode == 0
            torch.empty(1, device="cuda"), cupy.cuda.alloc(1)  # CuPy reads its limit here.
            events = []
            with cupy.cuda.Stream():
                sys.setprofile(lambda frame, event, argument: events.append(event))
                torch.empty(9, device="cuda"), cupy.cuda.alloc(9)
                sys.setprofile(None)
            assert "call" not in events and weir.stats().allocations == 4, events
        """)

    def test_arrays_outlive_their_streams(self):
        self.run_script("""
            use_everywhere()
            for _ in range(20):
                stream = cupy.cuda.Stream(non_blocking=True)
                with stream, torch.cuda.stream(torch.cuda.ExternalStream(stream.ptr)):
                    assert torch.cuda.current_stream().stream_id == stream.ptr
                    torch.cuda._sleep(20_000_000)
                    old = [torch.ones(MIB, device="cuda"), cupy.ones(MIB, "f4")]
                del stream
                with cupy.cuda.Stream(non_blocking=True):
                    torch.from_dlpack(old[1][5:], device="cuda").record_stream(torch.cuda.Stream())
                    del old
                    new = [cupy.full(MIB, 2, "f4") for _ in range(2)]
                torch.cuda.synchronize()
                assert all((a == 2).all() for a in new)
        """)

    def test_a_stream_of_another_context_is_refused(self):
        self.run_script("""
            weir.use_in_cupy()
            cupy.cuda.alloc(9)
            cupy.cuda.driver.ctxCreate(0)
            expect.assertRaisesRegex(weir.Error, "primary context", cupy.cuda.alloc, 9)
        """)

    def test_a_cupy_graph_keeps_its_memory(self):
        self.run_script("""
            use_everywhere()
            x = cupy.ones(MIB)
            y = (x + 1) * 2
            cupy.cuda.Device().synchronize()
            with cupy.cuda.Stream(non_blocking=True) as stream:
                stream.begin_capture()
                y = (x + 1) * 2
                graph = stream.end_capture()
                others = [cupy.full(MIB, 5.0) for _ in range(9)]
                graph.launch(stream)
                assert (y == 4).all() and all((o == 5).all() for o in others)
        """)

    def test_an_importer_follows_work_that_is_still_queued(self):
        self.run_script("""
            def check(pipe):
                stream = cupy.cuda.Stream(non_blocking=True)
                pipe.send("ready")
                with stream:
                    a = cupy.asarray(pipe.recv().open(stream.ptr))
                    pipe.send("imported")
                    pipe.recv()
                    pipe.send(a.sum().item())
                t = torch.as_tensor(pipe.recv().open(), device="cuda")
                pipe.send(t.tolist())

            if __name__ == "__main__":
                use_everywhere()
                ours, theirs = multiprocessing.Pipe()
                child = multiprocessing.get_context("spawn").Process(target=check, args=(theirs,))
                child.start()
                a = cupy.zeros(30 * MIB)
                a.fill(0)
                ours.recv()
                torch.cuda._sleep(2_000_000_000)
                a.fill(3)
                ours.send(weir.share(a[::-2]))
                ours.recv()
                del a
                other = cupy.zeros(30 * MIB)
                ours.send("freed")
                assert ours.recv() == 45 * MIB
                t = torch.arange(6, device="cuda").view(2, 3).t()
                ours.send(weir.share(t))
                assert ours.recv() == t.tolist()
                child.join()
                assert child.exitcode == 0
        """)


main()
