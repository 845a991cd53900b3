/**
 * The ground under every kernel. The same text is compiled ahead by nvcc for built-in operators and
 * at run time by NVRTC for users' own, so nothing here includes a library's header.
 *
 * An algorithm is a struct with a static `run`, which every thread of a block enters.
 *
 * No kernel needs all its blocks to run at once. A block may wait for those with lower numbers,
 * which assumes, as CUB's scans do, that the GPU starts blocks in order.
 */
#ifndef WEIR_KERNELS_BASE_CUH
#define WEIR_KERNELS_BASE_CUH

#include "kernels/device/arguments.h"
#include "kernels/device/half.cuh"

#define WEIR_INLINE __device__ __forceinline__

namespace weir {
namespace {

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned;
using u64 = unsigned long long;
using i8 = signed char;
using i16 = short;
using i32 = int;
using i64 = long long;
using f32 = float;
using f64 = double;
using arguments = kernel_arguments;

struct alignas(16) u128 {
    u32 words[4];
};

/** An array that the call does not have. */
struct none {};

/** An array whose element `i` is `i`. */
struct counting {};

constexpr unsigned threads = KERNEL_THREADS;
constexpr unsigned warp = 32;
constexpr unsigned warps = threads / warp;

template <class A, class B> constexpr bool same = false;
template <class A> constexpr bool same<A, A> = true;
template <class T> constexpr bool is_short_float = same<T, f16> || same<T, bf16>;
template <class T> constexpr bool is_float = same<T, f32> || same<T, f64> || is_short_float<T>;
template <class T> constexpr bool is_array = !same<T, none> && !same<T, counting>;

template <bool first, class A, class B> struct choice {
    using type = A;
};
template <class A, class B> struct choice<false, A, B> {
    using type = B;
};
template <bool first, class A, class B> using either = typename choice<first, A, B>::type;

template <unsigned size>
using word = either<size <= 2, either<size == 1, u8, u16>,
                    either<size == 4, u32, either<size == 8, u64, u128>>>;

template <class T> __host__ __device__ constexpr T lesser(T a, T b) {
    return b < a ? b : a;
}

template <class T> __host__ __device__ constexpr T greater(T a, T b) {
    return a < b ? b : a;
}

template <class... T> __host__ __device__ constexpr unsigned run_for() {
    unsigned widest = 1;
    ((widest = sizeof(T) > widest ? sizeof(T) : widest), ...);
    return KERNEL_RUN(widest);
}

template <class To, class From> WEIR_INLINE To bits_as(const From &from) {
    To to{};
    memcpy(&to, &from, lesser(sizeof to, sizeof from));
    return to;
}

template <class T> WEIR_INLINE T value_of(const arguments &a) {
    return *reinterpret_cast<const T *>(a.value);
}

WEIR_INLINE u64 count_of(const arguments &a) {
    return a.bound ? lesser(a.count, *a.bound) : a.count;
}

WEIR_INLINE unsigned lane() {
    return threadIdx.x % warp;
}

WEIR_INLINE u64 grid_thread() {
    return (static_cast<u64>(blockIdx.x) * threads) + threadIdx.x;
}

WEIR_INLINE u64 grid_threads() {
    return static_cast<u64>(gridDim.x) * threads;
}

/** A binary search by a whole warp, in a fifth of the round trips. It gives `high` if none fails.
 */
template <class Index, class Test>
WEIR_INLINE Index first_failing(Index low, Index high, Test passes) {
    while (low < high) {
        Index step = ((high - low) / warp) + 1;
        Index mine = low + (step * (lane() + 1)) - 1;
        low += step * __popc(__ballot_sync(~0U, mine < high && passes(mine)));
        high = lesser(high, low + step - 1);
    }
    return low;
}

/** A user's operator need have no identity, so a running total may be empty. */
template <class T> struct maybe {
    T value{};
    bool has = false;

    template <class Op> WEIR_INLINE void append(const T &next, const Op &op) {
        value = has ? static_cast<T>(op(value, next)) : next;
        has = true;
    }
};

/** Extends an operator to totals that may be empty. */
template <class Op> WEIR_INLINE auto optional(const Op &op) {
    return [&op]<class M>(M x, const M &y) {
        if (y.has) {
            x.append(y.value, op);
        }
        return x;
    };
}

template <class T> struct as_words {
    u32 at[(sizeof(T) + 3) / 4];
};

/** Moves a value of any type between lanes, a word at a time. */
template <class T, class Move> WEIR_INLINE T shuffle(const T &value, Move move) {
    auto words = bits_as<as_words<T>>(value);
#pragma unroll
    for (u32 &each : words.at) {
        each = move(each);
    }
    return bits_as<T>(words);
}

template <class T> WEIR_INLINE T from_lane_below(const T &value, unsigned distance) {
    return shuffle(value, [=](u32 each) { return __shfl_up_sync(~0U, each, distance); });
}

/** Folds the first `valid` of each `width` lanes, in order. The first lane gets the total. */
template <class T, class Op>
WEIR_INLINE T fold_lanes(T value, unsigned width, unsigned valid, const Op &op) {
#pragma unroll
    for (unsigned distance = 1; distance < warp; distance *= 2) {
        if (distance < width) {
            T above =
                shuffle(value, [=](u32 each) { return __shfl_down_sync(~0U, each, distance); });
            if ((lane() & (width - 1)) + distance < valid) {
                value = op(value, above);
            }
        }
    }
    return value;
}

/** Folds the values of the block's first threads, in order. Every thread gets the total. */
template <class T, class Op> WEIR_INLINE maybe<T> fold_block(const maybe<T> &mine, const Op &op) {
    __shared__ u128 room[((warps * sizeof(T)) + 15) / 16]; /* T may have a constructor. */
    T *of_warp = reinterpret_cast<T *>(room);
    unsigned valid = __popc(__ballot_sync(~0U, mine.has));
    T value = fold_lanes(mine.value, warp, valid, op);
    if (lane() == 0) {
        of_warp[threadIdx.x / warp] = value;
    }
    unsigned valid_warps = __syncthreads_count(lane() == 0 && mine.has);
    maybe<T> total = {of_warp[0], valid_warps > 0};
#pragma unroll
    for (unsigned i = 1; i < warps; i++) {
        if (i < valid_warps) {
            total.value = op(total.value, of_warp[i]);
        }
    }
    return total;
}

/** With a slot's put() behind it this is a release. */
WEIR_INLINE void fence_device() {
    asm volatile("fence.acq_rel.gpu;" ::: "memory");
}

/**
 * Where a block leaves a value for others. Each 8 bytes travel with the launch's stamp in one
 * 16-byte access, so they need no fence, and the scratch no clearing.
 */
template <class T> class slot {
    static constexpr unsigned pieces = KERNEL_SLOT_BYTES(sizeof(T)) / 16;
    struct payload {
        u64 at[pieces];
    };
    u128 *place;
    u64 stamp;

  public:
    WEIR_INLINE slot(const arguments &a, u64 index)
        : place(static_cast<u128 *>(a.scratch) + (index * pieces)), stamp(a.stamp) {
    }

    WEIR_INLINE void put(const T &value) const {
        auto data = bits_as<payload>(value);
#pragma unroll
        for (unsigned i = 0; i < pieces; i++) {
            asm volatile(
                "{.reg .b128 t; mov.b128 t, {%1, %2}; st.relaxed.gpu.global.b128 [%0], t;}" ::"l"(
                    place + i),
                "l"(data.at[i]), "l"(stamp)
                : "memory");
        }
    }

    template <bool acquires = false> WEIR_INLINE bool peek(T &value) const {
        payload data;
        bool there = true;
#pragma unroll
        for (unsigned i = 0; i < pieces; i++) {
            u64 seen = 0;
            if constexpr (acquires) {
                asm volatile(
                    "{.reg .b128 t; ld.acquire.gpu.global.b128 t, [%2]; mov.b128 {%0, %1}, t;}"
                    : "=l"(data.at[i]), "=l"(seen)
                    : "l"(place + i)
                    : "memory");
            } else {
                asm volatile(
                    "{.reg .b128 t; ld.relaxed.gpu.global.b128 t, [%2]; mov.b128 {%0, %1}, t;}"
                    : "=l"(data.at[i]), "=l"(seen)
                    : "l"(place + i));
            }
            there &= seen == stamp;
        }
        value = bits_as<T>(data);
        return there;
    }

    /** If it `acquires`, what the other block did before its release comes before what follows. */
    template <bool acquires = false> WEIR_INLINE T await() const {
        T value;
        while (!peek<acquires>(value)) {
        }
        return value;
    }
};

WEIR_INLINE void post(const arguments &a, unsigned index, u32 value) {
    static_cast<volatile u64 *>(a.mailbox)[index] = static_cast<u64>(a.serial) << 32 | value;
}

/** For one thread of the grid. With no place and no mailbox, the result is not wanted. */
template <class T> WEIR_INLINE void deliver(const arguments &a, const T &value) {
    if (a.result) {
        *static_cast<T *>(a.result) = value;
        return;
    }
    auto words = bits_as<as_words<T>>(value);
#pragma unroll
    for (unsigned i = 0; i < sizeof words / 4 && a.mailbox; i++) {
        post(a, 1 + i, words.at[i]);
    }
}

/* Each wraps to zero at a launch's last block, ready for the next. */
__device__ unsigned tickets[KERNEL_TICKETS];

/** Tells a polling host that all of the grid's reads and writes are done. */
WEIR_INLINE void finish(const arguments &a) {
    if (a.ticket == KERNEL_NO_TICKET) {
        return;
    }
    __syncthreads();
    if (threadIdx.x > 0) {
        return;
    }
    unsigned earlier = 0;
    if (gridDim.x > 1) {
        asm volatile("atom.acq_rel.gpu.inc.u32 %0, [%1], %2;"
                     : "=r"(earlier)
                     : "l"(&tickets[a.ticket]), "r"(gridDim.x - 1)
                     : "memory");
    } else {
        fence_device();
    }
    if (earlier == gridDim.x - 1) {
        if (a.flags & KERNEL_SYSTEM_FENCE) {
            asm volatile("fence.acq_rel.sys;" ::: "memory");
        }
        post(a, 0, 0);
    }
}

/** The arguments up to the end of so many operators' states. A launch pays for each byte. */
template <unsigned states> struct alignas(16) long_arguments {
    char bytes[sizeof(arguments) - (u64{KERNEL_OPERATORS - states} * KERNEL_VALUE_BYTES)];
};

/** The arguments up to the first 16 bytes of `value`. */
struct alignas(16) short_arguments {
    char bytes[sizeof(long_arguments<0>) - KERNEL_VALUE_BYTES + 16];
};

template <class Algorithm> WEIR_INLINE void enter(const arguments &a) {
#if __CUDA_ARCH__ >= 900
    /* A launch that overlaps may start before the kernel ahead of it has ended. */
    asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
    Algorithm::run(a);
    finish(a);
}

/** How many blocks should share a multiprocessor. 0 leaves the registers to the compiler. */
template <class Algorithm> constexpr unsigned sharing = 0;
#if __CUDA_ARCH__ == 750
#define WEIR_BOUNDS(...) __launch_bounds__(threads) /* Turing holds too few threads. */
#else
#define WEIR_BOUNDS(...) __launch_bounds__(threads, sharing<__VA_ARGS__>)
#endif

template <class Algorithm, class Arguments>
__global__ WEIR_BOUNDS(Algorithm) void kernel(const __grid_constant__ Arguments passed) {
    enter<Algorithm>(reinterpret_cast<const arguments &>(passed));
}

} // namespace
} // namespace weir

#endif
