// Preloaded into a process, it acts like an NFS client that remembers CACHED_ABSENT as missing.
// The client forgets that when the folder above is opened, since it then asks the server for changes.

#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

static atomic_int is_fresh;

static int seems_absent(const char *path) {
    const char *absent = getenv("CACHED_ABSENT");
    size_t length = strlen(absent);
    if (is_fresh || strncmp(path, absent, length) != 0 || (path[length] && path[length] != '/')) return 0;
    errno = ENOENT;
    return 1;
}

DIR *opendir(const char *path) {
    const char *absent = getenv("CACHED_ABSENT");
    size_t above = strrchr(absent, '/') - absent;
    if (strlen(path) == above && strncmp(path, absent, above) == 0) is_fresh = 1;
    return seems_absent(path) ? NULL : REAL(opendir)(path);
}

int statx(int folder, const char *path, int flags, unsigned mask, struct statx *found) {
    // Rust tests for this call with a null path.
    const char *volatile given = path;
    return given && seems_absent(given) ? -1 : REAL(statx)(folder, path, flags, mask, found);
}
