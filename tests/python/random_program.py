"""Makes random programs that PyTorch's and CuPy's own allocators get right, and not by luck.

Those give a dropped block only to the stream that allocated it. So a block may be dropped while
other streams still read it, provided that its own stream allocates nothing until they finish.

A program is a list of steps: the name of a method of `Machine`, and its arguments. Every array
holds one number throughout, so the samples that a program takes are known beforehand.
"""

import random
from collections import defaultdict
from dataclasses import dataclass, field

STREAMS = 5
READ_ONLY_STREAM = 4  # It never allocates, so no allocator knows of it.
STEPS = 160
MOST_ARRAYS = 8
MOST_GRAPHS = 3
LENGTHS = [64, 1000, 100_000, 1 << 18, 1 << 20, 3_000_000, 1 << 23]


@dataclass
class Array:
    library: str
    stream: int
    value: int
    readers: set = field(default_factory=set)


class Program:
    def __init__(self, seed, libraries, alone):
        """One that runs `alone` may capture graphs and empty the cache."""
        self.random = random.Random(seed)
        self.libraries = libraries
        self.steps, self.samples = [], []
        self.arrays, self.graphs = {}, {}
        # For a library and a stream, the streams that may still read blocks which it has dropped.
        self.unfinished = defaultdict(set)
        choices = {self.make: 12, self.derive: 4, self.read: 12, self.drop: 12, self.wait: 1}
        choices |= {self.capture: 1, self.replay: 2, self.empty_cache: 0.2} if alone else {}
        while len(self.steps) < STEPS:
            self.random.choices(list(choices), list(choices.values()))[0]()

    def add(self, *step):
        self.steps.append(step)
        return len(self.steps)

    def any_stream(self):
        return self.random.randrange(STREAMS)

    def any_array(self):
        return self.random.choice(list(self.arrays.items()))

    def stream_to_allocate_on(self, library):
        streams = list(range(READ_ONLY_STREAM))
        self.random.shuffle(streams)
        stream = min(streams, key=lambda s: bool(self.unfinished[library, s]))
        for reader in sorted(self.unfinished.pop((library, stream))):
            self.add("follow", stream, reader)
        return stream

    def make(self):
        if len(self.arrays) < MOST_ARRAYS:
            library = self.random.choice(self.libraries)
            stream = self.stream_to_allocate_on(library)
            value = 1000 * (len(self.steps) + 1)
            name = self.add("make", library, stream, self.random.choice(LENGTHS), value)
            self.arrays[name] = Array(library, stream, value)

    def derive(self):
        if 0 < len(self.arrays) < MOST_ARRAYS:
            name, array = self.any_array()
            stream = self.stream_to_allocate_on(array.library)
            array.readers.add(stream)
            self.arrays[self.add("derive", name, stream)] = Array(
                array.library, stream, array.value + 2
            )

    def read(self):
        if self.arrays:
            name, array = self.any_array()
            stream = self.any_stream()
            if self.random.random() < 0.6:
                self.add("stall", stream, self.random.choice([1, 1, 2, 8]))
            self.add("read", name, stream, len(self.samples))
            self.samples.append(array.value)
            array.readers.add(stream)

    def drop(self):
        if self.arrays:
            name, array = self.any_array()
            readers = sorted(array.readers - {array.stream})
            if array.library == "torch" and self.random.random() < 0.3:
                self.add("record", name, readers)
            else:
                self.unfinished[array.library, array.stream].update(readers)
            self.add("drop", name, self.any_stream())
            del self.arrays[name]

    def wait(self):
        stream = self.any_stream()
        self.add("wait", stream)
        for readers in self.unfinished.values():
            readers.discard(stream)

    def capture(self):
        if len(self.graphs) < MOST_GRAPHS:
            library = self.random.choice(self.libraries)
            value = 1000 * (len(self.steps) + 1)
            name = self.add("capture", library, self.random.choice(LENGTHS[:5]), value)
            self.graphs[name] = (self.any_stream(), value + 3)

    def replay(self):
        if self.graphs:
            name, (stream, value) = self.random.choice(list(self.graphs.items()))
            self.add("replay", name, stream, len(self.samples))
            self.samples.append(value)

    def empty_cache(self):
        if not self.graphs:  # CuPy would free a graph's temporaries.
            self.add("empty_cache", self.random.choice(self.libraries))
