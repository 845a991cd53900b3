#include "resources/adaptors/blocks.h"

#include <stdlib.h>

/* A note as the map keeps it. The key is the address, and the value is the size. */
typedef struct stored_note {
    map_entry entry;
    weir_stream stream;
    const void *origin;
} stored_note;

static inline block_note note_of(const map_entry *entry) {
    const stored_note *stored = (const stored_note *)entry;
    return (block_note){(void *)entry->key, entry->value, stored->stream, stored->origin};
}

/* A note that comes back needs no memory: it may use the slots that new ones leave empty. */
static inline bool put(block_shard *s, block_note note, bool comes_back) {
    spin_acquire(&s->lock);
    map *notes = &s->notes;
    notes->extra_bytes = sizeof(stored_note) - sizeof(map_entry);
    bool fits = likely(map_reserve(notes, notes->count)) ||
                (comes_back && notes->count + 1 < notes->capacity);
    if (likely(fits)) {
        stored_note *stored = (stored_note *)map_put(notes, (uintptr_t)note.ptr, note.bytes);
        stored->stream = note.stream;
        stored->origin = note.origin;
        atomic_store_explicit(&s->has_notes, true, memory_order_relaxed);
    }
    spin_release(&s->lock);
    return fits;
}

static inline bool look_in(block_shard *s, const void *ptr, block_note *taken) {
    if (!atomic_load_explicit(&s->has_notes, memory_order_relaxed)) {
        return false;
    }
    spin_acquire(&s->lock);
    map_entry *entry = map_find(&s->notes, (uintptr_t)ptr);
    if (entry && taken) {
        *taken = note_of(entry);
        map_remove(&s->notes, entry);
        atomic_store_explicit(&s->has_notes, s->notes.count > 0, memory_order_relaxed);
    }
    spin_release(&s->lock);
    return entry != NULL;
}

/* The shard that has the note, or NULL. With `taken`, the note moves there. */
static inline block_shard *find(block_table *t, const void *ptr, block_note *taken) {
    unsigned own = weir_thread_place().shard;
    if (likely(look_in(&t->shards[own], ptr, taken))) {
        return &t->shards[own];
    }
    EACH_SHARD(i, t->used) {
        if (i != own && look_in(&t->shards[i], ptr, taken)) {
            return &t->shards[i];
        }
    }
    return NULL;
}

weir_status weir_blocks_allocate(block_table *t, weir_resource *from, request *r,
                                 const void *origin) {
    TRY(from->ops->allocate(from, r));
    unsigned own = weir_thread_place().shard;
    shard_set_add(&t->used, own);
    if (unlikely(!put(&t->shards[own], (block_note){r->ptr, r->bytes, r->stream, origin}, false))) {
        weir_undo_allocation(from, r);
        return FAIL_HOST_MEMORY();
    }
    return WEIR_OK;
}

weir_status weir_blocks_free(block_table *t, weir_resource *noted, weir_resource *other,
                             request *r) {
    block_note note;
    block_shard *s = in_forked_child() ? NULL : find(t, r->ptr, &note);
    weir_resource *to = s ? noted : other;
    weir_status status = to->ops->free(to, r);
    if (unlikely(s && !counts_as_freed(status))) {
        put(s, note, true);
    }
    return status;
}

weir_status weir_blocks_resize(block_table *t, weir_resource *noted, weir_resource *other,
                               request *r, size_t new_bytes, bool *done) {
    block_note note;
    block_shard *s = find(t, r->ptr, &note);
    weir_status status = resource_resize(s ? noted : other, r, new_bytes, done);
    if (s) {
        put(s, *done ? (block_note){r->ptr, new_bytes, r->stream, note.origin} : note, true);
    }
    return status;
}

bool weir_blocks_contain(block_table *t, const void *ptr) {
    return find(t, ptr, NULL) != NULL;
}

weir_status weir_blocks_copy(block_table *t, block_note **notes, size_t *count) {
    uint64_t used = t->used;
    size_t total = 0;
    EACH_SHARD(i, used) {
        spin_acquire(&t->shards[i].lock);
        total += t->shards[i].notes.count;
    }
    *notes = malloc((total + 1) * sizeof **notes);
    *count = 0;
    EACH_SHARD(i, used) {
        block_shard *s = &t->shards[i];
        for (size_t slot = 0; *notes && slot < s->notes.capacity; slot++) {
            if (map_slot(&s->notes, slot)->used) {
                (*notes)[(*count)++] = note_of(map_slot(&s->notes, slot));
            }
        }
        spin_release(&s->lock);
    }
    return *notes ? WEIR_OK : FAIL_HOST_MEMORY();
}

void weir_blocks_destroy(block_table *t) {
    EACH_SHARD(i, t->used) {
        map_destroy(&t->shards[i].notes);
    }
}
