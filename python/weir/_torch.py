"""PyTorch's side. The allocator itself is in native/torch."""

import os
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import torch
from torch.cuda import _gpu_trace

from weir import _native, _torch_recording, _torch_reports


def _link() -> None:
    if torch.version.cuda is None:
        raise _native.Error(f"PyTorch {torch.__version__} was built without CUDA")
    _native.torch_link(os.fsencode(Path(torch.__file__).parent / "lib"))


def _receive(handle: bytes) -> bytes:
    _link()
    _native.torch_receive_tensors()
    return handle


class _Handle(bytes):
    """Unpickling it lets that process open it, also on PyTorch's own allocator."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _receive, (bytes(self),)


def _share(storage: Any) -> tuple[Any, ...]:
    device, handle, *rest = torch._C.StorageBase._share_cuda_(storage)
    return device, handle and _Handle(handle), *rest


def _trace(ptr: int, is_new: int) -> None:
    if is_new:
        _gpu_trace.MemoryAllocationCallbacks.fire_callbacks(ptr)
    else:
        _gpu_trace.MemoryDeallocationCallbacks.fire_callbacks(ptr)


def _apply_settings(native: Callable[[str], None], text: str) -> None:
    """With expandable segments, private pools would take their memory past weir."""
    wants_them = "expandable_segments" in text
    native(text.rstrip(", ") + ",expandable_segments:False" if wants_them else text)


def _apply_earlier_settings(apply: Callable[[str], None]) -> None:
    """Only a snapshot has the settings. A history would show it, so then the variables serve."""
    if torch._C._cuda_isHistoryEnabled():
        text = os.environ.get("PYTORCH_CUDA_ALLOC_CONF") or os.environ.get("PYTORCH_ALLOC_CONF", "")
    else:
        text = torch._C._cuda_memorySnapshot(None)["allocator_settings"]["PYTORCH_CUDA_ALLOC_CONF"]
    if "expandable_segments" in text:
        apply(text)


def _set_metadata(native: Callable[[str], None], text: str) -> None:
    native(text)
    _native.torch_set_metadata(text)


def _annotate(native: Callable[[int, str], None], ptr: int, text: str) -> None:
    if not _native.torch_annotate(ptr, text):
        native(ptr, text)


# These of torch._C pass settings that PyTorch keeps to itself, or depend on who calls them. So they
# are wrapped here, and not in C++. No version has them all.
_SETTERS = [
    "_accelerator_setAllocatorSettings",
    "_cuda_cudaCachingAllocator_set_allocator_settings",
]
_WRAPPERS: dict[str, Callable[..., Any]] = {
    "_cuda_emptyCache": _torch_recording.empty_cache,
    "_cuda_setMemoryMetadata": _set_metadata,
    "_cuda_annotateMemory": _annotate,
    **dict.fromkeys(_SETTERS, _apply_settings),
}


def _refuse_conflicts() -> None:
    if torch.cuda.is_initialized():
        raise _native.Error(
            "use_in_torch comes too late: PyTorch has started CUDA, and keeps its own allocator; "
            "call it right after the imports"
        )
    if (backend := torch.cuda.get_allocator_backend()) != "native":
        raise _native.Error(
            f"PyTorch has been given another allocator, {backend}, by `backend` in its allocator "
            "settings or by change_current_allocator; drop that, or use_in_torch"
        )
    if os.environ.get("PYTORCH_NO_CUDA_MEMORY_CACHING", "0") != "0":
        raise _native.Error(
            "PYTORCH_NO_CUDA_MEMORY_CACHING asks for no pool at all; unset it, or drop use_in_torch"
        )


@cache
def install() -> None:
    _link()
    _refuse_conflicts()
    _native.torch_take_over(_trace)
    for name, wrapper in (_WRAPPERS | _torch_reports.complete()).items():
        if hasattr(torch._C, name):
            setattr(torch._C, name, partial(wrapper, getattr(torch._C, name)))
    torch.UntypedStorage._share_cuda_ = _share
    apply = next(getattr(torch._C, name) for name in _SETTERS if hasattr(torch._C, name))
    torch.cuda._lazy_call(partial(_apply_earlier_settings, apply))
