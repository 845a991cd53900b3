#include "tools/log/source.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

enum { CHUNKS = 8 };

struct source {
    gzFile file;
    off_t file_bytes; /* 0 for a pipe. */
    bool reads_ahead;
    atomic_bool closing;
    pthread_t thread;
    sem_t filled, empty;
    size_t taken;
    chunk chunks[]; /* CHUNKS of them if it reads ahead, and else one. */
};

static void fill(source *s, chunk *c) {
    int got = gzread(s->file, c->bytes, CHUNK_BYTES);
    int code = Z_OK;
    const char *text = gzerror(s->file, &code);
    c->length = got > 0 ? (size_t)got : 0;
    c->share = s->file_bytes ? (double)gzoffset(s->file) / (double)s->file_bytes : -1;
    if (code != Z_OK && code != Z_BUF_ERROR) {
        const char *cause = strrchr(text, ':'); /* zlib puts a name for the file first. */
        SAY(&c->why, "%s%s",
            code == Z_ERRNO ? "" : "the gzip data is damaged: ", cause ? cause + 2 : text);
        c->state = CHUNK_FAILED;
    } else if (got == CHUNK_BYTES) {
        c->state = CHUNK_MORE;
    } else {
        c->state = code == Z_BUF_ERROR ? CHUNK_CUT : CHUNK_LAST;
    }
}

static void wait_for(sem_t *semaphore) {
    while (sem_wait(semaphore) != 0) {
    }
}

static void *read_ahead(void *argument) {
    source *s = argument;
    chunk_state state = CHUNK_MORE;
    for (size_t i = 0; state == CHUNK_MORE && !s->closing; i++) {
        fill(s, &s->chunks[i % CHUNKS]);
        state = s->chunks[i % CHUNKS].state;
        sem_post(&s->filled);
        wait_for(&s->empty);
    }
    return NULL;
}

source *source_open(const char *path, problem *why) {
    int descriptor = strcmp(path, "-") == 0 ? dup(STDIN_FILENO) : open(path, O_RDONLY);
    if (descriptor < 0) {
        SAY(why, "%s", strerror(errno));
        return NULL;
    }
    /* A pipe gets no thread: that could not be stopped while it waits for the writer. */
    struct stat facts;
    off_t bytes = fstat(descriptor, &facts) == 0 && S_ISREG(facts.st_mode) ? facts.st_size : 0;
    bool is_long = bytes > CHUNK_BYTES / 2;
    source *s = malloc(sizeof *s + ((is_long ? CHUNKS : 1) * sizeof(chunk)));
    gzFile file = s ? gzdopen(descriptor, "rb") : NULL;
    if (!file) {
        (void)OUT_OF_HOST_MEMORY(why);
        close(descriptor);
        free(s);
        return NULL;
    }
    gzbuffer(file, CHUNK_BYTES / 4);
    *s = (source){.file = file, .file_bytes = bytes};
    sem_init(&s->filled, 0, 0);
    sem_init(&s->empty, 0, CHUNKS - 1);
    s->reads_ahead = is_long && pthread_create(&s->thread, NULL, read_ahead, s) == 0;
    return s;
}

const chunk *source_next(source *s) {
    if (!s->reads_ahead) {
        fill(s, s->chunks);
        return s->chunks;
    }
    if (s->taken) {
        sem_post(&s->empty);
    }
    wait_for(&s->filled);
    return &s->chunks[s->taken++ % CHUNKS];
}

void source_close(source *s) {
    if (s->reads_ahead) {
        s->closing = true;
        sem_post(&s->empty);
        pthread_join(s->thread, NULL);
    }
    sem_destroy(&s->filled);
    sem_destroy(&s->empty);
    gzclose(s->file);
    free(s);
}
