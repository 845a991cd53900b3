/** weir's own threads. */
#ifndef WEIR_SRC_THREAD_H
#define WEIR_SRC_THREAD_H

#include <pthread.h>

/** pthread_create() for a thread that takes none of the program's signals. */
int weir_thread_create(pthread_t *thread, void *(*run)(void *), void *argument);

/** The same for a thread that nobody joins. */
int weir_thread_start(void *(*run)(void *), void *argument);

#endif
