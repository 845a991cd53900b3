/** The counts of blocks and bytes that PyTorch's own allocator keeps, for one device. */
#ifndef WEIR_PYTHON_TORCH_COUNTS_HPP
#define WEIR_PYTHON_TORCH_COUNTS_HPP

#include <algorithm>
#include <array>
#include <cstdint>

namespace shim {

struct count {
    size_t current, peak, allocated, freed;
};

/** A count for all blocks, one for the small and one for the large. */
using by_size = std::array<count, 3>;
enum size_group : uint8_t { any_size, small, large };

inline size_group group_of(size_t bytes) {
    return bytes <= 1 << 20 ? small : large;
}

inline size_t excess(size_t a, size_t b) {
    return a > b ? a - b : 0;
}

struct block_size {
    size_t bytes, requested_bytes;
};

/** A block is *allocated* until its free, and *active* until its recorded streams have finished. */
class counts {
  public:
    /** Allocated blocks and their bytes; active blocks, their bytes and the bytes asked for. */
    using table = std::array<by_size, 5>;

    void allocate(block_size size) {
        each(size, 0, measures.size(), [](count &c, size_t amount) {
            c.current += amount;
            c.allocated += amount;
            c.peak = std::max(c.peak, c.current);
        });
    }

    void end_allocation(block_size size) {
        each(size, 0, first_active, lower);
    }

    void end_activity(block_size size) {
        each(size, first_active, measures.size(), lower);
    }

    bool would_raise_an_active_peak(block_size size) {
        bool raises = false;
        each(size, first_active, measures.size(), [&](const count &c, size_t amount) {
            raises = raises || c.current + amount > c.peak;
        });
        return raises;
    }

    void reset_peaks() {
        for (auto &groups : measures) {
            for (count &c : groups) {
                c.peak = c.current;
            }
        }
    }

    void reset_totals() {
        for (auto &groups : measures) {
            for (count &c : groups) {
                c.allocated = c.freed = 0;
            }
        }
    }

    [[nodiscard]] size_t allocated_bytes() const {
        return measures[1][any_size].current;
    }

    [[nodiscard]] const by_size &active_bytes() const {
        return measures[3];
    }

    [[nodiscard]] const table &all() const {
        return measures;
    }

  private:
    static constexpr size_t first_active = 2;

    static void lower(count &c, size_t amount) {
        c.current -= amount;
        c.freed += amount;
    }

    /* Visits the counts that a block is part of, in the measures from `first` up to `end`. */
    template <class Visit> void each(block_size size, size_t first, size_t end, Visit visit) {
        const size_t amounts[] = {1, size.bytes, 1, size.bytes, size.requested_bytes};
        for (size_t i = first; i < end; i++) {
            visit(measures[i][any_size], amounts[i]);
            visit(measures[i][group_of(size.bytes)], amounts[i]);
        }
    }

    table measures{};
};

} // namespace shim

#endif
