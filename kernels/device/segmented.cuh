/**
 * segmented_reduce: out[0][s] combines the start in `value` and the elements of in[0] between
 * offsets s and s + 1 of in[1]. The offsets have numbers[1] bytes, and are kept within the
 * numbers[2] elements.
 *
 * Think of the work as one path: a step for each element, and numbers[0] steps at the end of each
 * segment. Every block takes an equal share of that path, whatever the segments' lengths. It brings
 * its elements through shared memory a tile at a time, and a thread finishes each segment that ends
 * in the tile. What a block has of a segment that ends later, it leaves in a slot.
 */
#ifndef WEIR_KERNELS_SEGMENTED_CUH
#define WEIR_KERNELS_SEGMENTED_CUH

#include "kernels/device/inputs.cuh"
#include "kernels/device/operators.cuh"

namespace weir {
namespace {

/**
 * A tile in shared memory, with a tree of totals above it: one for each run, for each 8 runs and
 * for each 64. So one thread can fold any stretch of it in a few dozen steps.
 */
template <class A, class T> struct summed_tile {
    static constexpr unsigned length = run_for<A>();
    static constexpr unsigned rows = KERNEL_SEGMENTED_ROWS(sizeof(T));
    static constexpr unsigned runs = threads * rows;
    static constexpr unsigned size = runs * length;
    static constexpr unsigned fan = 8;

    u128 elements[length > 1 ? runs : 1];
    T totals[runs + (runs / fan) + (runs / fan / fan)];

    /** For the whole block. */
    template <class Op> WEIR_INLINE void fill(const run<A, length> (&x)[rows], const Op &op) {
#pragma unroll
        for (unsigned r = 0; r < rows; r++) {
            T total = static_cast<T>(x[r][0]);
#pragma unroll
            for (unsigned i = 1; i < length; i++) {
                total = op(total, static_cast<T>(x[r][i]));
            }
            totals[(r * threads) + threadIdx.x] = total;
            if constexpr (length > 1) {
                elements[(r * threads) + threadIdx.x] = bits_as<u128>(x[r]);
            }
        }
        __syncthreads();
        if (threadIdx.x < runs / fan) { /* Whole warps. */
            T total = totals[threadIdx.x * fan];
#pragma unroll
            for (unsigned i = 1; i < fan; i++) {
                total = op(total, totals[(threadIdx.x * fan) + i]);
            }
            totals[runs + threadIdx.x] = total;
            total = fold_lanes(total, fan, fan, op);
            if (threadIdx.x % fan == 0) {
                totals[runs + (runs / fan) + (threadIdx.x / fan)] = total;
            }
        }
        __syncthreads();
    }

    template <class E, class Op>
    static WEIR_INLINE void add(maybe<T> &total, const E *from, unsigned low, unsigned high,
                                const Op &op) {
#pragma unroll 1
        for (; low < high; low++) {
            total.append(static_cast<T>(from[low]), op);
        }
    }

    /**
     * Adds the ends of a stretch that fill no whole group, and returns whether groups are left.
     * The stretch is then in those groups.
     */
    template <unsigned group, class E, class Op>
    static WEIR_INLINE bool add_ends(maybe<T> &total, const E *from, unsigned &low, unsigned &high,
                                     const Op &op) {
        bool is_short = high - low < 2 * group;
        unsigned first_group = (low + group - 1) / group;
        add(total, from, low, is_short ? high : first_group * group, op);
        if (is_short) {
            return false;
        }
        add(total, from, high / group * group, high, op);
        low = first_group;
        high /= group;
        return true;
    }

    template <class Op> WEIR_INLINE maybe<T> fold(unsigned low, unsigned high, const Op &op) const {
        maybe<T> total;
        if ((length == 1 ||
             add_ends<length>(total, reinterpret_cast<const A *>(elements), low, high, op)) &&
            add_ends<fan>(total, totals, low, high, op) &&
            add_ends<fan>(total, totals + runs, low, high, op)) {
            add(total, totals + runs + (runs / fan), low, high, op);
        }
        return total;
    }
};

template <class A, class T, class Op> struct segmented {
    using tile = summed_tile<A, T>;
    /** Segments that a thread looks at together. */
    static constexpr unsigned batch = sizeof(T) <= 16 ? 4 : 1;

    /** A place on the path. */
    struct place {
        u64 segment, element;
    };

    /** What a block leaves for later ones. */
    struct leftover {
        T total;
        bool has_total, saw_offsets_fall;
    };

    const arguments &a;
    closed<T, Op> op;
    u64 segments, first_element, share;
    /* Thread 0 keeps these: the open segment so far, and the block's part of its first segment. */
    maybe<T> open, head;
    bool saw_offsets_fall = false;

    WEIR_INLINE explicit segmented(const arguments &a) : a(a), op(a), segments(count_of(a)) {
    }

    WEIR_INLINE u64 offset(u64 i) const {
        using wide =
            either<is_array<A>, u64, none>; /* Dependent, so that reader<1> is read late. */
        if constexpr (!is_plain<1, wide>) {
            return lesser(input<1, wide>(a)[i], a.numbers[2]);
        }
        return lesser(a.numbers[1] == 4 ? static_cast<const u32 *>(a.in[1])[i]
                                        : static_cast<const u64 *>(a.in[1])[i],
                      a.numbers[2]);
    }

    WEIR_INLINE u64 steps_before(u64 segment) const {
        return offset(segment) - first_element + (segment * a.numbers[0]);
    }

    /** For a whole warp. */
    WEIR_INLINE place start_of(unsigned block) const {
        if (block == 0 || block == gridDim.x) {
            return block == 0 ? place{0, first_element} : place{segments, offset(segments)};
        }
        u64 steps = block * share;
        u64 segment =
            first_failing(u64{0}, segments, [&](u64 s) { return steps_before(s + 1) <= steps; });
        u64 element = first_element + steps - (segment * a.numbers[0]);
        return {segment, lesser(element, offset(lesser(segment + 1, segments)))};
    }

    WEIR_INLINE void write(u64 segment, const maybe<T> &total) const {
        static_cast<T *>(a.out[0])[segment] =
            total.has ? op(value_of<T>(a), total.value) : value_of<T>(a);
    }

    /** The block's own elements in the tile that starts at element `start`. */
    struct window {
        u64 start;
        unsigned low, high;
        bool is_last;

        WEIR_INLINE unsigned place_of(u64 element) const {
            return element < start + low ? low : lesser<u64>(element - start, high);
        }
    };

    /** Finishes a batch of segments from `next` on, or those that end here. Returns how many. */
    WEIR_INLINE unsigned finish_batch(const tile &t, window w, u64 next, place from, place to) {
        u64 begins[batch];
        u64 ends[batch];
#pragma unroll
        for (unsigned r = 0; r < batch; r++) {
            u64 segment = next + (r * threads) + threadIdx.x;
            begins[r] = offset(lesser(segment, to.segment));
            ends[r] = offset(lesser(segment + 1, to.segment));
        }
        unsigned finished = 0;
#pragma unroll
        for (unsigned r = 0; r < batch; r++) {
            u64 segment = next + (r * threads) + threadIdx.x;
            bool ends_here = segment < to.segment && (w.is_last || ends[r] <= w.start + w.high);
            saw_offsets_fall |= ends[r] < begins[r];
            if (ends_here) {
                unsigned high = w.place_of(ends[r]);
                maybe<T> total = t.fold(lesser(w.place_of(begins[r]), high), high, op);
                if (r == 0 && threadIdx.x == 0) {
                    total = optional(op)(open, total);
                    open.has = false;
                }
                if (r == 0 && segment == from.segment && blockIdx.x > 0) {
                    head = total;
                } else {
                    write(segment, total);
                }
            }
            finished += __syncthreads_count(ends_here);
            if (finished < (r + 1) * threads) {
                break;
            }
        }
        return finished;
    }

    WEIR_INLINE void walk(place from, place to) {
        __shared__ tile t;
        weir::run<A, tile::length> x[tile::rows];
        auto fetch = [&](u64 start) {
            if (start < to.element) {
                load<ending::ragged>(x, input<0, A>(a), start + (threadIdx.x * tile::length),
                                     threads * tile::length, to.element);
            }
        };
        window w = {from.element / tile::length * tile::length,
                    static_cast<unsigned>(from.element % tile::length), 0, false};
        fetch(w.start);
        for (u64 next = from.segment; !w.is_last; w.start += tile::size, w.low = 0) {
            w.is_last = to.element - w.start <= tile::size;
            w.high = lesser<u64>(to.element - w.start, tile::size);
            if (w.high > 0) {
                t.fill(x, op);
            }
            fetch(w.start + tile::size);
            for (unsigned finished = batch * threads; finished == batch * threads;
                 next += finished) {
                finished = finish_batch(t, w, next, from, to);
            }
            if (threadIdx.x == 0) {
                open = optional(op)(open, t.fold(w.place_of(offset(next)), w.high, op));
            }
            __syncthreads();
        }
    }

    /** Finishes the block's first segment, with what the blocks before it have of that. */
    WEIR_INLINE void finish_head(u64 segment) const {
        maybe<T> earlier;
        for (u64 block = lesser<u64>(steps_before(segment) / share, blockIdx.x) + threadIdx.x;
             block < blockIdx.x; block += threads) {
            leftover left = slot<leftover>(a, block).await();
            earlier = optional(op)(earlier, maybe<T>{left.total, left.has_total});
        }
        earlier = fold_block(maybe<maybe<T>>{earlier, true}, optional(op)).value;
        if (threadIdx.x == 0) {
            write(segment, optional(op)(earlier, head));
        }
    }

    /** Offsets that fall make no path. The last block then does all segments again, by itself. */
    WEIR_INLINE void redo_if_offsets_fall() const {
        bool fall = saw_offsets_fall;
        for (unsigned block = threadIdx.x; block < blockIdx.x; block += threads) {
            fall |= slot<leftover>(a, block).await().saw_offsets_fall;
        }
        if (!__syncthreads_or(fall)) {
            return;
        }
        for (unsigned block = threadIdx.x; block < blockIdx.x; block += threads) {
            slot<leftover>(a, gridDim.x + block).template await<true>();
        }
        __syncthreads();
#pragma unroll 1
        for (u64 segment = threadIdx.x / warp; segment < segments; segment += warps) {
            maybe<T> total;
#pragma unroll 1
            for (u64 i = offset(segment) + lane(), end = offset(segment + 1); i < end; i += warp) {
                total.append(static_cast<T>(input<0, A>(a)[i]), op);
            }
            total = fold_lanes(total, warp, warp, optional(op));
            if (lane() == 0) {
                write(segment, total);
            }
        }
    }

    static WEIR_INLINE void run(const arguments &a) {
        __shared__ place ends[2];
        segmented s(a);
        s.first_element = s.offset(0);
        s.share = (s.steps_before(s.segments) / gridDim.x) + 1;
        if (unsigned end = threadIdx.x / warp; end < 2) {
            place found = s.start_of(blockIdx.x + end);
            if (lane() == 0) {
                ends[end] = found;
            }
        }
        __syncthreads();
        place from = ends[0];
        place to = {greater(ends[1].segment, from.segment), greater(ends[1].element, from.element)};
        s.walk(from, to);
        s.saw_offsets_fall = __syncthreads_or(s.saw_offsets_fall);
        bool is_last = blockIdx.x == gridDim.x - 1;
        if (threadIdx.x == 0 && !is_last) {
            slot<leftover>(a, blockIdx.x).put({s.open.value, s.open.has, s.saw_offsets_fall});
        }
        if (blockIdx.x > 0 && from.segment < to.segment) {
            s.finish_head(from.segment);
        }
        if (is_last) {
            s.redo_if_offsets_fall();
        } else if (threadIdx.x == 0) { /* A second slot says that all its writes are done. */
            fence_device();
            slot<leftover>(a, gridDim.x + blockIdx.x).put({});
        }
    }
};

template <class A, class T, class Op>
constexpr unsigned sharing<segmented<A, T, Op>> = sizeof(T) <= 8 ? 3 : 0;

} // namespace
} // namespace weir

#endif
