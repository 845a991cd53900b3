/** The counts of blocks and bytes that PyTorch's own allocator keeps, for one device. */
#ifndef WEIR_PYTHON_TORCH_COUNTS_HPP
#define WEIR_PYTHON_TORCH_COUNTS_HPP

#include <algorithm>
#include <array>

namespace shim {

struct count {
    size_t current, peak, allocated, freed;
};

struct block_size {
    size_t bytes, requested_bytes;
};

/** A block is *allocated* until its free, and *active* until its recorded streams have finished. */
class counts {
  public:
    /** Allocated blocks and their bytes; active blocks, their bytes and the bytes asked for. Each
     * is for all blocks, the small and the large. */
    using table = std::array<std::array<count, 3>, 5>;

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
        return measures[1][0].current;
    }

    [[nodiscard]] const table &all() const {
        return measures;
    }

  private:
    static constexpr size_t first_active = 2;
    static constexpr size_t most_small_bytes = 1 << 20;

    static void lower(count &c, size_t amount) {
        c.current -= amount;
        c.freed += amount;
    }

    /* Visits the counts that a block is part of, in the measures from `first` up to `end`. */
    template <class Visit> void each(block_size size, size_t first, size_t end, Visit visit) {
        const size_t amounts[] = {1, size.bytes, 1, size.bytes, size.requested_bytes};
        for (size_t i = first; i < end; i++) {
            visit(measures[i][0], amounts[i]);
            visit(measures[i][size.bytes <= most_small_bytes ? 1 : 2], amounts[i]);
        }
    }

    table measures{};
};

} // namespace shim

#endif
