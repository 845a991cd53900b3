"""Prints where NVIDIA's pip package has put nvcc, or the plain name if it has not."""

import sys
from pathlib import Path

places = (Path(folder, "nvidia/cu13/bin/nvcc") for folder in sys.path)
print(next((place for place in places if place.exists()), "nvcc"))
