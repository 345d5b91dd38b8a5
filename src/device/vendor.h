/* Vendors' libraries, which are loaded when they are first needed and never unloaded. So frit is
 * built without them or their headers, and runs without them.
 *
 * A library's functions are rows of a macro, X(result, name, parameters). */
#ifndef FRIT_DEVICE_VENDOR_H
#define FRIT_DEVICE_VENDOR_H

#include <pthread.h>

#include "base/error.h"

#define FRIT_AS_POINTER(result, name, parameters) result(*name) parameters;
#define FRIT_AS_NAME(result, name, parameters) #name,

enum { FRIT_MAX_DEVICES = 64 }; /* of one driver */

typedef struct frit_vendor {
    const char *what;         /* "OpenCL" */
    const char *const *files; /* to try in turn; these two end with NULL */
    const char *const *names;
    void *functions; /* a struct of pointers, in the order of the names */
    bool is_loaded;
    void *devices[FRIT_MAX_DEVICES]; /* that are open, if it is a driver */
} frit_vendor;

/* Calls body(data) under the one lock for opening devices, once the library is loaded. */
void frit_with_vendor(frit_error *error, frit_vendor *vendor, void (*body)(void *data), void *data);

bool frit_vendor_is_installed(frit_vendor *vendor); /* and now loaded */

/* What set_up() gave for this number, the first time that it succeeded. */
typedef void *frit_device_set_up(frit_error *error, int number);
void *frit_vendor_device(frit_error *error, frit_vendor *vendor, int number,
                         frit_device_set_up *set_up);

void frit_check_device_number(frit_error *error, const char *driver, int number, int count);

#endif
