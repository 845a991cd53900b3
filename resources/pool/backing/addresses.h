/**
 * The virtual addresses that a region has reserved. Those with no memory behind them are *vacant*,
 * and a run of vacant addresses is a *hole*. Each reservation serves one tier.
 *
 * Locks: the caller's. Reserving takes microseconds, whatever the size.
 */
#ifndef WEIR_POOL_ADDRESSES_H
#define WEIR_POOL_ADDRESSES_H

#include "resources/pool/sizes.h"
#include "src/list.h"

typedef struct address_space {
    heap holes; /**< Its free ranges are the holes. Only addresses.c changes it. */
    list reservations;
    own_ranges *published;
} address_space;

/** False if host memory is short. `weir_addresses_destroy` may follow in any case. */
bool weir_addresses_init(address_space *a, own_ranges *published);

/** Adds a hole of `wanted` granules, or of as few as `least` if the process is short of addresses.
 */
weir_status weir_addresses_reserve(address_space *a, size_tier tier, uint64_t least,
                                   uint64_t wanted);

/** The smallest hole of a tier with `size` granules, or NULL. */
heap_block *weir_addresses_find(const address_space *a, size_tier tier, uint32_t size);

/** Takes a part of a hole, which is then the caller's to map. */
weir_status weir_addresses_claim(address_space *a, heap_block *hole, heap_range part);

/** Takes back addresses that have no memory behind them. The range may be empty. */
void weir_addresses_vacate(address_space *a, heap_range range);

/** Gives wholly vacant reservations back to the driver. */
void weir_addresses_trim(address_space *a);

/** All addresses must be unmapped. */
void weir_addresses_destroy(address_space *a);

#endif
