/* Finds kernels by name: among the prebuilt ones, or by compiling. Each name is looked for once. */
#include "kernels/catalog.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include <cuda_runtime_api.h>

#include "kernels/compile.h"
#include "kernels/radix.h"
#include "src/status.h"

enum { BUCKETS = 1024, NAME_BYTES = 256 };

#define PREBUILT_PARTS(X) \
    X(maps)               \
    X(folds) X(reductions) X(scans) X(selections) X(keyed_scans) X(keyed_reductions) X(merges)
#define DECLARE(part) extern const prebuilt_kernel *const weir_prebuilt_##part;
#define ADDRESS(part) &weir_prebuilt_##part,
PREBUILT_PARTS(DECLARE)
static const prebuilt_kernel *const *const parts[] = {PREBUILT_PARTS(ADDRESS) NULL};

typedef struct key {
    kernel_name name;
    uint64_t operators[2];
    uint64_t device;
} key;

/* Entries are only ever added, so readers need no lock. */
typedef struct entry {
    struct entry *next;
    key key;
    found_kernel kernel;
} entry;

static entry *_Atomic buckets[BUCKETS];
static pthread_mutex_t finding = PTHREAD_MUTEX_INITIALIZER;

/* An address would not do: another operator may come to stand there. */
static uint64_t id_of(weir_operator *definition) {
    static _Atomic uint64_t last_id;
    uint64_t id = definition ? __atomic_load_n(&definition->id, __ATOMIC_RELAXED) : 0;
    if (definition && !id) {
        uint64_t fresh = ++last_id;
        return __atomic_compare_exchange_n(&definition->id, &id, fresh, false, __ATOMIC_RELAXED,
                                           __ATOMIC_RELAXED)
                   ? fresh
                   : id;
    }
    return id;
}

static entry *_Atomic *bucket_of(const key *k) {
    uint64_t words[sizeof *k / sizeof(uint64_t)];
    memcpy(words, k, sizeof words);
    uint64_t hash = 0;
    for (size_t i = 0; i < sizeof words / sizeof *words; i++) {
        hash = (hash * 31) + words[i];
    }
    return &buckets[(hash * UINT64_C(0x9E3779B97F4A7C15) >> 32) % BUCKETS];
}

static const entry *known(const key *k) {
    const entry *e = *bucket_of(k);
    while (e && memcmp(&e->key, k, sizeof *k) != 0) {
        e = e->next;
    }
    return e;
}

static void spell(const kernel_name *name, char text[NAME_BYTES]) {
    static const char letters[] = "abtfgn";
    const char *values[] = {name->a, name->b, name->t, name->f, name->g, name->n};
    memcpy(text, name->pattern, strlen(name->pattern) + 1);
    for (char *at = NULL; (at = strchr(text, '$'));) {
        const char *part = values[strchr(letters, at[1]) - letters];
        size_t length = strlen(part);
        memmove(at + length, at + 2, strlen(at + 2) + 1);
        memcpy(at, part, length); // NOLINT(bugprone-not-null-terminated-result)
    }
}

static weir_status find_prebuilt(const char *name, const void **function) {
    for (size_t part = 0; parts[part]; part++) {
        for (const prebuilt_kernel *k = *parts[part]; k->name; k++) {
            if (strcmp(k->name, name) == 0) {
                /* A launch by handle saves the runtime a search. */
                return weir_kernel_check(cudaGetKernel((cudaKernel_t *)function, k->function),
                                         "finding a kernel");
            }
        }
    }
    return FAIL(WEIR_DRIVER_ERROR, "this build of weir lacks the kernel %s", name);
}

static weir_status load(const void *function, struct cudaFuncAttributes *attributes) {
    return weir_kernel_check(cudaFuncGetAttributes(attributes, function), "loading a kernel");
}

static weir_status add(const key *k, kernel_operators operators, const entry **added) {
    enum { HOPPER = 90 };
    char name[NAME_BYTES];
    spell(&k->name, name);
    const void *function = NULL;
    struct cudaFuncAttributes attributes;
    TRY(operators.at[0] || operators.at[1]
            ? weir_kernel_compile(name, operators, (int)k->device, &function)
            : find_prebuilt(name, &function));
    TRY(load(function, &attributes));
    entry *e = malloc(sizeof *e);
    if (!e) {
        return FAIL_HOST_MEMORY();
    }
    bool may_write = (operators.at[0] && weir_operator_may_write(operators.at[0])) ||
                     (operators.at[1] && weir_operator_may_write(operators.at[1]));
    *e = (entry){*bucket_of(k), *k, {function, attributes.ptxVersion >= HOPPER, may_write}};
    while (!atomic_compare_exchange_weak(bucket_of(k), &e->next, e)) {
    }
    *added = e;
    return WEIR_OK;
}

weir_status weir_kernel_find(const kernel_name *name, kernel_operators operators, int device,
                             found_kernel *found) {
    key k = {*name, {id_of(operators.at[0]), id_of(operators.at[1])}, (uint64_t)device};
    const entry *e = known(&k);
    /* Threads that share an operator compile it once. A prebuilt kernel waits for no compiler. */
    if (unlikely(!e) && (k.operators[0] || k.operators[1])) {
        pthread_mutex_lock(&finding);
        weir_status status = (e = known(&k)) ? WEIR_OK : add(&k, operators, &e);
        pthread_mutex_unlock(&finding);
        TRY(status);
    } else if (unlikely(!e)) {
        TRY(add(&k, operators, &e));
    }
    *found = e->kernel;
    return WEIR_OK;
}

static weir_status preload(const void *function) {
    return load(function, &(struct cudaFuncAttributes){});
}

static weir_status preload_radix(radix_kernels kernels) {
    TRY(preload(kernels.at_once[0].function));
    TRY(preload(kernels.at_once[1].function));
    TRY(preload(kernels.count_digits.function));
    return preload(kernels.pass.function);
}

weir_status weir_kernels_preload(void) {
    for (size_t part = 0; parts[part]; part++) {
        for (const prebuilt_kernel *k = *parts[part]; k->name; k++) {
            TRY(preload(k->function));
        }
    }
    for (size_t key_size = 1; key_size <= 8; key_size *= 2) {
        for (size_t value_size = 0; value_size <= 8; value_size += value_size ? value_size : 1) {
            TRY(preload_radix(weir_radix_kernels(key_size, false, value_size)));
            TRY(preload_radix(weir_radix_kernels(key_size, true, value_size)));
        }
    }
    return WEIR_OK;
}
