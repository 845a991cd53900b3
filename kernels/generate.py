"""Writes the kernels that built-in operators need, as many small modules.

`generate.py` prints their names. `generate.py NAME OUTPUT` writes one of them as CUDA source,
or with the name `index`, the C list of them all.

A kernel's name here is its type, letter for letter as the calls in policies/ spell it.
"""

import sys
from pathlib import Path

BITS = ["u8", "u16", "u32", "u64"]
WORDS = [*BITS, "u128"]
FLOATS = ["f32", "f64"]
# Enough for an operation that does not care about signs.
WRAPPING = BITS + FLOATS
NUMBERS = [*WRAPPING, "i8", "i16", "i32", "i64"]
WIDENED = [(t, t[0] + "64") for t in NUMBERS if not t.endswith("64")]
SUMS = [(t, t) for t in WRAPPING] + [(t, s.replace("i", "u")) for t, s in WIDENED]
# Flags are often counted in an int.
SUMS += [("u8", "u32")]
ANY = [(t, t) for t in NUMBERS] + WIDENED
INDICES = ["u32", "u64"]
VALUES = ["none", *BITS]


def size(*types: str) -> int:
    return max(8 if t == "counting" else 1 if t == "none" else int(t[1:]) // 8 for t in types)


def scan_rows(*types: str) -> list[int]:
    """As scan_rows() in policies/scan.c."""
    return [1, 4] if size(*types) <= 2 else [2, 8]


def maps() -> list[str]:
    return [
        "repeat",
        *[f"map<{t},counting,none,progression<{t}>,4>" for t in [*WRAPPING, "bool"]],
        *[f"map<{w},counting,none,constant<{w}>,4>" for w in WORDS],
        *[f"map<{w},{w},none,identity,4>" for w in WORDS],
        *[
            f"map<{t},{t},{t},{op}<{t}>,2>"
            for ops, types in [
                (["plus", "minus", "multiplies"], WRAPPING),
                (["min", "max"], NUMBERS),
            ]
            for op in ops
            for t in types
        ],
        *[f"map_singly<{i},{t},none,search<{t},order<{t}>>,1>" for t in WRAPPING for i in INDICES],
        *[f"reverse<{w}>" for w in WORDS],
        *[f"permute<{w},{i}>" for w in WORDS for i in [*INDICES, "none", "counting"]],
        *[f"histogram<{t}>" for t in NUMBERS],
    ]


TOTALS = [(t, s, f"plus<{s}>") for t, s in SUMS] + [(t, s, f"any<{s},1>") for t, s in ANY]


def folds() -> list[str]:
    return [f"reduce<fold<{t},none,identity,{s},{op}>>" for t, s, op in TOTALS]


def grouped() -> list[str]:
    return [
        *[f"segmented<{t},{s},{op}>" for t, s, op in TOTALS],
        *[
            f"{kernel}<{k},{t},plus<{t}>,true>"
            for kernel in ["group_in_warps", "group_by_atomics"]
            for k in ["u8", "u32"]
            for t in ["u32", "u64", *FLOATS]
        ],
    ]


def reductions() -> list[str]:
    parts = [
        *[f"fold<{t},none,identity,{t},{op}<{t}>>" for t in NUMBERS for op in ["min", "max"]],
        *[f"fold<{t},{t},multiplies<{s}>,{s},plus<{s}>>" for t, s in SUMS],
        *[f"fold<{t},{t},any<{s},0>,{s},any<{s},1>>" for t, s in ANY],
        *[f"tally<{b},{test}<{b}>>" for b in BITS for test in ["nonzero", "equal_to_value"]],
        *[f"find<{b},none,nonzero<{b}>>" for b in BITS],
        *[f"find<{b},{b},equal<{b}>>" for b in BITS],
        *[f"extreme<{t},order<{t}>>" for t in WRAPPING],
        *[f"span<{t}>" for t in NUMBERS],
    ]
    return [f"reduce<{part}>" for part in parts]


def scans() -> list[str]:
    return [f"scan<{t},{s},{op},{rows}>" for t, s, op in TOTALS for rows in scan_rows(s)]


def selections() -> list[str]:
    marked = [(t, s, f"passes<nonzero<{s}>>") for t in [*WORDS, "counting"] for s in BITS]
    marked += [(b, "none", f"{m}<{b}>>") for b in BITS for m in ["passes<nonzero", "heads<equal"]]
    return [f"select<{t},{s},{m},{rows}>" for t, s, m in marked for rows in scan_rows(t, s)]


def by_key(kernel: str, rows: int) -> list[str]:
    operators = [(t, f"plus<{t}>") for t in WRAPPING] + [(t, f"any<{t},1>") for t in NUMBERS]
    return [f"{kernel}<{k},equal<{k}>,{t},{op},{rows}>" for k in BITS for t, op in operators]


def merges() -> list[str]:
    return [
        *[f"merge<{k},none,order<{k}>,15>" for k in WRAPPING],
        *[f"merge<{k},none,order<{k}>,23>" for k in WRAPPING if size(k) in (2, 4)],
        *[f"sort_by_counting<{k},{v},order<{k}>>" for k in [*WRAPPING, "f16"] for v in VALUES],
        *[f"top<{k},order<{k}>>" for k in WRAPPING],
    ]


PARTS = {
    "maps": (["map", "histogram"], maps()),
    "folds": (["reduce"], folds()),
    "grouped": (["segmented", "groups"], grouped()),
    "reductions": (["reduce"], reductions()),
    "scans": (["scan"], scans()),
    "selections": (["scan"], selections()),
    "keyed_scans": (["keyed"], by_key("scan_by_key", 4)),
    "keyed_reductions": (["keyed"], by_key("reduce_by_key", 2)),
    "merges": (["merge", "top"], merges()),
}


# The first use of a kernel unpacks and loads its whole module.
KERNELS_IN_A_MODULE = 10
MODULES = {
    f"{part}_{first // KERNELS_IN_A_MODULE}": (headers, names[first : first + KERNELS_IN_A_MODULE])
    for part, (headers, names) in PARTS.items()
    for first in range(0, len(names), KERNELS_IN_A_MODULE)
}


def module_text(module: str) -> list[str]:
    headers, names = MODULES[module]
    lines = [f'#include "kernels/device/{header}.cuh"' for header in headers]
    lines += ['#include "kernels/catalog.h"', "namespace weir {", "namespace {"]
    lines += ["const prebuilt_kernel listed[] = {"]
    for name in names:
        passed = "long_arguments<0>" if name == "repeat" else "short_arguments"
        lines += [f'    {{"{name}", reinterpret_cast<const void *>(kernel<{name}, {passed}>)}},']
    lines += ["    {}};", "}", "}"]
    return [
        *lines,
        f'extern "C" const prebuilt_kernel *const weir_prebuilt_{module} = weir::listed;',
    ]


def index_text() -> list[str]:
    return [
        '#include "kernels/catalog.h"',
        *[f"extern const prebuilt_kernel *const weir_prebuilt_{module};" for module in MODULES],
        "const prebuilt_kernel *const *const weir_prebuilt_modules[] = {",
        *[f"    &weir_prebuilt_{module}," for module in MODULES],
        "    nullptr};",
    ]


if __name__ == "__main__":
    if len(sys.argv) == 1:
        print(*MODULES)
    else:
        text = index_text() if sys.argv[1] == "index" else module_text(sys.argv[1])
        Path(sys.argv[2]).write_text("\n".join(text) + "\n")
