"""Prints where NVIDIA's pip packages have put CUDA's headers, or else the toolkit's usual place."""

import sys
from pathlib import Path

places = (Path(folder, "nvidia/cu13/include") for folder in sys.path)
print(next((place for place in places if (place / "cuda.h").exists()), "/usr/local/cuda/include"))
