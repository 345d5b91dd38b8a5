#include "device/vendor.h"

#include <dlfcn.h>
#include <string.h>

typedef struct request {
    frit_error *error;
    frit_vendor *vendor;
    void (*body)(void *data);
    void *data;
} request;

static void *open_library(frit_error *error, const frit_vendor *vendor) {
    for (const char *const *file = vendor->files; *file; file++) {
        void *library = dlopen(*file, RTLD_NOW | RTLD_LOCAL);
        if (library) return library;
    }
    frit_raise(error, FRIT_ERROR_DEVICE, "%s is not installed: %s", vendor->what, dlerror());
}

static void load(frit_error *error, frit_vendor *vendor) {
    void *library = open_library(error, vendor);
    for (int i = 0; vendor->names[i]; i++) {
        void *function = dlsym(library, vendor->names[i]);
        if (!function)
            frit_raise(error, FRIT_ERROR_DEVICE, "%s is too old: it lacks %s", vendor->what,
                       vendor->names[i]);
        memcpy((char *)vendor->functions + i * sizeof function, &function, sizeof function);
    }
    vendor->is_loaded = true;
}

static void load_and_call(void *data) {
    const request *asked = data;
    if (!asked->vendor->is_loaded) load(asked->error, asked->vendor);
    asked->body(asked->data);
}

static bool call_under_lock(request *asked) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    bool succeeded = frit_try(asked->error, load_and_call, asked);
    pthread_mutex_unlock(&lock);
    return succeeded;
}

void frit_with_vendor(frit_error *error, frit_vendor *vendor, void (*body)(void *data),
                      void *data) {
    if (!call_under_lock(&(request){error, vendor, body, data})) frit_raise_again(error);
}

static void do_nothing(void *data) {
    (void)data;
}

bool frit_vendor_is_installed(frit_vendor *vendor) {
    frit_error error = {0};
    return call_under_lock(&(request){&error, vendor, do_nothing, NULL});
}

typedef struct opening {
    frit_error *error;
    frit_vendor *vendor;
    int number;
    frit_device_set_up *set_up;
} opening;

static void open_once(void *data) {
    const opening *asked = data;
    if (asked->number < FRIT_MAX_DEVICES && asked->vendor->devices[asked->number]) return;
    void *device = asked->set_up(asked->error, asked->number);
    asked->vendor->devices[asked->number] = device;
}

void *frit_vendor_device(frit_error *error, frit_vendor *vendor, int number,
                         frit_device_set_up *set_up) {
    frit_with_vendor(error, vendor, open_once, &(opening){error, vendor, number, set_up});
    return vendor->devices[number];
}

void frit_check_device_number(frit_error *error, const char *driver, int number, int count) {
    if (count == 0) frit_raise(error, FRIT_ERROR_DEVICE, "%s finds no device", driver);
    if (number >= count || number >= FRIT_MAX_DEVICES)
        frit_raise(error, FRIT_ERROR_DEVICE, "there is no %s device %d; it has %d", driver, number,
                   count);
}
