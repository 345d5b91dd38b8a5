/* A quota of processor time counts as so many processors: more threads would use it up early in
 * each period, and then all wait. */
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "runtime/threads.h"

#define CGROUPS "/sys/fs/cgroup"

/* Where a version of cgroups keeps a group's quota and its period. */
typedef struct hierarchy {
    const char *root, *quota, *period; /* `period` is NULL if it follows the quota */
} hierarchy;

static const hierarchy first_version = {CGROUPS "/cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us"};
static const hierarchy second_version = {CGROUPS, "cpu.max", NULL};

enum { SHORT_TEXT = 64 };

static void read_setting(const char *root, const char *group, const char *name, char *text) {
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s%s/%s", root, group, name);
    (void)frit_read_short_file(path, text, SHORT_TEXT);
}

/* Having no quota is written "max" or "-1". */
static long long within_quota(long long count, const hierarchy *files, const char *group) {
    char text[SHORT_TEXT], *rest;
    read_setting(files->root, group, files->quota, text);
    long long quota = strtoll(text, &rest, 10);
    if (quota <= 0) return count;
    if (files->period) read_setting(files->root, group, files->period, rest = text);
    long long period = strtoll(rest, NULL, 10);
    return period > 0 && (quota - 1) / period < count ? (quota - 1) / period + 1 : count;
}

/* The groups above bind too. A container may see its own group only as the root. */
static long long within_quotas(long long count, const hierarchy *files, char *group) {
    for (char *slash; (slash = strrchr(group, '/')); *slash = '\0')
        if (slash[1]) count = within_quota(count, files, group);
    return within_quota(count, files, "");
}

static bool lists_cpu(char *controllers) {
    for (const char *each; (each = strsep(&controllers, ","));)
        if (strcmp(each, "cpu") == 0) return true;
    return false;
}

/* Each line is NUMBER:CONTROLLERS:GROUP, with no controllers in the second version. */
static long long within_cgroups(long long count) {
    char text[PATH_MAX], *rest = text;
    (void)frit_read_short_file("/proc/self/cgroup", text, sizeof text);
    for (char *line; (line = strsep(&rest, "\n"));) {
        (void)strsep(&line, ":");
        char *controllers = strsep(&line, ":");
        if (!line) continue;
        if (!*controllers) {
            count = within_quotas(count, &second_version, line);
        } else if (lists_cpu(controllers)) {
            count = within_quotas(count, &first_version, line);
        }
    }
    return count;
}

int frit_usable_processors(void) {
    cpu_set_t usable;
    long long count = within_cgroups(sched_getaffinity(0, sizeof usable, &usable) == 0
                                         ? CPU_COUNT(&usable)
                                         : sysconf(_SC_NPROCESSORS_ONLN));
    return count < 1 ? 1 : count > FRIT_MAX_THREADS ? FRIT_MAX_THREADS : (int)count;
}
