"""passing.py prints the milliseconds to pass tensors to another process, and to hear back."""

import json
import os
import time
from typing import Any

import torch

import weir

ALLOCATORS = ["weir", "default", "expandable"]
LOADS = {"1 MiB": (1, 1, 50), "1 GiB": (1, 1024, 9), "300 x 16 MiB": (300, 16, 7)}
PATIENCE_SECONDS = 60
CONTEXT = torch.multiprocessing.get_context("spawn")


def receive(allocator: str, inbox: Any, outbox: Any) -> None:
    if allocator == "weir":
        weir.use_in_torch()
    outbox.put(torch.zeros(1, device="cuda").item())
    while tensors := inbox.get():
        last = tensors[-1][-1].item()
        del tensors
        outbox.put(last)


def send(allocator: str, results: Any) -> None:
    if allocator == "weir":
        weir.use_in_torch()
    inbox, outbox = CONTEXT.Queue(), CONTEXT.Queue()
    child = CONTEXT.Process(target=receive, args=(allocator, inbox, outbox), daemon=True)
    child.start()
    outbox.get(timeout=PATIENCE_SECONDS)
    found: dict[str, list[float]] = {}
    for name, (count, mebibytes, rounds) in LOADS.items():
        for value in range(rounds):
            tensors = [torch.empty(mebibytes << 18, device="cuda") for _ in range(count)]
            tensors[-1][-1:].copy_(torch.tensor([float(value)]))
            torch.cuda.synchronize()
            began = time.perf_counter()
            inbox.put(tensors)
            assert outbox.get(timeout=PATIENCE_SECONDS) == value
            found.setdefault(name, []).append(1e3 * (time.perf_counter() - began))
            del tensors
    inbox.put(None)
    child.join()
    results.put(found)


def main() -> None:
    for allocator in ALLOCATORS:
        os.environ["PYTORCH_CUDA_ALLOC_CONF"] = f"expandable_segments:{allocator == 'expandable'}"
        results = CONTEXT.SimpleQueue()
        sender = CONTEXT.Process(target=send, args=(allocator, results))
        sender.start()
        sender.join()
        if sender.exitcode == 0:
            print(json.dumps({"allocator": allocator, "ms": results.get()}), flush=True)


if __name__ == "__main__":
    main()
