/* The checking driver's memory: who last touched each byte, and what is mapped where. */
#include <string.h>
#include <sys/eventfd.h>

#include "src/numbers.h"
#include "tests/rig/checking.h"

enum { UNKNOWN_VALUE = -1, PINNED = -1, MOST_BLOCKS = 1024 };

/* The last access to a run of bytes. Each access is checked against the one before, and reads
 * count as writes, so the last one stands for them all. */
typedef struct touch {
    size_t from, to;
    uint64_t tick;
    uintptr_t through; /* The mapping that it used. */
    int timeline, value;
} touch;

typedef struct memory {
    driver_pages host_pages;
    size_t bytes;
    int device, references;
    touch *touches; /* In order. */
    size_t count, capacity;
} memory;

typedef struct mapping {
    uintptr_t address;
    memory *memory;
    uint64_t devices;
    bool dies_at_reset, sanitized;
} mapping;

static mapping *mappings; /* In order. */
static size_t mapping_count;
static size_t used_bytes[CHECKING_DEVICES];
static bool sanitizing;
static access blocks[MOST_BLOCKS]; /* Those that the sanitizer knows. */
static size_t block_count;
static size_t prefetched_bytes;
static driver_pool program_pool;

static size_t mapping_index(uintptr_t address) {
    size_t low = 0;
    for (size_t high = mapping_count; low < high;) {
        size_t middle = (low + high) / 2;
        bool below = mappings[middle].address + mappings[middle].memory->bytes <= address;
        *(below ? &low : &high) = middle + below;
    }
    return low;
}

static mapping *mapping_at(uintptr_t address) {
    size_t i = mapping_index(address);
    return i < mapping_count && mappings[i].address <= address ? &mappings[i] : NULL;
}

static size_t touch_index(const memory *m, size_t offset) {
    size_t low = 0;
    for (size_t high = m->count; low < high;) {
        size_t middle = (low + high) / 2;
        bool below = m->touches[middle].to <= offset;
        *(below ? &low : &high) = middle + below;
    }
    return low;
}

static bool comes_before(const touch *t, actor who) {
    return t->tick <= checking_seen.ticks[t->timeline] ||
           (who.clock && t->tick <= who.clock->ticks[t->timeline]);
}

/* Returns the value that was there, if all of the run had the same. */
static int touch_run(const mapping *at, actor who, size_t from, size_t to, int value,
                     bool keeps_value) {
    memory *m = at->memory;
    size_t first = touch_index(m, from);
    size_t end = first;
    size_t covered = 0;
    int found = first < m->count ? m->touches[first].value : UNKNOWN_VALUE;
    for (; end < m->count && m->touches[end].from < to; end++) {
        const touch *t = &m->touches[end];
        if (!comes_before(t, who)) {
            checking_fault("a race at %#zx: timeline %d does not follow timeline %d",
                           at->address + max_of(from, t->from), who.clock ? who.timeline : -1,
                           t->timeline);
        }
        covered += t->value == found ? min_of(to, t->to) - max_of(from, t->from) : 0;
    }
    found = covered == to - from ? found : UNKNOWN_VALUE;

    touch pieces[3];
    size_t count = 0;
    if (first < end && m->touches[first].from < from) {
        pieces[count] = m->touches[first];
        pieces[count++].to = from;
    }
    pieces[count++] =
        (touch){from,        to,           who.clock ? who.clock->ticks[who.timeline] : 0,
                at->address, who.timeline, keeps_value ? found : value};
    if (first < end && m->touches[end - 1].to > to) {
        pieces[count] = m->touches[end - 1];
        pieces[count++].from = to;
    }
    if (m->count + 2 > m->capacity) {
        m->capacity = (2 * m->count) + 4;
        m->touches = checking_resize(m->touches, m->capacity * sizeof(touch));
    }
    memmove(m->touches + first + count, m->touches + end, (m->count - end) * sizeof(touch));
    memcpy(m->touches + first, pieces, count * sizeof(touch));
    m->count += count - (end - first);
    return found;
}

static bool is_in_a_block(uintptr_t address, size_t bytes) {
    for (size_t i = 0; i < block_count; i++) {
        if (address >= blocks[i].address &&
            address + bytes <= blocks[i].address + blocks[i].bytes) {
            return true;
        }
    }
    return false;
}

void checking_access(actor who, access what) {
    for (uintptr_t address = what.address, end = address + what.bytes; address < end;) {
        const mapping *at = mapping_at(address);
        if (!at || (who.clock && !(at->devices >> who.device & 1))) {
            checking_fault("an illegal access at %#zx", address);
            return;
        }
        if (at->sanitized && !is_in_a_block(what.address, what.bytes)) {
            checking_fault("the sanitizer reports an access outside a block");
        }
        size_t to = min_of(end - at->address, at->memory->bytes);
        bool reads = what.kind == ACCESS_EXPECT;
        if (touch_run(at, who, address - at->address, to, what.value, reads) != what.value &&
            reads) {
            checking_fault("the data at %#zx is not what was written", address);
        }
        address = at->address + to;
        if (address < end && at->dies_at_reset) {
            checking_fault("an access spans two allocations");
        }
    }
}

static int value_at(const memory *m, size_t offset) {
    size_t i = touch_index(m, offset);
    return i < m->count && m->touches[i].from <= offset ? m->touches[i].value : UNKNOWN_VALUE;
}

/* Where the value at `offset` ends, or `limit`. */
static size_t end_of_run(const memory *m, size_t offset, size_t limit) {
    int value = value_at(m, offset);
    for (size_t i = touch_index(m, offset); i < m->count && offset < limit; i++) {
        const touch *t = &m->touches[i];
        if (t->from > offset && value != UNKNOWN_VALUE) {
            return offset;
        }
        if (t->value != value) {
            return min_of(t->from, limit);
        }
        offset = t->to;
    }
    return value == UNKNOWN_VALUE ? limit : min_of(offset, limit);
}

/* Moves one run at a time, so that each keeps its value. */
static void copy_touches(actor who, uintptr_t to, uintptr_t from, size_t bytes) {
    while (bytes > 0) {
        const mapping *source = mapping_at(from);
        const mapping *target = mapping_at(to);
        size_t run = target ? min_of(bytes, target->address + target->memory->bytes - to) : bytes;
        int value = UNKNOWN_VALUE;
        if (source) {
            const memory *m = source->memory;
            size_t offset = from - source->address;
            run = end_of_run(m, offset, min_of(offset + run, m->bytes)) - offset;
            value = touch_run(source, who, offset, offset + run, 0, true);
        }
        if (target) {
            touch_run(target, who, to - target->address, to - target->address + run, value, false);
        }
        to += run, from += run, bytes -= run;
    }
}

static weir_status copy(void *to, const void *from, size_t bytes, weir_stream stream) {
    FALLIBLE(WEIR_DRIVER_ERROR);
    actor who;
    if (checking_step(stream, &who)) {
        copy_touches(who, (uintptr_t)to, (uintptr_t)from, bytes);
    }
    /* Memory that only the rig has touched holds nothing, and copying it would commit it. */
    const mapping *source = mapping_at((uintptr_t)from);
    bool imaginary =
        source && value_at(source->memory, (uintptr_t)from - source->address) != UNKNOWN_VALUE;
    if (!imaginary || !mapping_at((uintptr_t)to)) {
        memcpy(to, from, bytes);
    }
    return WEIR_OK;
}

static weir_status new_memory(int device, size_t bytes, memory **made) {
    if (device != PINNED && bytes > CHECKING_DEVICE_BYTES - used_bytes[device]) {
        return FAIL(WEIR_OUT_OF_MEMORY, "the checking device is full");
    }
    *made = checking_resize(NULL, sizeof **made);
    **made = (memory){.bytes = bytes, .device = device, .references = 1};
    if (device != PINNED) {
        used_bytes[device] += bytes;
    }
    checking_objects++;
    return WEIR_OK;
}

static void drop_memory(memory *m) {
    if (--m->references > 0) {
        return;
    }
    if (m->host_pages) {
        weir_host_driver.pages_release(m->host_pages);
    }
    if (m->device != PINNED) {
        used_bytes[m->device] -= m->bytes;
    }
    checking_objects--;
    checking_release(m->touches);
    checking_release(m);
}

static void add_mapping(mapping made) {
    size_t i = mapping_index(made.address);
    if (i < mapping_count && mappings[i].address < made.address + made.memory->bytes) {
        checking_fault("%#zx was mapped twice", made.address);
    }
    mappings = checking_resize(mappings, (mapping_count + 1) * sizeof made);
    memmove(mappings + i + 1, mappings + i, (mapping_count++ - i) * sizeof made);
    mappings[i] = made;
}

/* `who` may still be using it; nobody else may. */
static bool remove_mapping(uintptr_t address, actor who) {
    mapping *at = mapping_at(address);
    if (!at || at->address != address) {
        checking_fault("%#zx is not the start of a mapping", address);
        return false;
    }
    for (size_t i = 0; i < at->memory->count; i++) {
        const touch *t = &at->memory->touches[i];
        if (t->through == address && !comes_before(t, who)) {
            checking_fault("%#zx was unmapped under running work", address);
        }
    }
    drop_memory(at->memory);
    memmove(at, at + 1, (size_t)(mappings + --mapping_count - at) * sizeof *at);
    return true;
}

static weir_status allocate(int device, size_t bytes, bool dies_at_reset, void **ptr) {
    memory *m = NULL;
    TRY(new_memory(device, bytes, &m));
    weir_status status = weir_host_driver.device_alloc(0, bytes, ptr);
    if (status == WEIR_OK) {
        add_mapping((mapping){(uintptr_t)*ptr, m, UINT64_MAX, dies_at_reset, false});
    } else {
        drop_memory(m);
    }
    return status;
}

static weir_status deallocate(void *ptr, actor who) {
    return remove_mapping((uintptr_t)ptr, who) ? weir_host_driver.device_free(0, ptr) : WEIR_OK;
}

static weir_status device_alloc(int device, size_t bytes, void **ptr) {
    FALLIBLE(WEIR_OUT_OF_MEMORY);
    return allocate(device, bytes, true, ptr);
}

static weir_status device_free(int device, void *ptr) {
    FALLIBLE(WEIR_DRIVER_ERROR);
    checking_wait_for_device(device, false);
    return deallocate(ptr, (actor){});
}

/* Its free waits for nothing, so the library has to. */
static weir_status shared_alloc(int device, shared_kind kind, size_t bytes, void **ptr) {
    (void)device, (void)kind;
    FALLIBLE(WEIR_OUT_OF_MEMORY);
    return allocate(PINNED, bytes, true, ptr);
}

static weir_status shared_free(int device, shared_kind kind, void *ptr) {
    (void)device, (void)kind;
    FALLIBLE(WEIR_DRIVER_ERROR);
    return deallocate(ptr, (actor){});
}

static weir_status prefetch(const void *ptr, size_t bytes, int device, weir_stream stream) {
    (void)device;
    FALLIBLE(WEIR_DRIVER_ERROR);
    actor who;
    if (!checking_step(stream, &who)) {
        checking_fault("a prefetch was captured");
    }
    const mapping *at = mapping_at((uintptr_t)ptr);
    prefetched_bytes += at && at->memory->device == PINNED ? bytes : 0;
    return WEIR_OK;
}

static weir_status set_bytes(void *ptr, uint8_t value, size_t bytes, weir_stream stream) {
    enum { MOST_COMMITTED = 1 << 16 };
    FALLIBLE(WEIR_DRIVER_ERROR);
    actor who;
    if (checking_step(stream, &who)) {
        copy_touches(who, (uintptr_t)ptr, 0, bytes); /* Real bytes, whose value is not tracked. */
    }
    memset(ptr, value, min_of(bytes, MOST_COMMITTED));
    return WEIR_OK;
}

static weir_status async_create(int device, size_t max_bytes, driver_pool *pool) {
    FALLIBLE(WEIR_DRIVER_ERROR);
    return weir_host_driver.async_create(device, max_bytes, pool);
}

static weir_status async_alloc(driver_pool pool, size_t bytes, weir_stream stream, void **ptr) {
    FALLIBLE(WEIR_OUT_OF_MEMORY);
    actor who;
    memory *m = NULL;
    checking_step(stream, &who);
    TRY(new_memory(who.device, bytes, &m));
    TRY(weir_host_driver.async_alloc(pool, bytes, stream, ptr));
    mapping made = {(uintptr_t)*ptr, m, UINT64_MAX, false, false};
    add_mapping(made);
    touch_run(&made, who, 0, bytes, UNKNOWN_VALUE, false); /* It is the stream's. */
    return WEIR_OK;
}

static weir_status async_free(driver_pool pool, void *ptr, weir_stream stream) {
    FALLIBLE(WEIR_DRIVER_ERROR);
    actor who;
    checking_step(stream, &who);
    return remove_mapping((uintptr_t)ptr, who) ? weir_host_driver.async_free(pool, ptr, stream)
                                               : WEIR_OK;
}

static weir_status free_bytes(int device, size_t *bytes) {
    FALLIBLE(WEIR_DRIVER_ERROR);
    *bytes = CHECKING_DEVICE_BYTES - used_bytes[device];
    return WEIR_OK;
}

static weir_status locate(const void *ptr, memory_place *place) {
    FALLIBLE(WEIR_DRIVER_ERROR);
    const mapping *at = mapping_at((uintptr_t)ptr);
    *place = (memory_place){MEMORY_PAGEABLE, 0};
    if (at) {
        *place = (memory_place){at->memory->device == PINNED ? MEMORY_SHARED : MEMORY_DEVICE,
                                at->memory->device};
    }
    return WEIR_OK;
}

static weir_status reserve(size_t bytes, uintptr_t *address) {
    FALLIBLE(WEIR_DRIVER_ERROR);
    TRY(weir_host_driver.reserve(bytes, address));
    checking_objects++;
    return WEIR_OK;
}

static void unreserve(uintptr_t address, size_t bytes) {
    LOCKED;
    size_t i = mapping_index(address);
    if (i < mapping_count && mappings[i].address < address + bytes) {
        checking_fault("a range was given back with pages in it");
    }
    weir_host_driver.unreserve(address, bytes);
    checking_objects--;
}

static weir_status pages_create(int device, size_t bytes, bool rdma, driver_pages *pages) {
    FALLIBLE(WEIR_OUT_OF_MEMORY);
    memory *m = NULL;
    TRY(new_memory(device, bytes, &m));
    weir_status status = weir_host_driver.pages_create(0, bytes, rdma, &m->host_pages);
    if (status != WEIR_OK) {
        drop_memory(m);
        return status;
    }
    *pages = (uintptr_t)m;
    return WEIR_OK;
}

static void pages_release(driver_pages pages) {
    LOCKED;
    drop_memory((memory *)pages);
}

/* Importers are in this same process, so the tag is the memory, and any descriptor will do. */
static weir_status pages_export(driver_pages pages, int *descriptor, uint64_t *tag) {
    FALLIBLE(WEIR_DRIVER_ERROR);
    *tag = pages;
    *descriptor = eventfd(0, EFD_CLOEXEC);
    return WEIR_OK;
}

static weir_status pages_import(int device, int descriptor, uint64_t tag, size_t bytes,
                                driver_pages *pages) {
    (void)device, (void)descriptor, (void)bytes;
    FALLIBLE(WEIR_DRIVER_ERROR);
    ((memory *)tag)->references++;
    *pages = tag;
    return WEIR_OK;
}

static weir_status map(uintptr_t address, size_t bytes, driver_pages pages, uint64_t devices) {
    FALLIBLE(WEIR_DRIVER_ERROR);
    memory *m = (memory *)pages;
    if (bytes != m->bytes || address % DRIVER_PAGE) {
        checking_fault("a handle can be mapped only whole, and on a page");
    }
    TRY(weir_host_driver.map(address, bytes, m->host_pages, devices));
    m->references++;
    add_mapping((mapping){address, m, devices, false, false});
    return WEIR_OK;
}

static weir_status unmap(uintptr_t address, size_t bytes) {
    FALLIBLE(WEIR_DRIVER_ERROR);
    return remove_mapping(address, (actor){}) ? weir_host_driver.unmap(address, bytes) : WEIR_OK;
}

static bool sanitized(int device) {
    (void)device;
    LOCKED;
    return sanitizing;
}

static void *sanitizer_add_heap(void *ptr, size_t bytes) {
    (void)bytes;
    LOCKED;
    mapping *at = mapping_at((uintptr_t)ptr);
    if (!at->dies_at_reset) {
        checking_fault("the sanitizer refuses virtual memory as a heap");
    }
    at->sanitized = true;
    return ptr;
}

static void sanitizer_remove_heap(void *heap) {
    LOCKED;
    mapping_at((uintptr_t)heap)->sanitized = false;
}

static void sanitizer_add_block(void *heap, void *ptr, size_t bytes) {
    LOCKED;
    if (mapping_at((uintptr_t)ptr)->address != (uintptr_t)heap ||
        is_in_a_block((uintptr_t)ptr, 1) || block_count == MOST_BLOCKS) {
        checking_fault("the sanitizer refuses the block at %p", ptr);
        return;
    }
    blocks[block_count++] = (access){.address = (uintptr_t)ptr, .bytes = bytes};
}

static void sanitizer_remove_block(void *ptr) {
    LOCKED;
    for (size_t i = 0; i < block_count; i++) {
        if (blocks[i].address == (uintptr_t)ptr) {
            blocks[i] = blocks[--block_count];
            return;
        }
    }
    checking_fault("the sanitizer knows no block at %p", ptr);
}

void checking_fill_memory(driver_table *table) {
    if (!program_pool) {
        weir_host_driver.async_create(0, 0, &program_pool);
    }
    table->free_bytes = free_bytes;
    table->device_alloc = device_alloc;
    table->device_free = device_free;
    table->locate = locate;
    table->shared_alloc = shared_alloc;
    table->shared_free = shared_free;
    table->prefetch = prefetch;
    table->set_bytes = set_bytes;
    table->copy = copy;
    table->async_create = async_create;
    table->async_alloc = async_alloc;
    table->async_free = async_free;
    table->reserve = reserve;
    table->unreserve = unreserve;
    table->pages_create = pages_create;
    table->pages_release = pages_release;
    table->pages_export = pages_export;
    table->pages_import = pages_import;
    table->map = map;
    table->unmap = unmap;
    table->sanitized = sanitized;
    table->sanitizer_add_heap = sanitizer_add_heap;
    table->sanitizer_remove_heap = sanitizer_remove_heap;
    table->sanitizer_add_block = sanitizer_add_block;
    table->sanitizer_remove_block = sanitizer_remove_block;
}

void checking_reset_memory(int device) {
    for (size_t i = mapping_count; i-- > 0;) {
        if (mappings[i].dies_at_reset && mappings[i].memory->device == device) {
            deallocate((void *)mappings[i].address, (actor){});
        }
    }
}

void rig_sanitize(bool on) {
    LOCKED;
    sanitizing = on;
}

void rig_host_write(void *ptr, size_t bytes, uint8_t value) {
    LOCKED;
    checking_access((actor){}, (access){(uintptr_t)ptr, bytes, ACCESS_WRITE, value});
}

bool rig_reach_pageable(bool on) {
    weir_driver_facts[0].reads_pageable = on;
    return on;
}

bool rig_was_prefetched(const void *ptr, size_t bytes) {
    (void)ptr;
    LOCKED;
    bool enough = prefetched_bytes >= bytes;
    prefetched_bytes = 0;
    return enough;
}

struct CUmemPoolHandle_st *rig_cuda_pool(void) {
    return program_pool;
}
