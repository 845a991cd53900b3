"""Real programs with random weights. Each yields one number a step, and repeats exactly."""

import random
from collections.abc import Callable, Iterator
from itertools import cycle
from typing import NamedTuple

import cupy
import torch
import torchvision
from transformers import GPT2Config, GPT2LMHeadModel, LlamaConfig, LlamaForCausalLM

Steps = Iterator[float]


def resnet50_train() -> Steps:
    model = torchvision.models.resnet50().cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
    while True:
        images = torch.randn(64, 3, 224, 224, device="cuda")
        labels = torch.randint(1000, (64,), device="cuda")
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(model(images), labels)
        loss.backward()
        optimizer.step()
        yield loss.item()


def gpt2_train() -> Steps:
    with torch.device("cuda"):
        model = GPT2LMHeadModel(GPT2Config())
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4)
    for length in cycle(random.Random(1).sample(range(64, 1025), 12)):
        tokens = torch.randint(50257, (8, length), device="cuda")
        optimizer.zero_grad()
        with torch.autocast("cuda", torch.bfloat16):
            loss = model(tokens, labels=tokens).loss
        loss.backward()
        optimizer.step()
        yield loss.item()


def inference_4_streams() -> Steps:
    model = torchvision.models.resnet50().cuda().eval().requires_grad_(False)
    streams = [torch.cuda.Stream() for _ in range(4)]
    batches = cycle(random.Random(2).choices(range(8, 65, 8), k=24))
    main = torch.cuda.current_stream()
    while True:
        totals = []
        for stream in streams:
            stream.wait_stream(main)
            with torch.cuda.stream(stream):
                totals.append(model(torch.randn(next(batches), 3, 224, 224, device="cuda")).mean())
        for stream in streams:
            main.wait_stream(stream)
        yield torch.stack(totals).sum().item()


def llama_generate() -> Steps:
    """With a static cache, transformers compiles the decoding step into CUDA graphs."""
    config = LlamaConfig(
        hidden_size=1024, intermediate_size=2816, num_hidden_layers=4, num_attention_heads=16
    )
    with torch.device("cuda"):
        model = LlamaForCausalLM(config).to(torch.bfloat16).eval()
    options = {"min_new_tokens": 32, "max_new_tokens": 32, "cache_implementation": "static"}
    for length in cycle([384, 100, 250]):
        prompts = torch.randint(3, 32000, (16, length), device="cuda")
        yield model.generate(prompts, do_sample=False, pad_token_id=0, **options).sum().item()


def serving_by_graphs() -> Steps:
    """One graph for each batch size, all in one pool."""
    model = torchvision.models.mobilenet_v3_large().cuda().eval().requires_grad_(False)
    images, pool = torch.randn(80, 3, 224, 224, device="cuda"), torch.cuda.graph_pool_handle()
    captured = []
    for batch in range(80, 0, -4):
        model(images[:batch])
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, pool=pool):
            captured.append((graph, model(images[:batch]).mean()))
    for graph, result in cycle(captured):
        graph.replay()
        yield result.item()


def analyse(rows: int) -> float:
    """Sorts, groups and filters a table."""
    keys = cupy.random.randint(0, 100_000, rows)
    values = cupy.random.randint(0, 1000, rows).astype(cupy.float64)
    order = cupy.argsort(keys)
    running = cupy.cumsum(values[order])
    starts = cupy.flatnonzero(cupy.diff(keys[order]))
    groups = cupy.diff(running[starts])
    large = values[values > 900]
    table = cupy.stack([values, running, values * values], axis=1)
    return float(groups.max() + large.sum() + table[::7].sum(axis=0)[0])


def cupy_analytics() -> Steps:
    for rows in cycle(random.Random(3).sample(range(10_000_000, 60_000_000), 8)):
        yield analyse(rows)


def torch_and_cupy() -> Steps:
    """A table is analysed in CuPy, and then a network is trained in PyTorch, in turn."""
    training = resnet50_train()
    for total in cupy_analytics():
        yield total + next(training)


class Program(NamedTuple):
    start: Callable[[], Steps]
    period: int  # After so many steps it asks for the same sizes again.
    frameworks: tuple[str, ...]


PROGRAMS = {
    "resnet50_train": Program(resnet50_train, 3, ("torch",)),
    "gpt2_train": Program(gpt2_train, 12, ("torch",)),
    "inference_4_streams": Program(inference_4_streams, 6, ("torch",)),
    "llama_generate": Program(llama_generate, 3, ("torch",)),
    "serving_by_graphs": Program(serving_by_graphs, 20, ("torch",)),
    "cupy_analytics": Program(cupy_analytics, 8, ("cupy",)),
    "torch_and_cupy": Program(torch_and_cupy, 8, ("torch", "cupy")),
}


def start(name: str) -> Steps:
    torch.use_deterministic_algorithms(True)
    torch.utils.deterministic.fill_uninitialized_memory = False
    torch.manual_seed(0)
    cupy.random.seed(0)
    return PROGRAMS[name].start()
