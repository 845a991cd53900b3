#include "python/native/torch/figures.hpp"

#include "python/native/torch/private_pools.hpp"

namespace shim {
namespace {

size_t in_whole_pages(size_t bytes) {
    constexpr size_t page = 2 << 20;
    return (bytes + page - 1) / page * page;
}

/* Only PyTorch's own allocator knows which of its freed blocks still wait for a stream. */
count with_private_waits(count all, const count &of_private_pools, const count &own) {
    const size_t waiting = excess(own.current, of_private_pools.current);
    all.current += waiting;
    all.peak = std::max(all.peak, all.current);
    all.freed = excess(all.freed, waiting);
    return all;
}

/* weir's idle memory may serve tensors of any size. So the small part is the private pools' small
 * segments, and the pages that the other small tensors would fill. The rest is large. */
by_size split_reserved(const count &whole, const by_size &own, const device_counts &books) {
    const by_size &active = books.all.active_bytes();
    const auto ordinary = [&](size_group group) {
        return active[group].current - books.of_private_pools.active_bytes()[group].current;
    };
    const size_t room = excess(whole.current, own[any_size].current + ordinary(large));
    const size_t pages = std::min(in_whole_pages(ordinary(small)), room);
    count part = {};
    part.current = std::min(own[small].current + pages, whole.current);
    part.peak = std::max({part.current, own[small].peak, in_whole_pages(active[small].peak)});
    part.peak = std::min(part.peak, whole.peak);
    part.allocated = std::min(part.peak, whole.allocated);
    part.freed = std::min(excess(part.allocated, part.current), whole.freed);
    const size_t rest = whole.current - part.current;
    return {whole, part,
            count{rest, std::max(whole.peak - part.peak, rest), whole.allocated - part.allocated,
                  whole.freed - part.freed}};
}

} // namespace

figures whole_figures(device_index device, const figures &own) {
    end_finished_waits();
    const device_counts books = read_counts(device);
    const account_figures held = account_read(account_of(device, WEIR_LIBRARY_PYTORCH));
    figures whole = {books.all.all(), {}, held.acquisitions, held.releases};
    for (size_t i = 0; i < whole.blocks.size(); i++) {
        for (const size_group group : {any_size, small, large}) {
            count &c = whole.blocks[i][group];
            c = with_private_waits(c, books.of_private_pools.all()[i][group], own.blocks[i][group]);
        }
    }
    /* A MemPool may have an allocator of its own. */
    const size_t outside = excess(own.reserved_bytes[any_size].current, segment_bytes(device));
    const size_t now = held.held_bytes + outside;
    whole.reserved_bytes = split_reserved({now, std::max(held.peak_held_bytes, now),
                                           held.acquired_bytes + outside, held.released_bytes},
                                          own.reserved_bytes, books);
    return whole;
}

} // namespace shim
