#include "python/native/accounts.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

/* CuPy's own pool counts exact sizes against its limit, while weir holds a few part-filled pages.
 */
#define CUPY_SLACK_BYTES ((size_t)8 << 20)

struct account {
    _Atomic size_t live_bytes, held_bytes;
    _Atomic size_t withheld_bytes; /* SIZE_MAX less the limit, so that all zeros is no limit. */
    account_figures history;       /* The peak and the totals. */
};

static account accounts[POOLS_MAX_DEVICES][2];
/* Guards the changes of each account's `held_bytes` and `history`. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

account *account_of(int device, weir_library library) {
    return &accounts[device][library == WEIR_LIBRARY_CUPY];
}

static int device_of(const account *a) {
    return (int)(((uintptr_t)a - (uintptr_t)accounts) / sizeof *accounts);
}

static weir_library library_of(const account *a) {
    return a == accounts[device_of(a)] ? WEIR_LIBRARY_PYTORCH : WEIR_LIBRARY_CUPY;
}

static size_t excess(size_t a, size_t b) {
    return a > b ? a - b : 0;
}

static size_t limit_of(const account *a) {
    return SIZE_MAX - a->withheld_bytes;
}

/* With the lock held. */
static void set_held(account *a, size_t bytes) {
    account_figures *h = &a->history;
    size_t before = a->held_bytes;
    size_t live = a->live_bytes;
    bytes = bytes > live ? bytes : live;
    h->acquired_bytes += excess(bytes, before);
    h->released_bytes += excess(before, bytes);
    h->acquisitions += bytes > before;
    h->releases += bytes < before;
    h->peak_held_bytes = bytes > h->peak_held_bytes ? bytes : h->peak_held_bytes;
    a->held_bytes = bytes;
}

/* Counts what the pool has taken or given back for this account, and what has left it since. */
static void settle(account *a, size_t taken, size_t given) {
    weir_resource *pool = pools_taken(device_of(a));
    weir_stats stats = {};
    if (!pool || weir_get_stats(pool, &stats) != WEIR_OK) {
        return;
    }
    pthread_mutex_lock(&lock);
    size_t most = excess(stats.held_bytes, excess(stats.live_bytes, a->live_bytes));
    size_t before = excess(most, taken);
    if (a->held_bytes > before && taken) {
        set_held(a, before);
    }
    size_t bytes = excess(a->held_bytes + taken, given);
    set_held(a, bytes < most ? bytes : most);
    pthread_mutex_unlock(&lock);
}

static weir_status allocate_within(account *a, size_t slack, weir_stream stream,
                                   account_block *block) {
    size_t limit = limit_of(a);
    size_t allowed = limit < PTRDIFF_MAX / 2 ? excess(limit + slack, a->held_bytes) : PTRDIFF_MAX;
    size_t left = allowed;
    weir_status status = weir_library_alloc_within(block->resource, library_of(a), block->bytes,
                                                   FRAMEWORK_ALIGNMENT, stream, &left, &block->ptr);
    size_t live = status == WEIR_OK ? (a->live_bytes += block->bytes) : 0;
    block->grew = left < allowed;
    if (left != allowed || status == WEIR_OUT_OF_MEMORY) {
        settle(a, excess(allowed, left), excess(left, allowed));
    } else if (live > a->held_bytes) {
        pthread_mutex_lock(&lock);
        set_held(a, a->held_bytes);
        pthread_mutex_unlock(&lock);
    }
    return status;
}

weir_status account_allocate(account *a, size_t bytes, weir_stream stream, account_block *block) {
    *block = (account_block){.bytes = framework_size(bytes)};
    weir_status status = pools_choose(device_of(a), &block->resource);
    if (status != WEIR_OK) {
        return status;
    }
    if (a->withheld_bytes && block->bytes > excess(limit_of(a), a->live_bytes)) {
        return weir_fail(WEIR_OUT_OF_MEMORY, "the request passes the framework's own limit");
    }
    status = allocate_within(a, 0, stream, block);
    if (status == WEIR_OUT_OF_MEMORY && a->withheld_bytes) {
        /* The account may have counted memory that has gone elsewhere. It is up to date now. */
        status = allocate_within(a, library_of(a) == WEIR_LIBRARY_CUPY ? CUPY_SLACK_BYTES : 0,
                                 stream, block);
    }
    return status;
}

void account_free(account *a, account_block block, weir_stream current) {
    a->live_bytes -= block.bytes;
    pools_complain(
        weir_library_free(block.resource, library_of(a), block.ptr, block.bytes, current));
}

account_figures account_read(account *a) {
    settle(a, 0, 0);
    pthread_mutex_lock(&lock);
    account_figures figures = a->history;
    figures.live_bytes = a->live_bytes;
    figures.held_bytes = a->held_bytes;
    figures.max_bytes = limit_of(a);
    pthread_mutex_unlock(&lock);
    return figures;
}

size_t account_held_bytes(const account *a) {
    return a->held_bytes;
}

void account_reset_peak(account *a) {
    settle(a, 0, 0);
    pthread_mutex_lock(&lock);
    a->history.peak_held_bytes = a->held_bytes;
    pthread_mutex_unlock(&lock);
}

void account_reset_totals(account *a) {
    settle(a, 0, 0);
    pthread_mutex_lock(&lock);
    a->history = (account_figures){.peak_held_bytes = a->history.peak_held_bytes};
    pthread_mutex_unlock(&lock);
}

/* Pages that were taken for more room would waste too much of what is left, so all idle ones go. */
weir_status account_set_limit(account *a, size_t max_bytes) {
    size_t before = SIZE_MAX - atomic_exchange(&a->withheld_bytes, SIZE_MAX - max_bytes);
    bool is_tight = max_bytes < before && account_read(a).held_bytes > max_bytes / 2;
    weir_status status = is_tight ? weir_trim(pools_taken(device_of(a)), 0) : WEIR_OK;
    settle(a, 0, 0);
    return status;
}

typedef struct size_text {
    char text[32];
} size_text;

/* As PyTorch writes sizes, since programs search its message for them. */
static size_text show(size_t bytes) {
    static const char *const units[] = {"KiB", "MiB", "GiB"};
    size_text shown;
    int unit = (bytes > 1 << 20) + (bytes > 1 << 30);
    (void)(bytes <= 1024 ? snprintf(shown.text, sizeof shown.text, "%zu bytes", bytes)
                         : snprintf(shown.text, sizeof shown.text, "%.2f %s",
                                    (double)bytes / (1024 << (10 * unit)), units[unit]));
    return shown;
}

explanation account_explain(account *a, size_t bytes) {
    char cause[512];
    (void)snprintf(cause, sizeof cause, "%s", weir_last_error());
    int device = device_of(a);
    account_figures own = account_read(a);
    weir_stats pool = {};
    weir_device_info info = {};
    if (pools_taken(device)) {
        weir_get_stats(pools_taken(device), &pool);
    }
    weir_get_device_info(WEIR_DEVICE(device), &info);

    bool is_limited = own.max_bytes != SIZE_MAX;
    bool limit_binds =
        is_limited && bytes + CUPY_SLACK_BYTES > excess(own.max_bytes, own.live_bytes);
    explanation e;
    (void)snprintf(
        e.text, sizeof e.text,
        "Tried to allocate %s. GPU %d has a total capacity of %s of which %s is free. %s has %s in "
        "use%s%s%s, and other libraries have %s. weir's pool holds %s, and %s is outside it, with "
        "CUDA itself or with other processes. %s weir.log_to() and `weir report` show what was "
        "live. weir: %s",
        show(bytes).text, device, show(info.total_bytes).text, show(info.free_bytes).text,
        library_of(a) == WEIR_LIBRARY_CUPY ? "CuPy" : "PyTorch", show(own.live_bytes).text,
        is_limited ? ", of " : "", is_limited ? show(own.max_bytes).text : "",
        is_limited ? " allowed" : "", show(excess(pool.live_bytes, own.live_bytes)).text,
        show(pool.held_bytes).text,
        show(excess(info.total_bytes, info.free_bytes + pool.held_bytes)).text,
        limit_binds ? "Raise the framework's limit, or keep fewer arrays."
                    : "Keep fewer or smaller arrays.",
        limit_binds ? "the request passes the framework's own limit" : cause);
    return e;
}
