"""The headers as programs meet them: what compiles, what must not, and what is exported."""

import os
import re

from programs import BUILD, ROOT, ProgramTest, main, run

WARNINGS = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]
COMPILERS = {
    standard: [*command, f"-std={standard}", *WARNINGS, "-fsyntax-only"]
    # Programs may use an older standard than weir's own sources do.
    for command, standards in [
        (["cc", "-x", "c", "-Wpadded"], ["c11", "c23"]),
        (["c++", "-x", "c++"], ["c++17", "c++23"]),
    ]
    for standard in standards
}
SETTING = """#include <weir/weir.h>
#pragma GCC diagnostic ignored "-Wpadded" /* Only the library's structs must have none. */
WEIR_STRUCT(point, float x, y;)
WEIR_OPERATOR(left, bool, (point a, point b), (), return a.x < b.x;)
WEIR_OPERATOR(above, bool, (int x), (int limit;), return x > state->limit;)
WEIR_OPERATOR(near, bool, (float x), (float to; point *unused; float by;), return x < state->to;)
WEIR_OPERATOR(mad, float, (float x, float y), (), WEIR_FUSED float z = x * x; return z + y;)
WEIR_TYPEDEF(real, float)
WEIR_ENUM(side, LEFT, RIGHT)
WEIR_FUNCTION(side_of, side, (const point *p, real edge), return p->x < edge ? LEFT : RIGHT;)
WEIR_OPERATOR(flip, side, (side s), (point p;), return s ? side_of(&state->p, 0) : RIGHT;)
WEIR_OPERATOR(tally, void, (real x), (real *sum; uint8_t *top; point **last;),
              real seen = __atomic_load_n(state->sum, __ATOMIC_ACQUIRE);
              __atomic_compare_exchange_n(state->sum, &seen, x, false, 0, 0);
              __atomic_fetch_add(state->sum, x, 0); __atomic_store_n(state->sum, 1, 0);
              __atomic_fetch_max(state->top, __atomic_sub_fetch(state->top, 1, 0), 0);
              __atomic_store_n(state->last, NULL, 0); __atomic_fetch_add(state->last, 8, 0);)
static WEIR_VECTOR(point) v;
void f(weir_policy p, weir_dev_int *d, const int *c, double *f, point *s, point one) {
    size_t n = 0; int i = 0; int64_t wide = 0; float narrow = 0; weir_resource *r = NULL;
    (void)p, (void)d, (void)c, (void)f, (void)s, (void)one;
    (void)n, (void)i, (void)wide, (void)narrow, (void)r, (void)v;
    %s;
}
"""
ACCEPTED = """
    weir_pool_create(NULL, WEIR_OPTIONS(weir_pool_options, 0, 1 << 30, 0, 0), &r);
    weir_new(p, &d, 10); weir_sequence(p, d, 10, 0, 1); weir_fill(p, s, 3, one);
    weir_fill(p, f, 3, 1); weir_fill(p, d, 3, 1); weir_copy(p, c, 3, d); weir_copy(p, s, 1, &one);
    weir_reduce(p, c, 3, WEIR_PLUS, 0, &wide); weir_reduce_into(p, d, 3, WEIR_MAX, 0U, d);
    weir_get(p, d, 1, &i); weir_set(p, d, 1, &i); c = weir_raw(d); d = weir_device_cast(&i);
    weir_vector_resize(p, &v, 3, &one); weir_vector_resize(p, &v, 4, NULL);
    weir_vector_destroy(&v); weir_delete(p, d, 10); weir_stream_wait(NULL);
    weir_sort(p, s, 3, WEIR_OP(left)); weir_sort_by_key(p, f, s, 3, WEIR_DESCENDING);
    weir_count_if(p, c, 3, WEIR_OP(above, 7), &n); weir_gather(p, s, c, 3, s + 3);
    weir_copy_if(p, c, 3, d, WEIR_NONZERO, &n); weir_exclusive_scan(p, c, 3, d, WEIR_PLUS, 0);
    weir_count_if(p, f, 3, WEIR_OP(near, .5F, s, 1), &n);
    weir_check_operator(WEIR_OP(mad)); weir_check_operator(WEIR_PLUS);
    weir_copy(p, d, 3, f); weir_reduce(p, WEIR_OP(above, 1), 3, WEIR_PLUS, 0, &i);
    weir_copy_if(p, WEIR_OP(above, 1), 3, NULL, WEIR_NONZERO, &n);
    weir_unique(p, c, 3, f, WEIR_EQUAL, NULL); weir_top_k(p, f, 3, 1, NULL, d, WEIR_ASCENDING);
    weir_gather(p, s, WEIR_OP(above, 1), 3, s); weir_minmax(p, WEIR_OP(above, 1), 3, f);
    weir_reduce_by_group(p, c, s, 3, s, 2, WEIR_OP(left), one);
    weir_reduce(p, (side *)d, 3, WEIR_MAX, LEFT, (side *)d);
    weir_free(r, NULL, 0, NULL); p = WEIR_DEFAULT_POLICY
"""
REFUSED = [
    "d[0] = 10",
    "i = d[0]",
    "weir_sequence(p, c, 3, 0, 1)",
    "weir_sequence(p, s, 3, 0, 1)",
    "weir_fill(p, s, 3, 1)",
    "weir_fill(p, c, 3, 1)",
    "weir_copy(p, f, 3, d)",
    "weir_copy(p, s, 3, f)",
    "weir_copy(p, d, 3, c)",
    "weir_reduce(p, f, 3, WEIR_PLUS, 0, &narrow)",
    "weir_reduce(p, d, 3, WEIR_PLUS, 0, &narrow)",
    "weir_sort(p, WEIR_OP(above, 1), 3, WEIR_ASCENDING)",
    "weir_top_k(p, c, 3, 1, NULL, f, WEIR_ASCENDING)",
    "weir_copy_if(p, c, 3, NULL, WEIR_NONZERO, &i)",
    "weir_get(p, d, 0, &wide)",
    "weir_set(p, d, 0, &narrow)",
    "weir_vector_resize(p, &v, 3, &i)",
    "(void)weir_device_cast(s)",
    "(void)WEIR_OP(above)",
    "(void)WEIR_OP(near, 1)",
    "(void)WEIR_OP(near, .5F, s)",
    "weir_sort(p, c, 3, WEIR_ASCENDING)",
    "weir_gather(p, f, c, 3, d)",
    "weir_copy_if(p, f, 3, d, WEIR_NONZERO, &n)",
]


def compile_with(command, statement, *flags):
    source = (SETTING % statement).encode()
    return run(*command, *flags, "-I", ROOT / "include", "-", stdin=source)


class Headers(ProgramTest):
    def test_right_calls_compile(self):
        for command in COMPILERS.values():
            self.assert_exits(compile_with(command, ACCEPTED))
            self.assert_exits(
                compile_with(command, ACCEPTED, "-DCUDA_API_PER_THREAD_DEFAULT_STREAM")
            )

    def test_they_compile_under_nvcc_with_its_stream_type(self):
        source = self.folder / "use.cu"
        source.write_text(SETTING % (ACCEPTED + "; *f = narrow; cudaStreamCreate(&p.stream)"))
        flags = ["-std=c++17", "-Werror=all-warnings", "--default-stream=per-thread"]
        output = ["-c", source, "-o", self.folder / "use.o"]
        self.assert_exits(run(os.environ["NVCC"], *flags, "-I", ROOT / "include", *output))

    def test_mismatches_are_errors_and_not_warnings(self):
        for language, command in COMPILERS.items():
            for statement in REFUSED:
                with self.subTest(f"{language}: {statement}"):
                    self.assert_exits(compile_with(command, statement, "-w"), 1)

    def test_a_value_too_many_gets_the_compilers_complaint(self):
        for command in COMPILERS.values():
            self.assert_exits(compile_with(command, "(void)WEIR_OP(above, 1, 2)"), 1)


class Exports(ProgramTest):
    def test_the_library_exports_the_pinned_names_which_the_headers_declare(self):
        """A released name must stay. Add a new one to exports.txt on purpose."""
        pinned = set((ROOT / "tests/exports.txt").read_text().split())
        headers = "".join(path.read_text() for path in (ROOT / "include/weir").rglob("*.h"))
        declared = set(re.findall(r"^WEIR_API\s[^(]*?(\w+)\(", headers, re.MULTILINE))
        internal = "".join(path.read_text() for path in (ROOT / "src").rglob("*.h"))
        shared = set(
            re.findall(r"^WEIR_INTERNAL\s[^;]*?\b(weir_(?!status\b|resource\b)\w+)", internal, re.M)
        )
        libraries = [BUILD / "libweir.so.0", BUILD / "libweir-memory.so.0"]
        symbols = run("nm", "-D", "--defined-only", "--just-symbols", *libraries).stdout.split()
        self.assertEqual({name for name in symbols if not name.startswith("__")}, pinned | shared)
        self.assertEqual(declared, pinned)


main()
