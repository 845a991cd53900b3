"""Stands in for nvcc, and copies its output from another build folder.

Usage: reuse.py OTHER_BUILD THIS_BUILD OUTPUT DEPFILE [ignored flags]...
"""

import shutil
import sys
from pathlib import Path

other, this, output, depfile = map(Path, sys.argv[1:5])
source = other / output.resolve().relative_to(this.resolve())
shutil.copyfile(source, output)
depfile.write_text("{}: {}\n".format(*(str(p).replace(" ", r"\ ") for p in (output, source))))
