"""Runs a random program on PyTorch, on CuPy, or on both with the same streams."""

import contextlib
import importlib
import random
from concurrent.futures import ThreadPoolExecutor

from random_program import STREAMS

SAMPLED = 64
CYCLES_A_MS = 1_500_000
SPIN = """extern "C" __global__ void spin(long long cycles) {
    for (long long start = clock64(); clock64() - start < cycles;) {}
}"""


class Torch:
    def __init__(self):
        self.torch = importlib.import_module("torch")
        self.cuda = self.torch.cuda

    def stream(self, default=False):
        return self.cuda.default_stream() if default else self.cuda.Stream()

    def own(self, stream):
        if isinstance(stream, self.cuda.Stream):
            return stream
        return self.cuda.ExternalStream(stream.ptr) if stream.ptr else self.stream(default=True)

    def on(self, stream):
        return self.cuda.stream(self.own(stream))

    def mark(self, stream):
        return stream.record_event()

    def stall(self, ms):
        self.cuda._sleep(ms * CYCLES_A_MS)

    def full(self, shape, value):
        return self.torch.full(shape, value, dtype=self.torch.int32, device="cuda")

    def capture(self, stream, work):
        graph = self.cuda.CUDAGraph()
        graph.capture_begin()
        result = work()
        graph.capture_end()
        return graph.replay, result

    def empty_cache(self):
        self.cuda.empty_cache()


class CuPy:
    def __init__(self):
        self.cupy = importlib.import_module("cupy")
        self.spin = self.cupy.RawKernel(SPIN, "spin")

    def stream(self, default=False):
        return self.cupy.cuda.Stream.null if default else self.cupy.cuda.Stream(non_blocking=True)

    def on(self, stream):
        return stream

    def mark(self, stream):
        return stream.record()

    def stall(self, ms):
        self.spin((1,), (1,), (ms * CYCLES_A_MS,))

    def full(self, shape, value):
        return self.cupy.full(shape, value, "i4")

    def capture(self, stream, work):
        stream.begin_capture()
        result = work()
        return stream.end_capture().launch, result

    def empty_cache(self):
        self.cupy.get_default_memory_pool().free_all_blocks()


class Machine:
    def __init__(self, program, has_default_stream):
        self.program = program
        self.libraries = {
            name: {"torch": Torch, "cupy": CuPy}[name]() for name in program.libraries
        }
        self.host = self.libraries.get("cupy") or self.libraries["torch"]  # It makes the streams.
        self.streams = [self.host.stream(i == 0 and has_default_stream) for i in range(STREAMS)]
        self.arrays, self.graphs = {}, {}
        self.samples = {}
        for name, library in self.libraries.items():
            with library.on(self.streams[0]):
                self.samples[name] = library.full((len(program.samples), SAMPLED), 0)
        self.streams[0].synchronize()
        self.step = 0

    def run(self):
        """Two threads take steps by turns. It gives the different numbers in each sample."""
        turns = random.Random(0)
        with ThreadPoolExecutor(1) as helper:
            for name, *arguments in self.program.steps:
                self.step += 1
                if turns.random() < 0.25:
                    helper.submit(getattr(self, name), *arguments).result()
                else:
                    getattr(self, name)(*arguments)
        for stream in self.streams:
            stream.synchronize()
        tables = [table.tolist() for table in self.samples.values()]
        return [
            sorted(set(map(sum, zip(*rows, strict=True)))) for rows in zip(*tables, strict=True)
        ]

    @contextlib.contextmanager
    def on(self, stream):
        with contextlib.ExitStack() as stack:
            for library in self.libraries.values():
                stack.enter_context(library.on(stream))
            yield

    def keep(self, library, data, stream):
        self.arrays[self.step] = (library, data, self.host.mark(self.streams[stream]))

    def take(self, name, stream):
        library, data, ready = self.arrays[name]
        self.streams[stream].wait_event(ready)
        return library, data

    def sample(self, library, data, row):
        """Neither library allocates for this."""
        self.samples[library][row][:] = data[:: len(data) // SAMPLED][:SAMPLED]

    def make(self, library, stream, length, value):
        with self.on(self.streams[stream]):
            self.keep(library, self.libraries[library].full((length,), value), stream)

    def derive(self, name, stream):
        library, data = self.take(name, stream)
        with self.on(self.streams[stream]):
            self.keep(library, (data + 1) + 1, stream)

    def read(self, name, stream, row):
        with self.on(self.streams[stream]):
            self.sample(*self.take(name, stream), row)

    def stall(self, stream, ms):
        with self.on(self.streams[stream]):
            self.host.stall(ms)

    def record(self, name, readers):
        for reader in readers:
            self.arrays[name][1].record_stream(self.libraries["torch"].own(self.streams[reader]))

    def drop(self, name, stream):
        with self.on(self.streams[stream]):
            del self.arrays[name]

    def follow(self, follower, leader):
        self.streams[follower].wait_event(self.host.mark(self.streams[leader]))

    def wait(self, stream):
        self.streams[stream].synchronize()

    def empty_cache(self, library):
        self.libraries[library].empty_cache()

    def capture(self, name, length, value):
        """On a stream of its own, since CuPy would give the temporaries to that stream again."""
        library, stream = self.libraries[name], self.host.stream()
        with self.on(stream):
            data = library.full((length,), value)
            data += 0  # Kernels are loaded before the capture.
            data + 1
            stream.synchronize()
            launch, result = library.capture(stream, lambda: ((data + 1) + 1) + 1)
        self.graphs[self.step] = (name, launch, result, data, stream)

    def replay(self, name, stream, row):
        library, launch, result, *_ = self.graphs[name]
        with self.on(self.streams[stream]):
            launch()
            self.sample(library, result, row)
