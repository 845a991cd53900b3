/*
 * The pool's own supply: physical handles, mapped into one reserved address range.
 *
 * The driver charges for each handle, whatever its size, and only a whole idle handle can move.
 * So handles are large while there is plenty of room, and one page each after that.
 */
#include <stdlib.h>
#include <string.h>

#include "resources/pool/supply.h"

enum { LARGE_HANDLE_PAGES = DRIVER_MOST_PAGES_BYTES / DRIVER_PAGE, RANGE_PER_ROOM = 16 };

/* Large handles leave at least this much room, and three quarters of it all, for small ones. */
#define PLENTY_BYTES (16 * GIB)
#define LEAST_RANGE_BYTES (4 * GIB)

/* Stands at a handle's first page. An alias has a length and no handle. */
typedef struct mapping {
    driver_pages handle;
    uint32_t pages;
} mapping;

typedef struct pages {
    uint64_t first, count; /* The range. A page's number is its address over DRIVER_PAGE. */
    uint64_t devices;
    mapping *mappings; /* By page, from `first`. */
    size_t mapping_count;
    driver_pages *spares; /* One-page handles between two addresses. */
    size_t spare_count, spare_capacity;
    heap vacant; /* In pages. */
} pages;

/* Where to map, so that the new pages and their free neighbours fit a request. */
typedef struct site {
    heap_block *hole;
    uint64_t first, count;
    const heap_block *anchors[2];
} site;

static mapping *mapping_at(const pages *s, uint64_t page) {
    return &s->mappings[page - s->first];
}

static heap_range granules(uint64_t first, uint64_t count) {
    return (heap_range){first * PAGE_GRANULES, (uint32_t)(count * PAGE_GRANULES), 0};
}

bool weir_pages_contain(const pool *p, uint64_t offset) {
    const pages *s = p->supply_state;
    return (offset / PAGE_GRANULES) - s->first < s->count;
}

uint64_t weir_pages_unit_start(const pool *p, uint64_t offset) {
    uint64_t page = offset / PAGE_GRANULES;
    while (!mapping_at(p->supply_state, page)->pages) {
        page--;
    }
    return page * PAGE_GRANULES;
}

weir_status weir_pages_list(const pool *p, heap_range range, share_unit **units, size_t *count) {
    uint64_t first = weir_pages_unit_start(p, range.start) / PAGE_GRANULES;
    uint64_t end = divide_up(range.start + range.size, PAGE_GRANULES);
    *units = malloc((end - first) * sizeof **units);
    if (!*units) {
        return FAIL_HOST_MEMORY();
    }
    *count = 0;
    for (uint64_t page = first; page < end;) {
        mapping m = *mapping_at(p->supply_state, page);
        (*units)[(*count)++] =
            (share_unit){(page - first) * DRIVER_PAGE, m.pages * DRIVER_PAGE, m.handle};
        page += m.pages;
    }
    return WEIR_OK;
}

/* Takes vacant pages, and makes sure that the table and the entered lane can record them. */
static weir_status claim(pool *p, heap_block *hole, uint64_t first, uint64_t count) {
    pages *s = p->supply_state;
    size_t needed = first + count - s->first;
    if (needed > s->mapping_count) {
        needed = min_of(needed + (needed / 2), s->count);
        mapping *grown = realloc(s->mappings, needed * sizeof *grown);
        if (!grown) {
            return FAIL_HOST_MEMORY();
        }
        memset(grown + s->mapping_count, 0, (needed - s->mapping_count) * sizeof *grown);
        s->mappings = grown;
        s->mapping_count = needed;
    }
    if (!weir_heap_reserve_for(&s->vacant, 4) || !weir_heap_reserve_for(&p->entered->heap, 4)) {
        return FAIL_HOST_MEMORY();
    }
    weir_heap_remove(&s->vacant, hole, (heap_range){first, (uint32_t)count, 0});
    return WEIR_OK;
}

/* Without a record the addresses are lost, which costs no memory. */
static void vacate(pages *s, uint64_t first, uint64_t count) {
    if (count && heap_reserve(&s->vacant)) {
        weir_heap_insert(&s->vacant, (heap_range){first, (uint32_t)count, 0}, 0);
    }
}

static void release_handle(pool *p, mapping m) {
    weir_driver.pages_release(m.handle);
    p->held_bytes -= m.pages * DRIVER_PAGE;
}

static void release_spares(pool *p) {
    pages *s = p->supply_state;
    while (s->spare_count > 0) {
        release_handle(p, (mapping){s->spares[--s->spare_count], 1});
    }
}

static bool keep_spare(pages *s, driver_pages handle) {
    if (s->spare_count == s->spare_capacity) {
        size_t capacity = (2 * s->spare_capacity) + 64;
        driver_pages *spares = realloc(s->spares, capacity * sizeof *spares);
        if (!spares) {
            return false;
        }
        s->spares = spares;
        s->spare_capacity = capacity;
    }
    s->spares[s->spare_count++] = handle;
    return true;
}

static bool has_plenty(const pool *p) {
    size_t room = p->room_bytes;
    return excess(room, p->held_bytes) >= max_of(room - (room / 4), PLENTY_BYTES);
}

static weir_status map_handle(pool *p, uint64_t page, uint64_t most_pages) {
    pages *s = p->supply_state;
    mapping m = {.pages = 1};
    if (s->spare_count > 0) {
        m.handle = s->spares[--s->spare_count];
    } else {
        m.pages = has_plenty(p) ? (uint32_t)min_of(most_pages, LARGE_HANDLE_PAGES) : 1;
        if (m.pages * DRIVER_PAGE > excess(p->max_bytes, p->held_bytes)) {
            return FAIL(WEIR_OUT_OF_MEMORY, "the pool has reached max_bytes");
        }
        TRY(weir_driver.pages_create(p->base.device, m.pages * DRIVER_PAGE, &m.handle));
        weir_pool_add_held(p, m.pages * DRIVER_PAGE);
    }
    weir_status status =
        weir_driver.map(page * DRIVER_PAGE, m.pages * DRIVER_PAGE, m.handle, s->devices);
    if (status != WEIR_OK) {
        release_handle(p, m);
        return status;
    }
    *mapping_at(s, page) = m;
    return WEIR_OK;
}

/* Backs claimed pages. After a failure the rest is vacant again. Returns what is mapped. */
static heap_range back(pool *p, uint64_t first, uint64_t count, weir_status *status) {
    pages *s = p->supply_state;
    uint64_t done = 0;
    while (done < count && *status == WEIR_OK) {
        *status = map_handle(p, first + done, count - done);
        done += mapping_at(s, first + done)->pages;
    }
    vacate(s, first + done, count - done);
    return granules(first, done);
}

static heap_block *give_to_lane(pool *p, heap_range range, uint64_t epoch) {
    return range.size ? weir_heap_insert(&p->entered->heap, range, epoch) : NULL;
}

static weir_status back_site(pool *p, site at, heap_block **range) {
    TRY(claim(p, at.hole, at.first, at.count));
    weir_status status = WEIR_OK;
    *range = give_to_lane(p, back(p, at.first, at.count, &status), 0);
    return status;
}

static void consider(site *best, site other) {
    if (!best->hole || other.count < best->count) {
        *best = other;
    }
}

static void consider_hole(site *best, const heap *h, heap_block *hole, want w) {
    uint64_t start = hole->start * PAGE_GRANULES;
    uint64_t end = start + ((uint64_t)hole->size * PAGE_GRANULES);
    const heap_block *below = weir_heap_free_at_edge(h, start, HEAP_CLOSES);
    const heap_block *above = weir_heap_free_at_edge(h, end, HEAP_OPENS);
    uint64_t top = end + (above ? above->size : 0);
    uint64_t reach = round_up(below ? below->start : start, w.alignment) + w.size;
    if (reach > top) {
        return;
    }
    uint64_t count = min_of(divide_up(excess(reach, start), PAGE_GRANULES), hole->size);
    consider(best,
             (site){hole, hole->start, max_of(count, 1), {below, reach > end ? above : NULL}});
    uint64_t from = (top - w.size) / w.alignment * w.alignment;
    if (above && from >= start && from < end) {
        count = divide_up(end - from, PAGE_GRANULES);
        consider(best, (site){hole, hole->start + hole->size - count, count, {NULL, above}});
    }
}

/* The site that takes the fewest new pages; of equals, the one in the smallest hole. */
static site find_site(const pool *p, want w) {
    const pages *s = p->supply_state;
    site best = {0};
    for (heap_block *hole = weir_heap_first_from(&s->vacant, 1); hole;
         hole = weir_heap_next_up(&s->vacant, hole)) {
        consider_hole(&best, &p->entered->heap, hole, w);
    }
    return best;
}

static weir_status pages_room(pool *p, size_t *bytes) {
    *bytes = excess(p->max_bytes, p->held_bytes);
    size_t on_device = 0;
    if (*bytes > 0) {
        TRY(weir_driver.free_bytes(p->base.device, &on_device));
    }
    *bytes = min_of(*bytes, on_device / DRIVER_PAGE * DRIVER_PAGE);
    p->room_bytes = p->held_bytes + *bytes;
    return WEIR_OK;
}

static size_t pages_need(pool *p, want w, const heap_block *anchors[2]) {
    site at = find_site(p, w);
    anchors[0] = at.anchors[0];
    anchors[1] = at.anchors[1];
    return at.hole ? at.count * DRIVER_PAGE : PTRDIFF_MAX;
}

static weir_status pages_grow(pool *p, want w, size_t room, heap_block **range) {
    site at = find_site(p, w);
    if (at.hole && has_plenty(p) && at.first == at.hole->start) {
        /* Round up, in step with the pool's size, so that a small pool stays small. */
        uint64_t step = min_of(max_of(p->held_bytes / DRIVER_PAGE / 8, 1), LARGE_HANDLE_PAGES);
        at.count = max_of(
            at.count, min_of(round_up(at.count, step), min_of(at.hole->size, room / DRIVER_PAGE)));
    }
    weir_status status = at.hole ? back_site(p, at, range) : WEIR_OUT_OF_MEMORY;
    release_spares(p);
    return status;
}

static heap_range pages_units(pool *p, heap_range part, size_t bytes) {
    const pages *s = p->supply_state;
    uint64_t first = divide_up(part.start, PAGE_GRANULES);
    uint64_t end = (part.start + part.size) / PAGE_GRANULES;
    while (first < end && !mapping_at(s, first)->pages) {
        first++;
    }
    uint64_t next = first;
    while (next < end && next + mapping_at(s, next)->pages <= end &&
           (next - first) * DRIVER_PAGE < bytes) {
        next += mapping_at(s, next)->pages;
    }
    return granules(first, next - first);
}

static weir_status pages_give_back(pool *p, heap_range *units, bool about_to_grow) {
    pages *s = p->supply_state;
    while (units->size > 0) {
        uint64_t page = units->start / PAGE_GRANULES;
        mapping m = *mapping_at(s, page);
        TRY(weir_driver.unmap(page * DRIVER_PAGE, m.pages * DRIVER_PAGE));
        *mapping_at(s, page) = (mapping){0};
        vacate(s, page, m.pages);
        if (m.handle && !(about_to_grow && m.pages == 1 && keep_spare(s, m.handle))) {
            release_handle(p, m);
        }
        units->start += (uint64_t)m.pages * PAGE_GRANULES;
        units->size -= m.pages * PAGE_GRANULES;
    }
    return WEIR_OK;
}

weir_status weir_pages_extend(pool *p, uint64_t offset, uint64_t size, bool *done) {
    pages *s = p->supply_state;
    site at = {.first = offset / PAGE_GRANULES, .count = divide_up(size, PAGE_GRANULES)};
    at.hole =
        offset % PAGE_GRANULES ? NULL : weir_heap_free_at_edge(&s->vacant, at.first, HEAP_OPENS);
    *done = at.hole && at.count <= at.hole->size;
    if (*done && at.count * DRIVER_PAGE > excess(p->room_bytes, p->held_bytes)) {
        return WEIR_OUT_OF_MEMORY;
    }
    heap_block *range = NULL;
    return *done ? back_site(p, at, &range) : WEIR_OK;
}

weir_status weir_pages_begin_move(pool *p, pages_move *move) {
    pages *s = p->supply_state;
    uint64_t from = move->moved.start / PAGE_GRANULES;
    uint64_t middle = move->moved.size / PAGE_GRANULES;
    uint64_t head = divide_up(move->lead, PAGE_GRANULES);
    uint64_t tail = divide_up(move->size - move->lead - move->moved.size, PAGE_GRANULES);
    heap_block *hole = weir_heap_find(&s->vacant, (uint32_t)(head + middle + tail), 1, true);
    if (!hole || (head + tail) * DRIVER_PAGE > excess(p->room_bytes, p->held_bytes)) {
        return WEIR_OUT_OF_MEMORY;
    }
    uint64_t to = hole->start + head;
    TRY(claim(p, hole, hole->start, head + middle + tail));
    move->start = (to * PAGE_GRANULES) - move->lead;

    weir_status status = WEIR_OK;
    move->head = back(p, to - head, head, &status);
    move->tail = back(p, to + middle, tail, &status);
    uint64_t done = 0;
    while (done < middle && status == WEIR_OK) {
        mapping m = *mapping_at(s, from + done);
        status =
            weir_driver.map((to + done) * DRIVER_PAGE, m.pages * DRIVER_PAGE, m.handle, s->devices);
        if (status == WEIR_OK) {
            *mapping_at(s, to + done) = (mapping){.pages = m.pages};
            done += m.pages;
        }
    }
    vacate(s, to + done, middle - done);
    move->middle = granules(to, done);
    if (status != WEIR_OK) {
        weir_pages_end_move(p, move, false);
    }
    return status;
}

heap_block *weir_pages_end_move(pool *p, pages_move *move, bool commit) {
    pages *s = p->supply_state;
    /* A move that is given up may have queued its copies. */
    uint64_t epoch = commit ? 0 : p->entered->heap.epoch;
    give_to_lane(p, move->head, epoch);
    give_to_lane(p, move->tail, epoch);
    if (!commit) {
        pages_give_back(p, &move->middle, false);
        return NULL;
    }
    for (uint64_t i = 0; i < move->middle.size / PAGE_GRANULES; i++) {
        mapping *from = mapping_at(s, (move->moved.start / PAGE_GRANULES) + i);
        mapping_at(s, (move->middle.start / PAGE_GRANULES) + i)->handle = from->handle;
        from->handle = 0;
    }
    return give_to_lane(p, move->middle, 0);
}

static weir_status pages_destroy(pool *p) {
    pages *s = p->supply_state;
    for (size_t i = 0; i < s->mapping_count; i++) {
        heap_range unit = granules(s->first + i, s->mappings[i].pages);
        TRY(pages_give_back(p, &unit, false));
    }
    if (s->count) {
        weir_driver.unreserve(s->first * DRIVER_PAGE, s->count * DRIVER_PAGE);
    }
    weir_heap_destroy(&s->vacant);
    free(s->mappings);
    free(s->spares);
    free(s);
    return WEIR_OK;
}

weir_status weir_pages_create(pool *p, uint64_t devices) {
    static const supply_ops ops = {pages_room,  pages_need,      pages_grow,
                                   pages_units, pages_give_back, pages_destroy};
    pages *s = calloc(1, sizeof *s);
    if (!s || !weir_heap_init(&s->vacant)) {
        free(s);
        return FAIL_HOST_MEMORY();
    }
    p->supply = &ops;
    p->supply_state = s;
    p->smallest_unit = PAGE_GRANULES;
    p->max_bytes = p->max_bytes / DRIVER_PAGE * DRIVER_PAGE;
    p->room_bytes = min_of(p->max_bytes, weir_driver_facts[p->base.device].total_bytes);
    s->devices = devices;

    /* Moving pages leaves holes, so the range is much wider than the memory. A process that may not
     * have that many addresses gets by with fewer. */
    uint64_t count = min_of(max_of(RANGE_PER_ROOM * p->room_bytes, LEAST_RANGE_BYTES) / DRIVER_PAGE,
                            POOL_MAX_GRANULES / PAGE_GRANULES);
    uintptr_t address = 0;
    weir_status status = weir_driver.reserve(count * DRIVER_PAGE, &address);
    while (status == WEIR_OUT_OF_MEMORY && count * DRIVER_PAGE > LEAST_RANGE_BYTES) {
        count /= 2;
        status = weir_driver.reserve(count * DRIVER_PAGE, &address);
    }
    TRY(status);
    s->first = address / DRIVER_PAGE;
    s->count = count;
    p->base.reserved_start = address;
    p->base.reserved_bytes = count * DRIVER_PAGE;
    vacate(s, s->first, count);
    return WEIR_OK;
}
