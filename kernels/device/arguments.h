/**
 * What every kernel takes, and the geometry that both sides of a launch must agree on.
 * C, nvcc and NVRTC all read this, so it includes nothing.
 */
#ifndef WEIR_KERNELS_ARGUMENTS_H
#define WEIR_KERNELS_ARGUMENTS_H

enum {
    KERNEL_THREADS = 256,
    KERNEL_TICKETS = 1024,
    KERNEL_NO_TICKET = -1,
    /** The largest element that an operator takes or gives, and the largest state. */
    KERNEL_VALUE_BYTES = 128,
    /** A test or transform, one that combines, and one for each computed input. */
    KERNEL_OPERATORS = 4,
    /** Word 0 says that all writes are done. Each other one carries 4 bytes of a result. */
    KERNEL_MAILBOX_WORDS = 1 + (KERNEL_VALUE_BYTES / 4),
    /** Runs that a thread has in flight, in kernels that only stream. */
    KERNEL_STREAM_ROWS = 4,
    KERNEL_PERMUTE_ROWS = 2,
    /** The keys that a sort by counting can hold. */
    KERNEL_COUNTED_BYTES = 32 << 10,
    KERNEL_SHARED_BINS = 8192,
    KERNEL_GROUP_LOCKS = 1 << 16,
};

/** Elements in a run, which one thread moves at once, given the widest element's size. */
#define KERNEL_RUN(size) ((size) > 0 && (size) <= 16 && 16 % (size) == 0 ? 16 / (size) : 1)
/** The same for work by key, where each run also costs a look at its neighbour. */
#define KERNEL_KEYED_RUN(widest, reduces) \
    ((widest) > 8 ? KERNEL_RUN(widest) : (reduces) || (widest) <= 2 ? 8 : 4)

/* The runs that a thread has in flight, given the size of a total or a key. */
#define KERNEL_SEGMENTED_ROWS(size) ((size) <= 16 ? 4 : 1)
#define KERNEL_GROUP_ROWS(size, wide) ((size) > 64 ? 1 : (size) > 16 || (wide) ? 2 : 4)
#define KERNEL_TOP_ROWS(size) ((size) <= 32 ? 4 : 1)

/** How many totals of this size fit into a warp's part of shared memory, and into a block's. */
#define KERNEL_WARP_GROUPS(size) (5888 / ((size) + 1))
#define KERNEL_BLOCK_GROUPS(size) ((32 << 10) / ((size) + 4))

/** The scratch that one block needs to hand a value to others. */
#define KERNEL_SLOT_BYTES(size) (((size) + 7) / 8 * 16)

/** How an algorithm's built-in operators behave, in `operators`. */
enum {
    KERNEL_PLUS,
    KERNEL_MINUS,
    KERNEL_MULTIPLIES,
    KERNEL_MIN,
    KERNEL_MAX,
};

/** Bits of `flags`. */
enum {
    KERNEL_FLOAT_KEYS = 1,  /**< Keys and stencils travel as bits. These are floating-point. */
    KERNEL_SIGNED_KEYS = 2, /**< These are signed integers. */
    KERNEL_DESCENDING = 4,
    /** The algorithm's other form: exclusive, scatter, remove, upper bound, or maximum. */
    KERNEL_OTHER_FORM = 8,
    KERNEL_PARTITION = 16,
    KERNEL_UNIQUE = 32,
    KERNEL_SYSTEM_FENCE = 64, /**< The CPU or another GPU may read what it writes. */
    KERNEL_RESTORE = 128,     /**< A merge's third form. */
    KERNEL_BFLOAT_KEYS = 256, /**< Floating-point keys of 16 bits are bfloat16, and not half. */
    KERNEL_IN_PLACE = 512,    /**< A selection writes over its input. */
};

/** The steps of top_k, and the sizes that bound its sorts. */
enum { KERNEL_TOP_WINNERS, KERNEL_TOP_CANDIDATES, KERNEL_TOP_RESULTS };
typedef struct top_sizes {
    unsigned long long chunks, chosen, candidates;
} top_sizes;

typedef struct kernel_arguments {
    const void *in[2];
    void *out[2];
    unsigned long long count;
    const unsigned long long *bound; /**< If set, the count is at most this. */
    unsigned long long numbers[3];   /**< Each kernel says what they mean. */
    void *scratch;
    /** Marks this launch's values in scratch, which is not cleared first. Random, and never 0. */
    unsigned long long stamp;
    void *result; /**< If NULL, a result goes to the mailbox. */
    unsigned long long *mailbox;
    unsigned serial; /**< Marks this call's words in the mailbox. */
    short ticket;    /**< The block counter by which the kernel finds its end, to post it. */
    unsigned char operators[2];
    unsigned long long flags, unused; /* The value must be aligned to 16 bytes. */
    /* A kernel that needs only the first 16 bytes of the rest is launched with no more. */
    unsigned long long value[KERNEL_VALUE_BYTES / 8];
    unsigned long long states[KERNEL_OPERATORS][KERNEL_VALUE_BYTES / 8];
} kernel_arguments;

#endif
