#include "resources/pool/backing/addresses.h"

#include <stdlib.h>
#include <sys/resource.h>

#include "src/proc.h"

typedef struct reservation {
    list node;
    heap_range range;
    _Atomic uint64_t *published; /* Or NULL. */
} reservation;

/* An unused page behind each keeps two reservations from merging into one range. */
static size_t reserved_bytes(uint64_t size) {
    return (size * GRANULE) + DRIVER_PAGE;
}

bool weir_addresses_init(address_space *a, own_ranges *published) {
    list_init(&a->reservations);
    a->published = published;
    return weir_heap_init(&a->holes, PAGE_GRANULES);
}

static _Atomic uint64_t *publish(own_ranges *ranges, heap_range range) {
    for (int i = 0; i < OWN_RANGES; i++) {
        if (!ranges->packed[i]) {
            ranges->packed[i] = own_range_of(range.start * GRANULE, bytes_of(range));
            return &ranges->packed[i];
        }
    }
    return NULL;
}

/* Under `ulimit -v` a wide range would take addresses that the rest of the program needs. */
static uint64_t fair_share(void) {
    enum { PARTS = 16 };
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(RLIMIT_AS, &limit);
    size_t used =
        limit.rlim_cur == RLIM_INFINITY ? 0 : weir_proc_bytes("/proc/self/status", "VmSize:");
    return min_of(excess(limit.rlim_cur, used) / PARTS / GRANULE, MOST_GRANULES - PAGE_GRANULES);
}

weir_status weir_addresses_reserve(address_space *a, size_tier tier, uint64_t least,
                                   uint64_t wanted) {
    reservation *made = calloc(1, sizeof *made);
    if (!made || !heap_reserve(&a->holes)) {
        free(made);
        return FAIL_HOST_MEMORY();
    }
    least = round_up(least, PAGE_GRANULES);
    uint64_t size = max_of(round_up(min_of(wanted, fair_share()), PAGE_GRANULES), least);
    uintptr_t address = 0;
    weir_status status = weir_driver.reserve(reserved_bytes(size), &address);
    while (status == WEIR_OUT_OF_MEMORY && size > least) {
        size = max_of(round_up(size / 8, PAGE_GRANULES), least);
        status = weir_driver.reserve(reserved_bytes(size), &address);
    }
    if (status != WEIR_OK) {
        free(made);
        return status;
    }
    made->range = (heap_range){address / GRANULE, (uint32_t)size, zone_of_tier(tier)};
    made->published = publish(a->published, made->range);
    list_append(&a->reservations, &made->node);
    weir_heap_insert(&a->holes, made->range, 0);
    return WEIR_OK;
}

heap_block *weir_addresses_find(const address_space *a, size_tier tier, uint32_t size) {
    heap_block *hole = weir_heap_first_from(&a->holes, size);
    while (hole && (hole->size < size || tier_of_zone(hole->zone) != tier)) {
        hole = weir_heap_next_up(&a->holes, hole);
    }
    return hole;
}

weir_status weir_addresses_claim(address_space *a, heap_block *hole, heap_range part) {
    if (!heap_reserve(&a->holes)) {
        return FAIL_HOST_MEMORY();
    }
    weir_heap_remove(&a->holes, hole, part);
    return WEIR_OK;
}

/* Without a record the addresses stay unused, which costs no memory. */
void weir_addresses_vacate(address_space *a, heap_range range) {
    if (range.size && heap_reserve(&a->holes)) {
        weir_heap_insert(&a->holes, range, 0);
    }
}

static void unreserve(reservation *r) {
    if (r->published) {
        *r->published = 0;
    }
    weir_driver.unreserve(r->range.start * GRANULE, reserved_bytes(r->range.size));
    list_remove(&r->node);
    free(r);
}

void weir_addresses_trim(address_space *a) {
    LIST_EACH(reservation, r, &a->reservations, node) {
        heap_block *hole =
            weir_heap_free_at_edge(&a->holes, r->range.start, HEAP_OPENS, r->range.zone);
        if (hole && hole->size == r->range.size && heap_reserve(&a->holes)) {
            weir_heap_remove(&a->holes, hole, r->range);
            unreserve(r);
        }
    }
}

void weir_addresses_destroy(address_space *a) {
    LIST_EACH(reservation, r, &a->reservations, node) {
        unreserve(r);
    }
    weir_heap_destroy(&a->holes);
}
