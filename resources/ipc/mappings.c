#include "resources/ipc/mappings.h"

#include <stdlib.h>

#include "resources/ipc/closer.h"

/* Runs that overlap map a handle several times. Unused mappings go once that averages more. */
enum { MOST_PIECES_PER_UNIT = 4 };

typedef struct unit {
    uint64_t id;
    size_t bytes;
    driver_pages pages;
    list pieces;
} unit;

/* One place where a unit is mapped. */
typedef struct piece {
    list in_unit;
    unit *unit; /* NULL once it is unmapped. */
    mapping *mapping;
    uintptr_t address;
} piece;

struct mapping {
    list in_unused;
    int device;
    uintptr_t reserved;
    size_t reserved_bytes;
    size_t users, mapped, count;
    piece pieces[];
};

void weir_mappings_init(mapping_table *t) {
    *t = (mapping_table){.keeps = true};
    pthread_mutex_init(&t->lock, NULL);
    list_init(&t->unused);
}

void weir_mappings_destroy(mapping_table *t) {
    map_destroy(&t->units);
    pthread_mutex_destroy(&t->lock);
}

bool weir_mappings_are_empty(mapping_table *t) {
    pthread_mutex_lock(&t->lock);
    bool is_empty = t->pieces == 0;
    pthread_mutex_unlock(&t->lock);
    return is_empty;
}

static unit *unit_of(const mapping_table *t, uint64_t id) {
    const map_entry *entry = map_find(&t->units, id);
    return entry ? (unit *)(uintptr_t)entry->value : NULL;
}

static void release_if_unmapped(mapping_table *t, unit *u) {
    if (list_is_empty(&u->pieces)) {
        map_remove(&t->units, map_find(&t->units, u->id));
        weir_closer_flush();
        weir_driver.pages_release(u->pages);
        free(u);
    }
}

static void unmap_piece(mapping_table *t, piece *p) {
    unit *u = p->unit;
    if (weir_driver.unmap(p->address, u->bytes) != WEIR_OK) {
        p->mapping->reserved = 0; /* Addresses that are still mapped cannot be given back. */
    }
    list_remove(&p->in_unit);
    p->unit = NULL;
    p->mapping->mapped--;
    t->pieces--;
    release_if_unmapped(t, u);
}

static void destroy(mapping_table *t, mapping *m) {
    weir_failure failure;
    weir_failure_save(&failure);
    for (size_t i = 0; i < m->count; i++) {
        if (m->pieces[i].unit) {
            unmap_piece(t, &m->pieces[i]);
        }
    }
    if (m->reserved) {
        weir_driver.unreserve(m->reserved, m->reserved_bytes);
    }
    list_remove(&m->in_unused);
    free(m);
    weir_failure_restore(&failure);
}

static void shed(mapping_table *t) {
    for (mapping *m = NULL; (!t->keeps || t->pieces > MOST_PIECES_PER_UNIT * t->units.count) &&
                            (m = LIST_POP(mapping, &t->unused, in_unused));) {
        destroy(t, m);
    }
}

static bool starts_run(const piece *first, const mapping_request *r) {
    const mapping *m = first->mapping;
    bool matches = m->device == r->device && (size_t)(m->pieces + m->count - first) >= r->count;
    for (size_t i = 0; i < r->count && matches; i++) {
        matches = first[i].unit && first[i].unit->id == r->units[i].id;
    }
    return matches;
}

static piece *find_run(const mapping_table *t, const mapping_request *r) {
    unit *u = r->is_fresh ? NULL : unit_of(t, r->units->id);
    if (u) {
        LIST_EACH(piece, p, &u->pieces, in_unit) {
            if (starts_run(p, r)) {
                return p;
            }
        }
    }
    return NULL;
}

static weir_status get_unit(mapping_table *t, const mapping_request *r, const wire_unit *wanted,
                            unit **found) {
    if ((*found = unit_of(t, wanted->id))) {
        return WEIR_OK;
    }
    unit *u = map_reserve(&t->units, t->units.count) ? malloc(sizeof *u) : NULL;
    if (!u) {
        return FAIL_HOST_MEMORY();
    }
    *u = (unit){.id = wanted->id, .bytes = wanted->bytes};
    list_init(&u->pieces);
    weir_status status = r->import(r->state, wanted, &u->pages);
    if (status != WEIR_OK) {
        free(u);
        return status;
    }
    map_put(&t->units, u->id, (uintptr_t)u);
    *found = u;
    return WEIR_OK;
}

static weir_status fill(mapping_table *t, const mapping_request *r, mapping *m) {
    const wire_unit *last = &r->units[r->count - 1];
    m->reserved_bytes = last->offset + last->bytes - r->units->offset;
    TRY(weir_driver.reserve(m->reserved_bytes, &m->reserved));
    for (size_t i = 0; i < r->count; i++) {
        unit *u = NULL;
        uintptr_t address = m->reserved + r->units[i].offset - r->units->offset;
        TRY(get_unit(t, r, &r->units[i], &u));
        weir_status status = weir_driver.map(address, u->bytes, u->pages, UINT64_C(1) << r->device);
        if (status != WEIR_OK) {
            release_if_unmapped(t, u);
            return status;
        }
        m->pieces[i] = (piece){.unit = u, .mapping = m, .address = address};
        list_append(&u->pieces, &m->pieces[i].in_unit);
        m->mapped++;
        t->pieces++;
    }
    return WEIR_OK;
}

static weir_status make_run(mapping_table *t, const mapping_request *r, piece **first) {
    mapping *m = calloc(1, sizeof *m + (r->count * sizeof(piece)));
    if (!m) {
        return FAIL_HOST_MEMORY();
    }
    m->device = r->device;
    m->count = r->count;
    weir_status status = fill(t, r, m);
    if (status != WEIR_OK) {
        destroy(t, m);
        return status;
    }
    *first = m->pieces;
    return WEIR_OK;
}

weir_status weir_mapping_get(mapping_table *t, const mapping_request *r, mapping **found,
                             uintptr_t *address) {
    pthread_mutex_lock(&t->lock);
    piece *first = find_run(t, r);
    weir_status status = first ? WEIR_OK : make_run(t, r, &first);
    if (status == WEIR_OK) {
        *found = first->mapping;
        *address = first->address;
        first->mapping->users++;
        list_remove(&first->mapping->in_unused);
    }
    pthread_mutex_unlock(&t->lock);
    return status;
}

void weir_mapping_drop(mapping_table *t, mapping *m) {
    pthread_mutex_lock(&t->lock);
    if (--m->users == 0) {
        list_append(&t->unused, &m->in_unused);
        shed(t);
    }
    pthread_mutex_unlock(&t->lock);
}

void weir_mappings_recall(mapping_table *t, uint64_t id) {
    pthread_mutex_lock(&t->lock);
    for (unit *u = NULL; (u = unit_of(t, id));) {
        piece *p = CONTAINER_OF(u->pieces.next, piece, in_unit);
        mapping *m = p->mapping;
        unmap_piece(t, p);
        if (m->mapped == 0 && m->users == 0) {
            destroy(t, m);
        }
    }
    pthread_mutex_unlock(&t->lock);
}

void weir_mappings_stop_keeping(mapping_table *t) {
    pthread_mutex_lock(&t->lock);
    t->keeps = false;
    shed(t);
    pthread_mutex_unlock(&t->lock);
}
