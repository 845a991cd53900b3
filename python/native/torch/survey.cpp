#include "python/native/torch/survey.hpp"

#include <weir/region.h>

namespace shim {
namespace {

struct walk_state {
    std::vector<range> unused;
    bool is_short_of_memory = false;
};

/* No exception may pass through the pool's C. */
void add_if_unused(void *state, const weir_block_info *b) noexcept {
    auto &walk = *static_cast<walk_state *>(state);
    try {
        if (b->state != WEIR_BLOCK_LIVE && (!b->library || b->library == WEIR_LIBRARY_PYTORCH)) {
            walk.unused.push_back(range_of(b->ptr, b->bytes));
        }
    } catch (const std::bad_alloc &) {
        walk.is_short_of_memory = true;
    }
}

} // namespace

survey take_survey(device_index device) {
    end_finished_waits();
    std::vector<block> active = copy_blocks(device);
    walk_state walk;
    if (account_read(account_of(device, WEIR_LIBRARY_PYTORCH)).held_bytes) {
        /* It fails for a stack with no pool, which keeps no unused memory. */
        weir_pool_walk(pools_taken(device), nullptr, add_if_unused, &walk);
    }
    if (walk.is_short_of_memory) {
        throw std::bad_alloc();
    }
    return {std::move(active), std::move(walk.unused)};
}

} // namespace shim
