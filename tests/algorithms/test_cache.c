/* The disk cache of kernels. Most tests store made-up code, so that they need no compiler. */
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "kernels/cache.h"
#include "kernels/compile.h"
#include "tests/algorithms/dry_gpu.h"
#include "tests/support.h"

#define KERNEL "map<i32,i32,none,op0,1>"
#define KERNEL_FILES "cache/????????????????????????????????????????????????????????????????.weir"

/* The code takes one block of the disk. */
enum { CODE_BYTES = 1000, NOBODY = 65534 };

WEIR_OPERATOR(twice, int, (int x), (), return 2 * x;)
WEIR_OPERATOR(thrice, int, (int x), (), return 3 * x;)

static enum { WRITE_ALL, RUN_OUT_OF_SPACE, GET_KILLED } next_write;
static atomic_int writes, walks;
static char root[PATH_MAX];

/* The linker sends the cache's calls here. */
// NOLINTBEGIN(bugprone-reserved-identifier,misc-use-internal-linkage)
ssize_t __real_writev(int file, const struct iovec *parts, int count);
int __real_scandirat64(int directory, const char *path, struct dirent ***entries, void *filter,
                       void *compare);

ssize_t __wrap_writev(int file, const struct iovec *parts, int count) {
    writes++;
    ssize_t written = __real_writev(file, parts, next_write == WRITE_ALL ? count : 1);
    if (next_write == GET_KILLED) {
        (void)raise(SIGKILL);
    }
    return written;
}

int __wrap_scandirat64(int directory, const char *path, struct dirent ***entries, void *filter,
                       void *compare) {
    walks++;
    return __real_scandirat64(directory, path, entries, filter, compare);
}
// NOLINTEND(bugprone-reserved-identifier,misc-use-internal-linkage)

/* Each test runs in a new folder, with the cache in "cache". */
static int enter_new_folder([[maybe_unused]] void **state) {
    (void)snprintf(root, sizeof root, "%s.XXXXXX", scratch_path());
    writes = walks = 0;
    next_write = WRITE_ALL;
    umask(022);
    return !mkdtemp(root) || chmod(root, 0755) || chdir(root) ||
           setenv("WEIR_CACHE_DIR", "cache", 1) || unsetenv("WEIR_CACHE_SIZE") ||
           unsetenv("XDG_CACHE_HOME") || unsetenv("HOME");
}

static int remove_one(const char *path, const struct stat *found, int kind, struct FTW *place) {
    (void)found, (void)kind, (void)place;
    return remove(path);
}

static int remove_folder([[maybe_unused]] void **state) {
    return chdir("/") || nftw(root, remove_one, 8, FTW_DEPTH | FTW_PHYS);
}

static digest key_of(int number) {
    return weir_digest_of(&number, sizeof number);
}

static void make_code(int number, char code[CODE_BYTES]) {
    uint64_t seed = number;
    for (int i = 0; i < CODE_BYTES; i++) {
        code[i] = (char)next_random(&seed);
    }
}

static cache_folder current_folder(void) {
    cache_folder folder;
    assert_ok(weir_cache_folder_find(&folder));
    return folder;
}

static void store(int number) {
    char code[CODE_BYTES];
    cache_folder folder = current_folder();
    make_code(number, code);
    weir_cache_store(&folder, key_of(number), code, sizeof code);
}

/* Other code than what was stored ends the process, so that a child fails too. */
static bool hits(int number) {
    char expected[CODE_BYTES];
    cache_folder folder = current_folder();
    make_code(number, expected);
    char *code = weir_cache_load(&folder, key_of(number));
    bool is_there = code != NULL;
    if (is_there && memcmp(code, expected, sizeof expected) != 0) {
        abort();
    }
    free(code);
    return is_there;
}

static const char *hex_of(digest d) {
    static char hex[(2 * sizeof d) + 1];
    for (size_t i = 0; i < sizeof d; i++) {
        (void)snprintf(hex + (2 * i), 3, "%02x", d.bytes[i]);
    }
    return hex;
}

static const char *path_of(int number) {
    static char path[128];
    (void)snprintf(path, sizeof path, "cache/%s.weir", hex_of(key_of(number)));
    return path;
}

static size_t count_files(const char *pattern) {
    glob_t found = {};
    size_t count = glob(pattern, 0, NULL, &found) == 0 ? found.gl_pathc : 0;
    globfree(&found);
    return count;
}

static void write_text(const char *path, const char *text) {
    FILE *file = fopen(path, "w");
    assert_true(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static int wait_for(pid_t child) {
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    return status;
}

static weir_status build(weir_operator *op, int architecture) {
    char *code = NULL;
    weir_status status =
        weir_kernel_build(KERNEL, (kernel_operators){.at = {op}}, architecture, &code);
    assert_true(status != WEIR_OK || memcmp(code, "\177ELF", 4) == 0);
    free(code);
    return status;
}

/* The values are those of `b2sum -l 256`. */
TEST(the_digest_is_blake2b) {
    static const char zeros[257];
    assert_string_equal(hex_of(weir_digest_of("", 0)),
                        "0e5751c026e543b2e8ab2eb06099daa1d1e5df47778f7787faab45cdf12fe3a8");
    assert_string_equal(hex_of(weir_digest_of("abc", 3)),
                        "bddd813c634239723171ef3fee98579b94964e3bb1cb3e427262c8c068d52319");
    assert_string_equal(hex_of(weir_digest_of(zeros, 256)),
                        "2b69702a889248a4d6620475a105dccd5e0d4230aca8a492aaf6510e55d55b02");
    assert_string_equal(hex_of(weir_digest_of(zeros, 257)),
                        "a93d82fe42c85b6eb1dab95d264706993f6bd903aee5a3ca4a01adbe807c4ca3");
}

TEST(a_file_with_any_byte_changed_or_missing_is_a_miss) {
    store(1);
    int file = open(path_of(1), O_RDWR);
    if (file < 0) {
        abort();
    }
    off_t size = lseek(file, 0, SEEK_END);
    assert_true(size > CODE_BYTES && hits(1));
    for (off_t at = 0; at < size; at++) {
        char byte = 0;
        assert_int_equal(pread(file, &byte, 1, at), 1);
        assert_int_equal(pwrite(file, &(char){(char)(byte ^ 0x40)}, 1, at), 1);
        assert_false(hits(1));
        assert_int_equal(pwrite(file, &byte, 1, at), 1);
    }
    assert_true(hits(1));
    assert_true(ftruncate(file, size + 1) == 0 && !hits(1));
    for (off_t length = size - 1; length >= 0; length--) {
        assert_int_equal(ftruncate(file, length), 0);
        assert_false(hits(1));
    }
    close(file);
    store(1);
    assert_true(hits(1));
}

TEST(a_whole_file_under_another_kernels_name_is_a_miss) {
    store(1);
    assert_int_equal(rename(path_of(1), "moved"), 0);
    assert_int_equal(rename("moved", path_of(2)), 0);
    assert_false(hits(2));
}

TEST(files_of_others_are_never_read_or_removed) {
    setenv("WEIR_CACHE_SIZE", "16K", 1);
    store(3);
    assert_int_equal(rename(path_of(3), "outside"), 0);
    assert_int_equal(mkfifo(path_of(1), 0600), 0);
    assert_int_equal(mkdir(path_of(2), 0700), 0);
    assert_int_equal(symlink("../outside", path_of(3)), 0);
    write_text("cache/notes.weir", "mine");
    write_text("cache/notes.txt", "mine");
    for (int i = 1; i <= 20; i++) {
        store(i);
        assert_int_equal(hits(i), i > 3);
    }
    struct stat found;
    assert_true(lstat(path_of(1), &found) == 0 && S_ISFIFO(found.st_mode));
    assert_true(lstat(path_of(2), &found) == 0 && S_ISDIR(found.st_mode));
    assert_true(lstat(path_of(3), &found) == 0 && S_ISLNK(found.st_mode));
    assert_int_equal(count_files("cache/notes.*"), 2);

    const char *const own_names[] = {"cache/usage.weir", "cache/partial.weir"};
    for (size_t i = 0; i < COUNT_OF(own_names); i++) {
        (void)unlink(own_names[i]);
        assert_int_equal(mkfifo(own_names[i], 0600), 0);
        store(21);
        assert_true(hits(20) && !hits(21));
        assert_true(lstat(own_names[i], &found) == 0 && S_ISFIFO(found.st_mode));
        assert_int_equal(unlink(own_names[i]), 0);
    }
}

TEST(the_least_recently_used_go_first) {
    setenv("WEIR_CACHE_SIZE", "64KiB", 1);
    for (int i = 0; i < 100; i++) {
        store(i);
        assert_true(hits(0));
        assert_in_range(count_files(KERNEL_FILES), 1, 16);
    }
    /* Beside the first, between 13 and 15 of the newest are left. */
    for (int i = 1; i < 85; i++) {
        assert_false(hits(i));
    }
    for (int i = 87; i < 100; i++) {
        assert_true(hits(i));
    }
    setenv("WEIR_CACHE_SIZE", "4K", 1);
    store(100);
    assert_true(hits(100) && count_files(KERNEL_FILES) == 1);
    setenv("WEIR_CACHE_SIZE", "1000", 1);
    store(101);
    assert_false(hits(101));
}

TEST(few_stores_walk_the_folder) {
    setenv("WEIR_CACHE_SIZE", "1M", 1);
    for (int i = 0; i < 1000; i++) {
        store(i);
    }
    assert_in_range(count_files(KERNEL_FILES), 256 * 7 / 8, 256);
    assert_in_range(walks, 1, 1000 / 32);
}

TEST(the_bound_holds_when_the_count_is_lost) {
    setenv("WEIR_CACHE_SIZE", "32K", 1);
    for (int i = 0; i < 30; i++) {
        store(i);
        assert_true(hits(i) && count_files(KERNEL_FILES) <= 8);
        write_text("cache/usage.weir", i % 2 ? "" : "as long as a record, but not one");
    }
}

TEST(many_processes_share_a_small_cache) {
    enum { PROCESSES = 8, ROUNDS = 300, KERNELS = 40 };
    setenv("WEIR_CACHE_SIZE", "64K", 1);
    pid_t children[PROCESSES];
    for (int i = 0; i < PROCESSES; i++) {
        if ((children[i] = fork()) == 0) {
            uint64_t seed = i;
            int found = 0;
            for (int round = 0; round < ROUNDS; round++) {
                int number = (int)(next_random(&seed) % KERNELS);
                if (hits(number)) {
                    found++;
                } else {
                    store(number);
                }
            }
            _exit(found == 0);
        }
    }
    for (int i = 0; i < PROCESSES; i++) {
        assert_int_equal(wait_for(children[i]), 0);
    }
    size_t whole = 0;
    for (int i = 0; i < KERNELS; i++) {
        whole += hits(i);
    }
    assert_in_range(whole, 1, 16);
    assert_int_equal(count_files("cache/*"), whole + 1);
}

TEST(a_killed_writer_leaves_nothing_for_long) {
    pid_t child = fork();
    if (child == 0) {
        next_write = GET_KILLED;
        store(1);
        _exit(0);
    }
    assert_int_equal(wait_for(child), SIGKILL);
    assert_true(!hits(1) && count_files("cache/partial.weir") == 1);
    store(1);
    assert_true(hits(1) && count_files("cache/partial.weir") == 0);
}

TEST(a_writer_that_stands_still_holds_no_one_up_for_good) {
    store(1);
    int usage = open("cache/usage.weir", O_RDWR);
    assert_int_equal(flock(usage, LOCK_EX), 0);
    store(2);
    assert_true(hits(1) && !hits(2));
    close(usage);
}

TEST(a_full_disk_only_costs_the_kernel) {
    next_write = RUN_OUT_OF_SPACE;
    assert_ok(build(&twice_definition, 90));
    assert_true(writes == 1 && count_files("cache/*") == 1);
    next_write = WRITE_ALL;
    pid_t child = fork();
    if (child == 0) {
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){});
        store(1);
        _exit(hits(1));
    }
    assert_int_equal(wait_for(child), 0);
}

TEST(what_others_may_write_is_not_used) {
    store(1);
    const char *const paths[] = {"cache", path_of(1)};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        assert_true(chmod(paths[i], 0775) == 0 && !hits(1));
        assert_true(chmod(paths[i], 0757) == 0 && !hits(1));
        assert_true(chmod(paths[i], 0755) == 0 && hits(1));
        /* Only root can give a file away. */
        if (chown(paths[i], NOBODY, -1) == 0 && geteuid() == 0) {
            assert_true(!hits(1) && chown(paths[i], 0, -1) == 0);
        }
    }
    assert_int_equal(chmod("cache", 01777), 0);
    store(2);
    assert_int_equal(count_files(KERNEL_FILES), 1);
}

TEST(a_read_only_folder_serves) {
    store(1);
    assert_true(chmod(path_of(1), 0444) == 0 && chmod("cache/usage.weir", 0444) == 0);
    assert_int_equal(chmod("cache", 0555), 0);
    pid_t child = fork();
    if (child == 0) {
        (void)!seteuid(NOBODY); /* Root could write all the same. */
        store(2);
        _exit(!hits(1) || hits(2));
    }
    int status = wait_for(child);
    assert_true(chmod("cache", 0755) == 0 && status == 0);
}

TEST(the_environment_picks_the_folder) {
    char caches[PATH_MAX + 16];
    (void)snprintf(caches, sizeof caches, "%s/xdg/caches", root);
    setenv("HOME", root, 1);
    setenv("XDG_CACHE_HOME", caches, 1);
    store(1);
    assert_int_equal(count_files("*"), 1);
    unsetenv("WEIR_CACHE_DIR");
    store(1);
    assert_int_equal(count_files("xdg/caches/weir/*"), 2);
    assert_int_equal(count_files(".cache"), 0);
    setenv("XDG_CACHE_HOME", "relative", 1);
    store(1);
    assert_int_equal(count_files(".cache/weir/*"), 2);
    setenv("WEIR_CACHE_SIZE", "0", 1);
    store(2);
    assert_true(!hits(1) && count_files(".cache/weir/*") == 2);
}

TEST(without_a_folder_kernels_are_compiled) {
    unsetenv("WEIR_CACHE_DIR");
    assert_ok(build(&twice_definition, 90));
    setenv("HOME", "/dev/null", 1);
    assert_ok(build(&twice_definition, 90));
    setenv("WEIR_CACHE_DIR", "/proc/self/no/such/folder", 1);
    assert_ok(build(&twice_definition, 90));
    assert_int_equal(writes, 0);
}

TEST(a_bad_value_is_named) {
    const char *const sizes[] = {
        "lots", "-1", " 1", "1.5G", "10 apples", "99999999999T", "99999999999999999999"};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        setenv("WEIR_CACHE_SIZE", sizes[i], 1);
        assert_fails(build(&twice_definition, 90), WEIR_INVALID_ARGUMENT, "WEIR_CACHE_SIZE is");
    }
    setenv("WEIR_CACHE_SIZE", "3gib", 1);
    assert_int_equal(current_folder().max_bytes, (size_t)3 << 30);
    write_text("cache", "a file");
    assert_fails(build(&twice_definition, 90), WEIR_INVALID_ARGUMENT, "which is not a folder");
}

TEST(each_text_and_architecture_is_compiled_once_and_a_failure_each_time) {
    weir_operator edited = twice_definition;
    weir_operator wrong = twice_definition;
    edited.body = thrice_definition.body;
    wrong.body = "return absent;";
    for (int round = 0; round < 2; round++) {
        assert_ok(build(&twice_definition, 90));
        assert_ok(build(&twice_definition, 80));
        assert_ok(build(&edited, 90));
        assert_fails(build(&wrong, 90), WEIR_INVALID_ARGUMENT, "\"absent\" is undefined");
        assert_true(writes == 3 && count_files(KERNEL_FILES) == 3);
    }
}

static void *build_for(void *architecture) {
    return (void *)(intptr_t)build(&twice_definition, *(int *)architecture);
}

/* A new process, on a GPU of the given generation. */
static int use_filled_cache(const char *generation) {
    const void *function = NULL;
    dry_gpu_generation = (int)strtol(generation, NULL, 10);
    kernel_operators operators = {.at = {&twice_definition}};
    return weir_kernel_compile(KERNEL, operators, 0, &function) != WEIR_OK ||
           dlopen("libnvrtc.so.13", RTLD_LAZY | RTLD_NOLOAD);
}

static bool runs_without_nvrtc(const char *generation) {
    pid_t child = fork();
    if (child == 0) {
        execl("/proc/self/exe", "cache", generation, NULL);
        abort();
    }
    int status = wait_for(child);
    assert_true(WIFEXITED(status));
    return status == 0;
}

TEST(what_threads_build_ahead_serves_a_gpu_without_nvrtc) {
    int architectures[] = {80, 90, 80, 90};
    pthread_t threads[COUNT_OF(architectures)];
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        assert_int_equal(pthread_create(&threads[i], NULL, build_for, &architectures[i]), 0);
    }
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        void *status = NULL;
        assert_true(pthread_join(threads[i], &status) == 0 && !status);
    }
    assert_true(runs_without_nvrtc("8") && runs_without_nvrtc("9"));
    assert_false(runs_without_nvrtc("10"));
}

#define IN_FOLDER(name) cmocka_unit_test_setup_teardown(name, enter_new_folder, remove_folder)

int main(int argc, char **argv) {
    if (argc > 1) {
        return use_filled_cache(argv[1]);
    }
    const struct CMUnitTest tests[] = {
        IN_FOLDER(the_digest_is_blake2b),
        IN_FOLDER(a_file_with_any_byte_changed_or_missing_is_a_miss),
        IN_FOLDER(a_whole_file_under_another_kernels_name_is_a_miss),
        IN_FOLDER(files_of_others_are_never_read_or_removed),
        IN_FOLDER(the_least_recently_used_go_first),
        IN_FOLDER(few_stores_walk_the_folder),
        IN_FOLDER(the_bound_holds_when_the_count_is_lost),
        IN_FOLDER(many_processes_share_a_small_cache),
        IN_FOLDER(a_killed_writer_leaves_nothing_for_long),
        IN_FOLDER(a_writer_that_stands_still_holds_no_one_up_for_good),
        IN_FOLDER(a_full_disk_only_costs_the_kernel),
        IN_FOLDER(what_others_may_write_is_not_used),
        IN_FOLDER(a_read_only_folder_serves),
        IN_FOLDER(the_environment_picks_the_folder),
        IN_FOLDER(without_a_folder_kernels_are_compiled),
        IN_FOLDER(a_bad_value_is_named),
        IN_FOLDER(each_text_and_architecture_is_compiled_once_and_a_failure_each_time),
        IN_FOLDER(what_threads_build_ahead_serves_a_gpu_without_nvrtc),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
