/** Which file a log gets. */
#ifndef WEIR_RESOURCES_LOGGING_CLAIM_H
#define WEIR_RESOURCES_LOGGING_CLAIM_H

enum { LOG_SUFFIX_BYTES = 32 };

/**
 * Opens a log's file for appending, or returns -1 and sets errno.
 *
 * A regular file is locked and emptied, and `*is_ours` is set. If it is another log's, a suffix is
 * added to `path`, which must have room for one. A pipe, a terminal, and the file that the
 * program's own output goes to, are only added to.
 */
int weir_log_claim(char *path, bool *is_ours);

#endif
