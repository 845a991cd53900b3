/*
 * The radix sort for built-in orders, on CUB's block ranking, a byte a pass.
 *
 * CUB's device sort is a dozen launches, and has kernels for each key type and direction. Here a
 * range that the GPU can hold at once is one launch, a larger one is a launch a pass,
 * and a key's order is an argument. Both ways skip the bytes in which no two keys differ.
 */
#include <cub/block/block_radix_rank.cuh>
#include <cub/block/block_scan.cuh>

#include "kernels/device/reduce.cuh"
#include "kernels/device/teamwork.cuh"
#include "kernels/radix.h"

namespace weir {
namespace {

constexpr unsigned digits = 256;
constexpr unsigned stage_bytes = 44 << 10;

template <class K> struct digit_at {
    using bits = word<sizeof(K)>;
    order<K> keys;
    unsigned shift;

    WEIR_INLINE u32 Digit(bits key) const {
        return static_cast<u32>(keys.key(bits_as<K>(key)) >> shift) % digits;
    }

    /* A key with the highest digit in this pass, to fill up the last tile. */
    WEIR_INLINE bits filler() const {
        if constexpr (is_float<K>) {
            bits minus_infinity = is_short_float<K> ? keys.infinity | top_bit<bits>
                                                    : bits_as<bits>(-static_cast<K>(INFINITY));
            return keys.flip ? (shift + 8 == 8 * sizeof(K)) * minus_infinity : ~bits{0};
        } else {
            return ~keys.flip;
        }
    }
};

/* One tile in one pass: it ranks its keys by digit, and writes them where it is told. */
template <class K, class V, unsigned block, unsigned items> struct radix_tile {
    using bits = word<sizeof(K)>;
    using ranker = cub::BlockRadixRankMatchEarlyCounts<block, 8, false, cub::BLOCK_SCAN_WARP_SCANS>;
    static constexpr unsigned size = block * items;
    static constexpr unsigned widest = sizeof(K) > sizeof(V) ? sizeof(K) : sizeof(V);
    static constexpr unsigned window = size * widest <= stage_bytes ? size : size / 2;

    struct storage {
        union {
            typename ranker::TempStorage ranking;
            bits keys[window];
            V values[window];
        };
        u64 shifts[digits]; /* From a key's rank in the tile to its place in the output. */
    };

    storage &shared;
    digit_at<K> digit;
    unsigned count;
    bits keys[items];
    V values[items];
    int ranks[items];
    int first_rank[1]; /* Of this thread's digit. */

    template <class T> WEIR_INLINE void fetch(T (&to)[items], const T *from, T filler) const {
        unsigned first = (threadIdx.x / warp * warp * items) + lane();
#pragma unroll
        for (unsigned j = 0; j < items; j++) {
            to[j] = count == size || first + (j * warp) < count ? from[first + (j * warp)] : filler;
        }
    }

    WEIR_INLINE void fetch_values(const void *from, u64 start) {
        if constexpr (is_array<V>) {
            fetch(values, static_cast<const V *>(from) + start, V{});
        }
    }

    /* Tells each of the first 256 threads how often its digit comes, as early as that is known. */
    template <class Counted> WEIR_INLINE void rank(const void *from, u64 start, Counted counted) {
        fetch(keys, static_cast<const bits *>(from) + start, digit.filler());
        ranker(shared.ranking).RankKeys(keys, ranks, digit, first_rank, [&](int (&bins)[1]) {
            if (threadIdx.x < digits) {
                counted(bins[0] - (threadIdx.x == digits - 1 ? size - count : 0));
            }
        });
        __syncthreads();
    }

    /* A bit for each byte in which one of this thread's keys differs from `other`. */
    WEIR_INLINE unsigned bytes_unlike(bits other) const {
        unsigned first = (threadIdx.x / warp * warp * items) + lane();
        bits wanted = digit.keys.key(bits_as<K>(other));
        bits unlike = 0;
#pragma unroll
        for (unsigned j = 0; j < items; j++) {
            unlike |= first + (j * warp) < count ? digit.keys.key(bits_as<K>(keys[j])) ^ wanted : 0;
        }
        unsigned bytes = 0;
#pragma unroll
        for (unsigned i = 0; i < sizeof(K); i++) {
            bytes |= static_cast<unsigned>(static_cast<u8>(unlike >> (8 * i)) != 0) << i;
        }
        return bytes;
    }

    template <class T> WEIR_INLINE void stage(T *to, const T (&from)[items], unsigned first) const {
#pragma unroll
        for (unsigned j = 0; j < items; j++) {
            if (window == size || ranks[j] - first < window) {
                to[ranks[j] - first] = from[j];
            }
        }
    }

    WEIR_INLINE void scatter_values(V *out, const u8 (&seen)[window / block], unsigned first) {
        __syncthreads();
        stage(shared.values, values, first);
        __syncthreads();
#pragma unroll
        for (unsigned j = 0; j < window / block; j++) {
            if (unsigned i = threadIdx.x + (j * block); count == size || first + i < count) {
                out[shared.shifts[seen[j]] + first + i] = shared.values[i];
            }
        }
    }

    /*
     * `place` gives each of the first 256 threads where its digit's keys go. `values_due` may fetch
     * the values as late as that, when the keys no longer need their registers.
     */
    template <class Place, class Due>
    WEIR_INLINE void scatter(void *keys_out, void *values_out, Place place, Due values_due) {
#pragma unroll
        for (unsigned first = 0; first < size; first += window) {
            stage(shared.keys, keys, first);
            if (first == 0) {
                u64 position = place();
                if (threadIdx.x < digits) {
                    shared.shifts[threadIdx.x] = position - first_rank[0];
                }
            }
            __syncthreads();
            u8 seen[window / block];
#pragma unroll
            for (unsigned j = 0; j < window / block; j++) {
                unsigned i = threadIdx.x + (j * block);
                bits key = shared.keys[i];
                seen[j] = digit.Digit(key);
                if (count == size || first + i < count) {
                    static_cast<bits *>(keys_out)[shared.shifts[seen[j]] + first + i] = key;
                }
            }
            if constexpr (is_array<V>) {
                if (first == 0) {
                    values_due();
                }
                scatter_values(static_cast<V *>(values_out), seen, first);
            }
            if (first + window < size) {
                __syncthreads();
            }
        }
    }

    static WEIR_INLINE unsigned share_of(u64 count, u64 start) {
        return start < count ? static_cast<unsigned>(lesser<u64>(count - start, size)) : 0;
    }
};

template <unsigned block, class T> WEIR_INLINE T sum_of_lower_digits(T count) {
    using scan = cub::BlockScan<T, block, cub::BLOCK_SCAN_WARP_SCANS>;
    __shared__ typename scan::TempStorage storage;
    scan(storage).ExclusiveSum(count, count);
    return count;
}

/* Where this tile's keys of each digit go, from every tile's counts. A warp reads a tile's at once.
 */
template <unsigned block> WEIR_INLINE u32 place_among_all(const u16 *counts, unsigned own) {
    constexpr unsigned each = digits / warp;
    __shared__ u32 sums[2][digits];
    if (threadIdx.x < digits) {
        sums[0][threadIdx.x] = sums[1][threadIdx.x] = 0;
    }
    u32 all[each] = {};
    u32 earlier[each] = {};
#pragma unroll 8
    for (unsigned tile = threadIdx.x / warp; tile < gridDim.x; tile += block / warp) {
        auto row =
            load_as<u128, run<u16, each>>(counts + (u64{tile} * digits) + (u64{lane()} * each));
#pragma unroll
        for (unsigned i = 0; i < each; i++) {
            all[i] += row[i];
            earlier[i] += tile < own ? row[i] : 0;
        }
    }
    __syncthreads();
#pragma unroll
    for (unsigned i = 0; i < each; i++) {
        atomicAdd(&sums[0][(i * warp) + lane()], all[i]);
        atomicAdd(&sums[1][(i * warp) + lane()], earlier[i]);
    }
    __syncthreads();
    unsigned mine = (threadIdx.x % each * warp) + (threadIdx.x % digits / each);
    return sum_of_lower_digits<block>(threadIdx.x < digits ? sums[0][mine] : 0) + sums[1][mine];
}

/* Sets the bits of all the block's threads at `all`, by way of a zeroed word in shared memory. */
WEIR_INLINE void merge_bits(u32 *all, u32 &here, u32 own) {
    atomicOr(&here, own);
    __syncthreads();
    if (threadIdx.x == 0) {
        atomicOr(all, here);
    }
}

/*
 * All passes, on the keys in out[]. A pass has two phases, which count digits and then move keys.
 *
 * If all blocks run together, each keeps its tile in registers between the two, and so the sort is
 * in place. They then learn in the first phase which bytes differ. Otherwise blocks take tiles from
 * a queue, read each in both phases, and move the keys to the scratch arrays at in[] and back. Keys
 * of one byte then get their pass twice, to end at home.
 */
template <class K, class V, unsigned block, unsigned items>
__global__
__launch_bounds__(block) void sort_at_once(const __grid_constant__ short_arguments passed) {
    using tile = radix_tile<K, V, block, items>;
    __shared__ typename tile::storage shared;
    const auto &a = reinterpret_cast<const arguments &>(passed);
    constexpr unsigned phases = sizeof(K) == 1 ? 4 : 2 * sizeof(K);
    teamwork team(a.scratch, phases);
    __shared__ u32 differing_here;
    u32 *differing = static_cast<u32 *>(a.scratch) + (RADIX_TEAM_BYTES / 2 / sizeof(u32));
    unsigned passes_left = (1U << sizeof(K)) - 1;
    auto first_key = *static_cast<const typename tile::bits *>(a.out[0]);
    if (threadIdx.x == 0) {
        differing_here = 0;
    }
#pragma unroll 1
    while (team.phase < phases) {
        unsigned pass = team.together ? __ffs(static_cast<int>(passes_left)) - 1 : team.phase / 2;
        bool from_home = team.together || pass % 2 == 0;
        bool to_home = team.together || pass % 2 == 1;
        auto side = [&](bool home, int i) { return home ? a.out[i] : const_cast<void *>(a.in[i]); };
        /* A block that starts late counts as if all were together, so the queue has its own counts.
         */
        u16 *counts = static_cast<u16 *>(a.scratch) + (RADIX_TEAM_BYTES / sizeof(u16)) +
                      (team.together ? 0 : gridDim.x * digits);
        u64 start = static_cast<u64>(team.tile) * tile::size;
        tile t{shared,
               {order<K>(a), sizeof(K) == 1 ? 0 : 8 * pass},
               tile::share_of(count_of(a), start)};
        t.fetch_values(side(from_home, 1), start);
        t.rank(side(from_home, 0), start,
               [&](unsigned hits) { counts[(team.tile * digits) + threadIdx.x] = hits; });
        bool learns = sizeof(K) > 1 && team.together && pass == 0;
        if (learns) {
            merge_bits(differing, differing_here, t.bytes_unlike(first_key));
        }
        if (team.phase % 2 == 0 && !team.end_phase()) {
            continue;
        }
        unsigned needed = learns ? *static_cast<volatile u32 *>(differing) : ~0U;
        t.scatter(
            side(to_home, 0), side(to_home, 1),
            [&] { return place_among_all<block>(counts, team.tile); }, [] {});
        passes_left &= needed & (passes_left - 1);
        if (team.together && !passes_left) {
            break;
        }
        team.end_phase();
    }
    finish(a);
}

/* The scratch of a sort in passes: each pass's digit counts, then a status for each tile and digit.
 * `result` is a word with a bit for each byte in which keys differ. */

template <class K> struct count_digits : part<word<sizeof(K)>, none, none> {
    using bits = word<sizeof(K)>;
    static constexpr unsigned copies = 32 / sizeof(K);
    order<K> keys;
    u32 *local;

    template <unsigned n>
    WEIR_INLINE void add(maybe<none> & /*total*/, const weir::run<bits, n> &x,
                         const weir::run<none, n> & /*y*/, u64 /*first*/) const {
#pragma unroll
        for (unsigned i = 0; i < n; i++) {
            bits each = x[i];
            bits key = keys.key(bits_as<K>(each));
#pragma unroll
            for (unsigned pass = 0; pass < sizeof(K); pass++) {
                atomicAdd(&local[(((pass * digits) + static_cast<u8>(key >> (8 * pass))) * copies) +
                                 (lane() % copies)],
                          1);
            }
        }
    }

    static WEIR_INLINE void run(const arguments &a) {
        __shared__ u32 local[sizeof(K) * digits * copies];
        for (unsigned i = threadIdx.x; i < sizeof local / sizeof *local; i += threads) {
            local[i] = 0;
        }
        __syncthreads();
        fold_inputs<true>(a, count_digits{{}, order<K>(a), local}, count_of(a));
        __syncthreads();
        bits first_key = order<K>(a).key(*static_cast<const K *>(a.in[0]));
        unsigned differing = 0;
        for (unsigned pass = 0; pass < sizeof(K); pass++) {
            unsigned bin = (pass * digits) + threadIdx.x;
            u64 hits = 0;
            for (unsigned i = 0; i < copies; i++) {
                hits += local[(bin * copies) + ((i + bin) % copies)];
            }
            atomicAdd(static_cast<u64 *>(a.scratch) + bin, hits);
            bool differs = hits && threadIdx.x != static_cast<u8>(first_key >> (8 * pass));
            differing |= static_cast<unsigned>(__syncthreads_or(differs) != 0) << pass;
        }
        if (threadIdx.x == 0) {
            atomicOr(static_cast<u32 *>(a.result), differing);
        }
    }
};

/* A status has a count below its state: the pass's first state for one tile's own count, and its
 * second for the place behind that tile's keys. Earlier passes' states are lower. */
constexpr unsigned state_shift = 56;

WEIR_INLINE u64 look_back(const volatile u64 *status, u64 own_state) {
    constexpr unsigned ahead = 2;
    u64 place = 0;
    for (unsigned left = blockIdx.x;;) {
        u64 seen[ahead];
#pragma unroll
        for (unsigned i = 0; i < ahead; i++) {
            seen[i] = i < left ? status[u64{left - 1 - i} * digits] : 0;
        }
#pragma unroll
        for (u64 each : seen) {
            if (each >> state_shift < own_state) {
                break;
            }
            place += each & ((u64{1} << state_shift) - 1);
            left--;
            if (each >> state_shift > own_state) {
                return place;
            }
        }
    }
}

constexpr unsigned pass_block = 384;

/* Moves a tile as it is. */
template <class T>
WEIR_INLINE void copy_tile(const void *from, void *to, u64 start, unsigned count) {
    constexpr unsigned rows = 7;
#pragma unroll 1
    for (unsigned first = threadIdx.x; first < count; first += rows * pass_block) {
        T held[rows];
#pragma unroll
        for (unsigned r = 0; r < rows; r++) {
            held[r] =
                static_cast<const T *>(from)[start + lesser(first + (r * pass_block), count - 1)];
        }
#pragma unroll
        for (unsigned r = 0; r < rows; r++) {
            if (unsigned i = first + (r * pass_block); i < count) {
                static_cast<T *>(to)[start + i] = held[r];
            }
        }
    }
}

template <class K, class V>
constexpr unsigned pass_items = [] {
    if (sizeof(K) == 8 || sizeof(V) == 8) {
        return 14;
    }
    if (is_array<V>) {
        return 18;
    }
    return sizeof(K) == 4 ? 26 : 22;
}();

/*
 * Pass numbers[0]. The keys start in out[], and each pass that is not skipped moves them to in[] or
 * back. If those passes are odd in number, one that is not needed copies, so that the keys end at
 * home. Keys of one byte have no such pass, and always end in in[].
 */
template <class K, class V>
__global__ __launch_bounds__(pass_block,
                             2) void sort_pass(const __grid_constant__ short_arguments passed) {
    using tile = radix_tile<K, V, pass_block, pass_items<K, V>>;
    __shared__ typename tile::storage shared;
    const auto &a = reinterpret_cast<const arguments &>(passed);
    auto pass = static_cast<unsigned>(a.numbers[0]);
    u64 start = static_cast<u64>(blockIdx.x) * tile::size;
    tile t{shared, {order<K>(a), 8 * pass}, tile::share_of(count_of(a), start)};
    u32 differing = 1;
    if constexpr (sizeof(K) > 1) { /* Every block waits for this word, so it should stay near. */
        asm("ld.global.nc.L1::evict_last.u32 %0, [%1];" : "=r"(differing) : "l"(a.result));
    }
    u32 moving = sizeof(K) > 1 && __popc(differing) % 2 ? differing | (differing + 1) : differing;
    if (t.count == 0 || !(moving >> pass & 1)) {
        return;
    }
    bool from_home = __popc(moving & ((1U << pass) - 1)) % 2 == 0;
    auto side = [&](bool home, int i) { return home ? a.out[i] : const_cast<void *>(a.in[i]); };
    if (!(differing >> pass & 1)) {
        copy_tile<typename tile::bits>(side(from_home, 0), side(!from_home, 0), start, t.count);
        if constexpr (is_array<V>) {
            copy_tile<V>(side(from_home, 1), side(!from_home, 1), start, t.count);
        }
        return;
    }
    if constexpr (is_array<V>) {
        if (unsigned i = threadIdx.x * (128 / sizeof(V)); i < t.count) {
            prefetch(static_cast<const V *>(side(from_home, 1)) + start + i);
        }
    }
    const u64 *totals = static_cast<u64 *>(a.scratch) + (u64{pass} * digits);
    volatile u64 *status = static_cast<u64 *>(a.scratch) + (sizeof(K) * digits) + threadIdx.x;
    volatile u64 &mine = status[u64{blockIdx.x} * digits];
    u64 state = (2 * pass) + 1;
    unsigned own = 0;
    t.rank(side(from_home, 0), start, [&](unsigned hits) {
        own = hits;
        if (blockIdx.x > 0) {
            mine = state << state_shift | hits;
        }
    });
    auto find_place = [&] {
        u64 place =
            blockIdx.x == 0
                ? sum_of_lower_digits<pass_block>(threadIdx.x < digits ? totals[threadIdx.x] : 0)
                : 0;
        if (threadIdx.x < digits) {
            place = blockIdx.x == 0 ? place : look_back(status, state);
            mine = (state + 1) << state_shift | (place + own);
        }
        return place;
    };
    t.scatter(side(!from_home, 0), side(!from_home, 1), find_place,
              [&] { t.fetch_values(side(from_home, 1), start); });
}

template <class K, class V> radix_kernels kernels_for() {
    auto address = [](auto *function) { return reinterpret_cast<const void *>(function); };
    return {{{address(sort_at_once<K, V, 512, 4>), 512, 512 * 4},
             {address(sort_at_once<K, V, 512, 16>), 512, 512 * 16}},
            {address(kernel<count_digits<K>, short_arguments>), threads,
             threads * part<K, none, none>::rows * run_for<K>()},
            {address(sort_pass<K, V>), pass_block, pass_block * pass_items<K, V>}};
}

template <class V> radix_kernels kernels_with(size_t key_size, bool floats) {
    switch (key_size) {
    case 1:
        return kernels_for<u8, V>();
    case 2:
        return floats ? kernels_for<f16, V>() : kernels_for<u16, V>();
    case 4:
        return floats ? kernels_for<f32, V>() : kernels_for<u32, V>();
    default:
        return floats ? kernels_for<f64, V>() : kernels_for<u64, V>();
    }
}

} // namespace
} // namespace weir

radix_kernels weir_radix_kernels(size_t key_size, bool floats, size_t value_size) {
    using namespace weir;
    switch (value_size) {
    case 0:
        return kernels_with<none>(key_size, floats);
    case 1:
        return kernels_with<u8>(key_size, floats);
    case 2:
        return kernels_with<u16>(key_size, floats);
    case 4:
        return kernels_with<u32>(key_size, floats);
    default:
        return kernels_with<u64>(key_size, floats);
    }
}
