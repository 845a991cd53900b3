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

#include "kernels/device/operators.cuh"
#include "kernels/device/summed_tile.cuh"

namespace weir {
namespace {

template <class A, class T, class Op> struct segmented {
    using tile = summed_tile<A, T>;
    /** The segments that a thread looks at together. */
    static constexpr unsigned rows = sizeof(T) <= 16 ? 4 : 1;
    /** Up to this length a plain loop is quicker than the tile's tree. */
    static constexpr unsigned short_segment = 12;

    /** A place on the path. */
    struct place {
        u64 segment, element;
    };

    /** A total that may be empty, in a form that shared memory and slots can hold. */
    struct partial {
        T value;
        bool has, offsets_fall;

        WEIR_INLINE maybe<T> total() const {
            return {value, has};
        }
    };

    struct storage {
        tile elements;
        place ends[2];
        u64 share;        /**< The steps that each block takes. */
        u64 open;         /**< The first segment that is not finished. */
        partial carry[2]; /**< What the tiles so far have of it. Tiles use the two in turn. */
        partial head;     /**< The block's part of its first segment, if that began before it. */
    };

    /** The block's own elements in the tile that starts at element `start`. */
    struct window {
        u64 start;
        unsigned low, high;
        bool is_last;
        unsigned turn;
    };

    const arguments &a;
    storage &shared;
    closed<T, Op> op;
    bool offsets_fall = false;

    WEIR_INLINE segmented(const arguments &a, storage &shared) : a(a), shared(shared), op(a) {
    }

    /** Calls `use` with a pointer to the offsets. */
    template <class Use> WEIR_INLINE auto with_offsets(Use use) const {
        using wide =
            either<is_array<A>, u64, none>; /* Dependent, so that reader<1> is read late. */
        if constexpr (is_plain<1, wide>) {
            if (a.numbers[1] == 4) {
                return use(static_cast<const u32 *>(a.in[1]));
            }
        }
        return use(input<1, wide>(a));
    }

    WEIR_INLINE u64 offset(u64 i) const {
        return lesser(with_offsets([i](auto offsets) -> u64 { return offsets[i]; }), a.numbers[2]);
    }

    /** Where a block's share begins. For a whole warp. */
    WEIR_INLINE place start_of(unsigned block) const {
        u64 segments = count_of(a);
        u64 weight = a.numbers[0];
        /* Equal segments would put it among these. Their loads cost no round trip of their own. */
        u64 near = segments / gridDim.x * block + (segments % gridDim.x * block / gridDim.x);
        near -= lesser<u64>(near, warp / 2);
        u64 near_end = offset(lesser(near + lane() + 1, segments));
        u64 first = offset(0);
        u64 last = offset(segments);
        u64 share = ((last - first + (segments * weight)) / gridDim.x) + 1;
        if (threadIdx.x == 0) {
            shared.share = share;
        }
        if (block == 0 || block == gridDim.x) {
            return block == 0 ? place{0, first} : place{segments, last};
        }
        u64 steps = block * share;
        auto has_ended = [&](u64 segment, u64 end) {
            return end - first + ((segment + 1) * weight) <= steps;
        };
        unsigned ended = __popc(
            __ballot_sync(~0U, near + lane() < segments && has_ended(near + lane(), near_end)));
        u64 segment =
            first_failing(ended > 0 ? near + ended : 0, ended < warp ? near + ended : segments,
                          [&](u64 s) { return has_ended(s, offset(s + 1)); });
        u64 begin = offset(segment);
        u64 element =
            lesser(first + steps - (segment * weight), offset(lesser(segment + 1, segments)));
        /* A little more work is quicker than a wait for the block before. */
        return {segment, element - begin <= share / 4 ? begin : element};
    }

    WEIR_INLINE void write(u64 segment, const maybe<T> &total) const {
        static_cast<T *>(a.out[0])[segment] =
            total.has ? op(value_of<T>(a), total.value) : value_of<T>(a);
    }

    /** A segment's elements in the tile. */
    struct stretch {
        unsigned low, high;
        enum : unsigned { later, ends_here, stays_open } fate;
    };

    /**
     * Where segments `next + i` lie, for this thread's rows. Segment `next + left` is a later
     * block's to finish.
     */
    template <class Pointer>
    WEIR_INLINE void locate(stretch (&found)[rows], Pointer offsets, window w, u64 next,
                            unsigned left) {
        using O = decltype(+offsets[0]);
        auto start = static_cast<O>(w.start);
        O limit = start + w.high;
        offsets = offsets + next;
#pragma unroll
        for (unsigned r = 0; r < rows; r++) {
            unsigned i = (r * threads) + threadIdx.x;
            O begin = offsets[lesser(i, left)];
            O end = offsets[lesser(i + 1, left)];
            offsets_fall |= end < begin;
            bool ends = i < left && (end <= limit || w.is_last);
            bool begins = i <= left && (begin <= limit || w.is_last);
            auto fate = begins ? stretch::stays_open : stretch::later;
            found[r] = {
                static_cast<unsigned>(lesser(greater<O>(begin, start + w.low), limit) - start),
                i < left ? static_cast<unsigned>(lesser(end, limit) - start) : w.high,
                ends ? stretch::ends_here : fate};
        }
    }

    /** Any segment: a long one, the tile's first, which may have begun before it, or its last. */
    WEIR_INLINE void fold_stretch(stretch s, u64 segment, bool is_first, window w, bool is_head) {
        maybe<T> total = shared.elements.fold(s.low, lesser(s.high, w.high), op);
        if (is_first) {
            total = optional(op)(shared.carry[w.turn].total(), total);
        }
        if (s.fate == stretch::stays_open) {
            shared.open = segment;
            shared.carry[w.turn ^ 1] = {total.value, total.has, false};
        } else if (is_head) {
            shared.head = {total.value, total.has, false};
        } else {
            write(segment, total);
        }
    }

    /** Finishes the segments that end in the tile, from `open` on. */
    WEIR_INLINE void finish_segments(window w, u64 open, u64 head) {
        for (u64 next = open;; next += rows * threads) {
            u64 left = shared.ends[1].segment - next;
            stretch found[rows];
            with_offsets([&](auto offsets) {
                locate(found, offsets, w, next, lesser<u64>(left, rows * threads));
            });
            T *out = static_cast<T *>(a.out[0]) + next + threadIdx.x;
            bool is_first = next == open && threadIdx.x == 0;
            bool is_open = false;
            unsigned others = 0;
#pragma unroll
            for (unsigned r = 0; r < rows; r++) {
                stretch s = found[r];
                if (s.fate == stretch::ends_here && s.high - s.low <= short_segment &&
                    (r > 0 || !is_first)) {
                    out[r * threads] = shared.elements.append(value_of<T>(a), s.low, s.high, op);
                } else if (s.fate != stretch::later) {
                    others |= 1U << r;
                    is_open |= s.fate == stretch::stays_open;
                }
            }
#pragma unroll 1
            for (; others; others &= others - 1) {
                unsigned row = __ffs(static_cast<int>(others)) - 1;
                stretch s = found[0];
#pragma unroll
                for (unsigned r = 1; r < rows; r++) {
                    s = r == row ? found[r] : s;
                }
                u64 segment = next + (row * threads) + threadIdx.x;
                fold_stretch(s, segment, is_first && row == 0, w, segment == head);
            }
            if (__syncthreads_or(is_open) || left < rows * threads) {
                return;
            }
        }
    }

    /** Returns what the block has of the segment that is open at its end. */
    WEIR_INLINE partial walk(u64 head) {
        u64 end = shared.ends[1].element;
        u64 first = shared.ends[0].element;
        window w = {first / tile::length * tile::length,
                    static_cast<unsigned>(first % tile::length), 0, false, 0};
        for (; !w.is_last; w.start += tile::size, w.low = 0, w.turn ^= 1) {
            u64 open = shared.open;
            w.is_last = end - w.start <= tile::size;
            w.high = lesser<u64>(end - w.start, tile::size);
            shared.elements.fill(input<0, A>(a) + w.start, w.high, op);
            finish_segments(w, open, head);
        }
        return shared.carry[w.turn];
    }

    /** Finishes the block's first segment, with what the blocks before it have of that. */
    WEIR_INLINE void finish_head(u64 segment) const {
        u64 steps_before = offset(segment) - offset(0) + (segment * a.numbers[0]);
        maybe<T> earlier;
        for (u64 block = lesser<u64>(steps_before / shared.share, blockIdx.x) + threadIdx.x;
             block < blockIdx.x; block += threads) {
            earlier = optional(op)(earlier, slot<partial>(a, block).await().total());
        }
        earlier = fold_block(maybe<maybe<T>>{earlier, true}, optional(op)).value;
        if (threadIdx.x == 0) {
            write(segment, optional(op)(earlier, shared.head.total()));
        }
    }

    /** Offsets that fall make no path. The last block then does all segments again, by itself. */
    WEIR_INLINE void redo_if_offsets_fall() const {
        bool fall = offsets_fall;
        for (unsigned block = threadIdx.x; block < blockIdx.x; block += threads) {
            fall |= slot<partial>(a, block).await().offsets_fall;
        }
        if (!__syncthreads_or(fall)) {
            return;
        }
        for (unsigned block = threadIdx.x; block < blockIdx.x; block += threads) {
            slot<partial>(a, gridDim.x + block).template await<true>();
        }
        __syncthreads();
#pragma unroll 1
        for (u64 segment = threadIdx.x / warp; segment < count_of(a); segment += warps) {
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
        __shared__ storage shared;
        segmented s(a, shared);
        if (unsigned end = threadIdx.x / warp; end < 2) {
            place found = s.start_of(blockIdx.x + end);
            if (lane() == 0) {
                shared.ends[end] = found;
            }
        }
        __syncthreads();
        place from = shared.ends[0];
        if (threadIdx.x == 0) { /* Only offsets that fall can put the end before the start. */
            shared.ends[1] = {greater(shared.ends[1].segment, from.segment),
                              greater(shared.ends[1].element, from.element)};
            shared.open = from.segment;
            shared.carry[0].has = false;
        }
        bool began_before = from.element > s.offset(from.segment);
        __syncthreads();
        partial open = s.walk(began_before ? from.segment : ~u64{0});
        s.offsets_fall = open.offsets_fall = __syncthreads_or(s.offsets_fall);
        bool is_last = blockIdx.x == gridDim.x - 1;
        if (threadIdx.x == 0 && !is_last) {
            slot<partial>(a, blockIdx.x).put(open);
        }
        if (began_before && shared.ends[0].segment < shared.ends[1].segment) {
            s.finish_head(shared.ends[0].segment);
        }
        if (is_last) {
            s.redo_if_offsets_fall();
        } else if (threadIdx.x == 0) { /* A second slot says that all its writes are done. */
            fence_device();
            slot<partial>(a, gridDim.x + blockIdx.x).put({});
        }
    }
};

template <class A, class T, class Op>
constexpr unsigned sharing<segmented<A, T, Op>> = sizeof(T) <= 8 ? 5 : 0;

} // namespace
} // namespace weir

#endif
