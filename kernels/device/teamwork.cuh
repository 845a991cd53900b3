/**
 * Phases of work in one launch, each of which has a tile for every block and follows the one
 * before.
 *
 * A barrier across the grid would need all blocks to run at once, and a cooperative launch waits
 * until the card has room for that. So the blocks only try: if all check in soon, each keeps its
 * own tile. If not, whichever are running take tiles from a queue, from the first phase on. A block
 * then waits only for tiles that running blocks have taken.
 */
#ifndef WEIR_KERNELS_TEAMWORK_CUH
#define WEIR_KERNELS_TEAMWORK_CUH

#include "kernels/device/base.cuh"

namespace weir {
namespace {

class teamwork {
    /* Each poll takes about half a microsecond. */
    static constexpr unsigned most_polls = 32;
    static constexpr u32 closed = 1U << 31;

    struct counters {
        u32 checked_in, tiles_done, tiles_taken;
    } *shared;

    static WEIR_INLINE u32 acquire(const u32 &counter) {
        u32 value = 0;
        asm volatile("ld.acquire.gpu.global.u32 %0, [%1];"
                     : "=r"(value)
                     : "l"(&counter)
                     : "memory");
        return value;
    }

    static WEIR_INLINE void release_one(u32 &counter) {
        asm volatile("red.release.gpu.global.add.u32 [%0], 1;" ::"l"(&counter) : "memory");
    }

    /* Either the count reaches that of the blocks, or one of them closes it first. */
    WEIR_INLINE bool all_check_in() const {
        release_one(shared->checked_in);
        u32 seen = 0;
        for (unsigned polls = 0; (seen = acquire(shared->checked_in)) < gridDim.x; polls++) {
            if (polls >= most_polls) {
                atomicCAS(&shared->checked_in, seen, seen | closed);
            }
        }
        return seen < closed;
    }

    WEIR_INLINE void await_phases(unsigned count) const {
        while (acquire(shared->tiles_done) < count * gridDim.x) {
        }
    }

    /* Tiles past the last phase are never done, and nobody may wait for them. */
    WEIR_INLINE void take_from_queue() {
        __shared__ u32 taken;
        if (threadIdx.x == 0) {
            taken = atomicAdd(&shared->tiles_taken, 1);
            await_phases(taken / gridDim.x < phases_in_queue ? taken / gridDim.x : 0);
        }
        __syncthreads();
        phase = taken / gridDim.x;
        tile = taken % gridDim.x;
    }

    unsigned phases_in_queue;

  public:
    bool together = true;
    unsigned phase = 0;
    unsigned tile = blockIdx.x;

    /** `zeroed` is scratch memory for three counters. */
    WEIR_INLINE teamwork(void *zeroed, unsigned phases_in_queue)
        : shared(static_cast<counters *>(zeroed)), phases_in_queue(phases_in_queue) {
    }

    /**
     * For all threads of the block. It waits until the block's next tile may start, and returns
     * whether that is the same tile in the next phase. Phase 0 may have to be done again.
     */
    WEIR_INLINE bool end_phase() {
        __syncthreads();
        if (together && phase == 0) {
            together = __syncthreads_and(threadIdx.x > 0 || all_check_in());
        } else if (threadIdx.x == 0) {
            release_one(shared->tiles_done);
            await_phases(together ? phase : 0); /* Together, phase 0 was the check-in. */
        }
        if (together) {
            __syncthreads();
            phase++;
        } else {
            take_from_queue();
        }
        return together;
    }
};

} // namespace
} // namespace weir

#endif
