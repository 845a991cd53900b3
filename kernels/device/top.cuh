/**
 * The steps of top_k around its sorts: see policies/top.c. The input is cut into chunks of
 * 2^numbers[1] elements, and numbers[0] is k. Sizes that only the device knows go to `result`.
 */
#ifndef WEIR_KERNELS_TOP_CUH
#define WEIR_KERNELS_TOP_CUH

#include "kernels/device/inputs.cuh"
#include "kernels/device/operators.cuh"

namespace weir {
namespace {

template <class K, class Less> struct top {
    static WEIR_INLINE u64 chunks_in(const arguments &a, u64 count) {
        return (count + (u64{1} << a.numbers[1]) - 1) >> a.numbers[1];
    }

    static WEIR_INLINE void put_index(void *array, u64 index_size, u64 i, u64 index) {
        if (index_size == 4) {
            static_cast<u32 *>(array)[i] = static_cast<u32>(index);
        } else {
            static_cast<u64 *>(array)[i] = index;
        }
    }

    /**
     * Each chunk's first element in the order goes to out[0], and its number to out[1]. For a
     * built-in order that is not the element but its key, which sorts as an unsigned number.
     */
    static WEIR_INLINE void find_winners(const arguments &a, u64 count) {
        using form = typename by_form<K, Less>::form;
        constexpr unsigned length = run_for<K>();
        constexpr unsigned rows = KERNEL_TOP_ROWS(sizeof(K));
        constexpr unsigned row = warp * length;
        const by_form<K, Less> less(a);
        auto better = [&](const form &x, const form &y) { return less(y, x) ? y : x; };
        auto shift = static_cast<unsigned>(a.numbers[1]);
        unsigned chunk = 1U << shift;
        unsigned team = lesser(chunk / length, warp);
        unsigned stretch = greater(chunk, rows * row); /* One warp's. */
        u64 start = grid_thread() / warp * stretch;
        auto size = static_cast<unsigned>(lesser<u64>(count - lesser(start, count), stretch));
        maybe<form> best;
        for (unsigned done = 0; done < size;) {
            weir::run<K, length> x[rows];
            load<ending::ragged>(x, input<0, K>(a) + start, done + (lane() * length), row, size);
#pragma unroll
            for (unsigned r = 0; r < rows; r++) {
                form in_run = less.form_of(x[r][0]);
#pragma unroll
                for (unsigned i = 1; i < length; i++) {
                    in_run = better(in_run, less.form_of(x[r][i]));
                }
                best.append(in_run, better);
                unsigned first = done + (lane() * length);
                done += row;
                if ((done & (chunk - 1)) == 0 || done >= size) {
                    form winner = fold_lanes(best.value, team, team, better);
                    if ((lane() & (team - 1)) == 0 && first < size) {
                        auto number = static_cast<u32>((start + first) >> shift);
                        static_cast<form *>(a.out[0])[number] = winner;
                        static_cast<u32 *>(a.out[1])[number] = number;
                    }
                    best.has = false;
                }
            }
        }
        if (grid_thread() == 0) {
            static_cast<top_sizes *>(a.result)->chunks = chunks_in(a, count);
            static_cast<top_sizes *>(a.result)->chosen = lesser(chunks_in(a, count), a.numbers[0]);
        }
    }

    /**
     * Copies the chunks whose rising numbers are in the scratch to out[0], and their elements'
     * indices, of numbers[2] bytes, to out[1]. Without scratch it copies everything.
     */
    static WEIR_INLINE void copy_candidates(const arguments &a, u64 count) {
        const u32 *chosen = static_cast<const u32 *>(a.scratch);
        u64 end = chosen ? lesser(chunks_in(a, count), a.numbers[0]) << a.numbers[1] : count;
        u64 i = grid_thread();
        if (i < end) {
            u64 within = i & ((u64{1} << a.numbers[1]) - 1);
            u64 index = chosen ? (u64{chosen[i >> a.numbers[1]]} << a.numbers[1]) + within : i;
            if (index < count) {
                static_cast<K *>(a.out[0])[i] = input<0, K>(a)[index];
                put_index(a.out[1], a.numbers[2], i, index);
            }
            /* Only the last chunk can be short. */
            if (index == count - 1 || (i == end - 1 && index < count)) {
                static_cast<top_sizes *>(a.result)->candidates = i + 1;
            }
        } else if (i == 0) {
            static_cast<top_sizes *>(a.result)->candidates = 0;
        }
    }

    /**
     * Copies the first k of the sorted candidates in the scratch to out[0]. Their indices are at
     * in[1], and go to out[1], where they have numbers[1] bytes.
     */
    static WEIR_INLINE void write_results(const arguments &a, u64 count) {
        u64 i = grid_thread();
        if (i < lesser(count, a.numbers[0]) && a.out[0]) {
            static_cast<K *>(a.out[0])[i] = static_cast<const K *>(a.scratch)[i];
        }
        if (i < lesser(count, a.numbers[0]) && a.out[1]) {
            put_index(a.out[1], a.numbers[1], i,
                      a.numbers[2] == 4 ? static_cast<const u32 *>(a.in[1])[i]
                                        : static_cast<const u64 *>(a.in[1])[i]);
        }
    }

    /** `value` says which step. */
    static WEIR_INLINE void run(const arguments &a) {
        if (a.value[0] == KERNEL_TOP_WINNERS) {
            find_winners(a, count_of(a));
        } else if (a.value[0] == KERNEL_TOP_CANDIDATES) {
            copy_candidates(a, count_of(a));
        } else {
            write_results(a, count_of(a));
        }
    }
};

} // namespace
} // namespace weir

#endif
