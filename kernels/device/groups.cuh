/**
 * reduce_by_group: out[0][g] combines the start in `value` and each value in in[1] whose key in
 * in[0] is g. There are numbers[0] groups, and keys from numbers[1] up are skipped.
 *
 * A user's operator need have no identity, so each total in shared memory has a mark that says
 * whether it holds anything yet.
 */
#ifndef WEIR_KERNELS_GROUPS_CUH
#define WEIR_KERNELS_GROUPS_CUH

#include "kernels/device/inputs.cuh"
#include "kernels/device/operators.cuh"

namespace weir {
namespace {

constexpr u32 no_group = ~0U;

/** Calls add(group, value) for this block's elements. The lanes of a warp always call together. */
template <class K, class T, bool wide, class Add>
WEIR_INLINE void for_each_keyed(const arguments &a, Add add) {
    constexpr unsigned length = wide ? lesser(run_for<K, T>(), 4U) : 1;
    constexpr unsigned rows = KERNEL_GROUP_ROWS(sizeof(T), wide);
    constexpr u64 stride = u64{threads} * length;
    u64 count = count_of(a);
    for (u64 start = blockIdx.x * stride * rows; start < count;
         start += gridDim.x * stride * rows) {
        u64 first = start + (threadIdx.x * length);
        run<K, length> keys[rows];
        run<T, length> values[rows];
        load<ending::ragged>(values, input<1, T>(a), first, stride, count);
        load<ending::ragged>(keys, input<0, K>(a), first, stride, count);
#pragma unroll
        for (unsigned i = 0; i < rows * length; i++) {
            K key = keys[i / length][i % length];
            bool counts =
                first + (i / length * stride) + (i % length) < count && key < a.numbers[1];
            add(counts ? static_cast<u32>(key) : no_group, values[i / length][i % length]);
        }
    }
}

/**
 * For a whole warp. Of the lanes with one group, the lowest gets the total of all their values,
 * and true.
 */
template <class T, class Op> WEIR_INLINE bool fold_peers(u32 group, T &value, const Op &op) {
    unsigned peers = __match_any_sync(~0U, group);
    unsigned rank = __popc(peers & ((1U << lane()) - 1));
    bool leads = rank == 0 && group != no_group;
    /* In each round the peers of odd rank hand their totals down, and drop out. */
    for (unsigned above = group == no_group ? 0 : peers & (~1U << lane()); __any_sync(~0U, above);
         rank /= 2) {
        int next = __ffs(static_cast<int>(above)) - 1;
        T theirs = shuffle(value, [=](u32 each) { return __shfl_sync(~0U, each, next); });
        value = above ? op(value, theirs) : value;
        above &= __ballot_sync(~0U, rank % 2 == 0);
    }
    return leads;
}

/**
 * For groups so few that each warp has room for all their totals, numbers[2] times over. No atomics
 * are needed, so floating-point results repeat.
 *
 * Each of several blocks leaves its totals in the scratch, and the other form joins those. There
 * numbers[2] is how many blocks that was.
 */
template <class K, class T, class Op, bool wide> struct group_in_warps {
    static constexpr unsigned room = KERNEL_WARP_GROUPS(sizeof(T));

    struct table {
        T totals[room];
        bool has[room];

        WEIR_INLINE void add(unsigned i, const T &value, const closed<T, Op> &op) {
            if (has[i]) {
                totals[i] = op(totals[i], value);
            } else {
                totals[i] = value;
                has[i] = true;
            }
        }
    };

    static WEIR_INLINE void write(const arguments &a, u64 group, const maybe<T> &total) {
        const closed<T, Op> op(a);
        static_cast<T *>(a.out[0])[group] =
            total.has ? op(value_of<T>(a), total.value) : value_of<T>(a);
    }

    /** A block for each group. */
    static WEIR_INLINE void join_blocks(const arguments &a) {
        const closed<T, Op> op(a);
        const auto *partial =
            static_cast<const maybe<T> *>(a.scratch) + (blockIdx.x * a.numbers[2]);
        maybe<T> total;
        for (unsigned block = threadIdx.x; block < a.numbers[2]; block += threads) {
            total = optional(op)(total, partial[block]);
        }
        total = fold_block(maybe<maybe<T>>{total, true}, optional(op)).value;
        if (threadIdx.x == 0) {
            write(a, blockIdx.x, total);
        }
    }

    /** Lanes that share a copy take turns at it. A single copy gets one total for each group. */
    static WEIR_INLINE void fill(const arguments &a, table &own, unsigned copies) {
        const closed<T, Op> op(a);
        for_each_keyed<K, T, wide>(a, [&](u32 group, T value) {
            if (copies == 1) {
                if (fold_peers(group, value, op)) {
                    own.add(group, value, op);
                }
                __syncwarp();
                return;
            }
#pragma unroll 1
            for (unsigned first = 0; first < warp; first += copies) {
                if (unsigned copy = lane() - first; copy < copies && group != no_group) {
                    own.add((group * copies) + copy, value, op);
                }
                __syncwarp();
            }
        });
    }

    static WEIR_INLINE void run(const arguments &a) {
        __shared__ table tables[warps];
        if (a.flags & KERNEL_OTHER_FORM) {
            join_blocks(a);
            return;
        }
        const closed<T, Op> op(a);
        table &own = tables[threadIdx.x / warp];
        auto groups = static_cast<unsigned>(a.numbers[0]);
        auto copies = static_cast<unsigned>(a.numbers[2]);
        for (unsigned i = lane(); i < groups * copies; i += warp) {
            own.has[i] = false;
        }
        __syncwarp();
        fill(a, own, copies);
        for (unsigned half = copies / 2; half > 0; half /= 2) {
            for (unsigned i = lane(); i < groups * half; i += warp) {
                unsigned at = (i / half * copies) + (i % half);
                if (own.has[at + half]) {
                    own.add(at, own.totals[at + half], op);
                }
            }
            __syncwarp();
        }
        __syncthreads();
        for (unsigned group = threadIdx.x; group < groups; group += threads) {
            maybe<T> total;
            for (const table &each : tables) {
                if (each.has[group * copies]) {
                    total.append(each.totals[group * copies], op);
                }
            }
            if (gridDim.x == 1) {
                write(a, group, total);
            } else {
                static_cast<maybe<T> *>(a.scratch)[(group * gridDim.x) + blockIdx.x] = total;
            }
        }
    }
};

/** atomicAdd() would fetch the old value too. */
template <class T> WEIR_INLINE void add_and_forget(T *to, T value) {
    if constexpr (same<T, f32>) {
        asm volatile("red.relaxed.gpu.global.add.f32 [%0], %1;" ::"l"(to), "f"(value));
    } else if constexpr (same<T, f64>) {
        asm volatile("red.relaxed.gpu.global.add.f64 [%0], %1;" ::"l"(to), "d"(value));
    } else if constexpr (sizeof(T) == 4) {
        asm volatile("red.relaxed.gpu.global.add.u32 [%0], %1;" ::"l"(to), "r"(value));
    } else {
        asm volatile("red.relaxed.gpu.global.add.u64 [%0], %1;" ::"l"(to), "l"(value));
    }
}

/** Combines a value into a group's total in the output, which other blocks may be changing. */
template <class T, class Op>
WEIR_INLINE void add_to_output(const arguments &a, u32 group, const T &value,
                               const closed<T, Op> &op) {
    T *total = static_cast<T *>(a.out[0]) + group;
    if constexpr (!__is_class(T) && (sizeof(T) == 4 || sizeof(T) == 8)) {
        if constexpr (same<Op, plus<T>>) {
            /* The atomic add of floats drops subnormal numbers, which only tiny values can miss. */
            if (!same<T, f32> || value == 0 || fabsf(value) > 0x1p-100F) {
                add_and_forget(total, value);
                return;
            }
        }
        auto *bits = reinterpret_cast<word<sizeof(T)> *>(total);
        for (auto seen = *static_cast<volatile word<sizeof(T)> *>(bits);;) {
            auto expected = seen;
            auto wanted = bits_as<word<sizeof(T)>>(op(bits_as<T>(seen), value));
            if (wanted == seen || (seen = atomicCAS(bits, seen, wanted)) == expected) {
                return;
            }
        }
    } else {
        u32 *lock = static_cast<u32 *>(a.scratch) + (group % KERNEL_GROUP_LOCKS);
        for (bool done = false; !done;) {
            if (atomicExch(lock, 1) == 0) {
                fence_device();
                *total = op(*total, value);
                fence_device();
                atomicExch(lock, 0);
                done = true;
            }
        }
    }
}

/**
 * For any number of groups. A block's shared memory is a cache of totals, in which each group has
 * one place. It goes to the output when another group takes that place. So a frequent key costs few
 * atomics there, and its float total is not worn down by millions of small additions.
 *
 * The other form comes first, and sets every total to the start. The scratch holds zeroed locks,
 * unless the totals are numbers of 32 or 64 bits.
 */
template <class K, class T, class Op, bool wide> struct group_by_atomics {
    static constexpr unsigned room = KERNEL_BLOCK_GROUPS(sizeof(T));
    static constexpr u32 locked = no_group - 1;
    static constexpr unsigned turns_between_moves = 8;

    struct cache {
        T totals[room];
        u32 owners[room]; /**< A group, no_group, or `locked` while a lane has the place. */

        WEIR_INLINE bool may_have(u32 group) const {
            u32 owner = static_cast<const volatile u32 &>(owners[group % room]);
            return owner == group || owner >= locked;
        }

        WEIR_INLINE bool try_add(const arguments &a, u32 group, const T &value,
                                 const closed<T, Op> &op) {
            unsigned i = group % room;
            auto address = static_cast<u32>(__cvta_generic_to_shared(&owners[i]));
            u32 owner = 0;
            asm volatile("atom.acquire.cta.shared.exch.b32 %0, [%1], %2;"
                         : "=r"(owner)
                         : "r"(address), "r"(locked)
                         : "memory");
            if (owner == locked) {
                return false;
            }
            T before = totals[i];
            totals[i] = owner == group ? op(before, value) : value;
            asm volatile("st.release.cta.shared.b32 [%0], %1;" ::"r"(address), "r"(group)
                         : "memory");
            if (owner != group && owner != no_group) {
                add_to_output(a, owner, before, op);
            }
            return true;
        }
    };

    static WEIR_INLINE void run(const arguments &a) {
        __shared__ cache c;
        const closed<T, Op> op(a);
        if (a.flags & KERNEL_OTHER_FORM) {
            for (u64 group = grid_thread(); group < a.numbers[0]; group += grid_threads()) {
                static_cast<T *>(a.out[0])[group] = value_of<T>(a);
            }
            return;
        }
        for (unsigned i = threadIdx.x; i < room; i += threads) {
            c.owners[i] = no_group;
        }
        __syncthreads();
        unsigned turn = 0;
        for_each_keyed<K, T, wide>(a, [&](u32 group, T value) {
            /* A group that is not in the cache is mostly a rare one, so it only now and then moves
             * in. */
            if (turn++ % turns_between_moves > 0 && group != no_group && !c.may_have(group)) {
                add_to_output(a, group, value, op);
                group = no_group;
            }
            /* Lanes that find their place taken join their values, and then try again. */
#pragma unroll 1
            while (true) {
                if (group != no_group && c.try_add(a, group, value, op)) {
                    group = no_group;
                }
                if (__all_sync(~0U, group == no_group)) {
                    return;
                }
                group = fold_peers(group, value, op) ? group : no_group;
            }
        });
        __syncthreads();
        for (unsigned i = threadIdx.x; i < room; i += threads) {
            if (c.owners[i] != no_group) {
                add_to_output(a, c.owners[i], c.totals[i], op);
            }
        }
    }
};

} // namespace
} // namespace weir

#endif
