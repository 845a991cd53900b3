"""Builds fake_cuda.c under the names of CUDA's own libraries."""

import importlib.util
import os
import tempfile
from pathlib import Path

from programs import BUILD, ROOT, run

NVML = ["Init_v2", "DeviceGetHandleByPciBusId_v2", "DeviceGetComputeRunningProcesses"]
NVML += ["DeviceGetNvLinkRemoteDeviceType", "DeviceGetNvLinkRemotePciInfo_v2"]
NVML += ["SystemGetCudaDriverVersion_v2", "DeviceGetGpuFabricInfoV", "DeviceGetCount_v2"]


def pytorchs_runtime():
    """The CUDA 13 runtime that came with PyTorch, or None."""
    torch = importlib.util.find_spec("torch")
    path = torch and Path(torch.origin).parent.parent / "nvidia/cu13/lib/libcudart.so.13"
    return path if path and path.exists() and path.with_name("libcublas.so.13").exists() else None


def build(case, runtime):
    """Gives it each function of a real runtime. Returns the variables with which a process gets it,
    until the end of a class of cases."""
    made = tempfile.TemporaryDirectory()
    case.addClassCleanup(made.cleanup)
    folder = Path(made.name)
    listed = run("nm", "-D", "--defined-only", "-j", runtime).stdout.split()
    names = [name.partition("@")[0] for name in listed if "@" in name]
    names += ["nvml" + name for name in NVML]
    stubs = "".join(f"__attribute__((weak)) int {name}(void) {{ return 0; }}\n" for name in names)
    (folder / "stubs.c").write_text(stubs)
    (folder / "versions").write_text("libcudart.so.13 { global: *; };")
    library = folder / "libcudart.so.13"
    built = run(
        *["cc", "-shared", "-fPIC", "-D_GNU_SOURCE", "-o", library, f"-I{ROOT}/include"],
        *[f"-I{Path(os.environ['NVCC']).parent.parent}/include"],
        *[Path(__file__).with_suffix(".c"), folder / "stubs.c", f"-Wl,-rpath,{BUILD}"],
        f"-Wl,-soname,{library.name},--version-script={folder}/versions,--no-as-needed",
        BUILD / "libweir-memory.so.0",
    )
    assert built.returncode == 0, built.stderr
    for name in ["libcuda.so.1", "libnvidia-ml.so.1"]:
        (folder / name).symlink_to(library)
    return {"LD_PRELOAD": str(library), "LD_LIBRARY_PATH": str(folder)}
