"""Lets torch.compile's graphs find their inputs at the same addresses again.

Its graph trees record a new graph whenever a static input, such as a language model's cache, lies
at a new address. Each recording first empties PyTorch's cache. The pool then grows back in another
shape, so the next input lies elsewhere again, until PyTorch gives up on graphs. Once the pool has
grown back, it therefore keeps its memory through those calls. Graphs can take it from there.
"""

import sys
from collections.abc import Callable
from types import FrameType

import torch

from weir import _native, _pool

_GRAPH_TREES = {"torch._inductor.cudagraph_trees", "torch._inductor.graph_tree_backend"}
# CUDA needs memory of its own for a graph, so this part of the device must be free.
_FREE_PARTS = 16

# For each device: halfway between what PyTorch held before and after the last such trim.
_halfway_bytes: dict[int, int] = {}


def _is_from_graph_trees(frame: FrameType | None) -> bool:
    for modules in [{"torch.cuda.memory"}, {"torch.cuda.graphs"}, _GRAPH_TREES]:
        if not frame or frame.f_globals.get("__name__") not in modules:
            return False
        frame = frame.f_back
    return True


def empty_cache(native: Callable[[], None]) -> None:
    if not _is_from_graph_trees(sys._getframe().f_back):
        native()
        return
    device = torch.cuda.current_device()
    held = _pool.figures(device, _pool.PYTORCH).held_bytes
    free, total = torch.cuda.mem_get_info(device)
    if held > _halfway_bytes.get(device, held) and free > total // _FREE_PARTS:
        _native.torch_empty_private_pools()
    else:
        native()
        _halfway_bytes[device] = (held + _pool.figures(device, _pool.PYTORCH).held_bytes) // 2
