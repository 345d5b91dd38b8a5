/* The weight's lock guards its replicas and their leases. */
#include "runtime/replicas.h"

#include <stdlib.h>

typedef struct replica {
    frit_weight_replica known; /* first, so that it leads to the rest */
    frit_weight_entry *entry;
    frit_device *device;
    void *address;
    frit_lease *leases;
} replica;

typedef enum usage { IDLE, READING, WRITING } usage;

struct frit_lease {
    frit_lease *next;
    replica *replica;
    usage usage; /* by work that may not be done yet, on this stream */
    void *stream;
};

static void finish(frit_error *error, frit_lease *lease) {
    frit_device *device = lease->replica->device;
    if (lease->usage != IDLE) device->driver->wait(error, (frit_queue){device, lease->stream});
    lease->usage = IDLE;
}

static void await_other_streams(frit_error *error, const replica *own, const void *stream,
                                bool writes) {
    for (frit_lease *lease = own->leases; lease; lease = lease->next)
        if (lease->stream != stream && (writes || lease->usage == WRITING)) finish(error, lease);
}

/* ---- Replicas ---- */

static void fetch(frit_error *error, frit_weight_replica *known) {
    const replica *own = (replica *)known;
    const frit_tensor *tensor = &own->entry->tensor;
    await_other_streams(error, own, NULL, false);
    frit_device_move(error, (frit_queue){.device = own->device}, FRIT_DOWNLOAD, tensor->data,
                     own->address, frit_tensor_bytes(tensor));
}

static void release(frit_weight_replica *known) {
    replica *own = (replica *)known;
    own->device->driver->release(own->device, own->address);
    free(own);
}

typedef struct search {
    frit_error *error;
    frit_weight_entry *entry;
    frit_device *device;
    replica *found;
} search;

static void find_or_add(void *data) {
    search *job = data;
    frit_weight_entry *entry = job->entry;
    for (frit_weight_replica *known = entry->replicas; known; known = known->next)
        if (((replica *)known)->device == job->device) job->found = (replica *)known;
    if (job->found) return;
    const frit_driver *driver = job->device->driver;
    size_t bytes = frit_tensor_bytes(&entry->tensor);
    void *address = driver->allocate(job->error, job->device, bytes ? bytes : 1);
    job->found = malloc(sizeof *job->found);
    if (!job->found) {
        driver->release(job->device, address);
        frit_raise(job->error, FRIT_ERROR_MEMORY, "out of memory");
    }
    *job->found = (replica){.known = {.next = entry->replicas, .fetch = fetch, .release = release},
                            .entry = entry,
                            .device = job->device,
                            .address = address};
    entry->replicas = &job->found->known;
}

static replica *replica_of(frit_error *error, frit_weight_entry *entry, frit_device *device) {
    search job = {error, entry, device, NULL};
    frit_weight_lock_for(error, entry, find_or_add, &job);
    return job.found;
}

void *frit_replica_address(frit_error *error, frit_weight_entry *entry, frit_device *device) {
    return replica_of(error, entry, device)->address;
}

/* ---- Leases ---- */

typedef struct errand {
    frit_error *error;
    frit_lease *lease;
    void *stream;
    bool writes;
} errand;

static void finish_errand(void *data) {
    const errand *job = data;
    finish(job->error, job->lease);
}

void frit_lease_finish(frit_error *error, frit_lease *lease) {
    frit_weight_lock_for(error, lease->replica->entry, finish_errand,
                         &(errand){.error = error, .lease = lease});
}

/* If the device has failed, whoever next uses it will be told. */
static void end_lease(void *data) {
    frit_lease *lease = data, **link = &lease->replica->leases;
    frit_error ignored = {0};
    (void)pthread_mutex_lock(&lease->replica->entry->lock);
    (void)frit_try(&ignored, finish_errand, &(errand){.error = &ignored, .lease = lease});
    while (*link != lease) link = &(*link)->next;
    *link = lease->next;
    (void)pthread_mutex_unlock(&lease->replica->entry->lock);
}

frit_lease *frit_lease_new(frit_arena *owner, frit_weight_entry *entry, frit_device *device) {
    replica *own = replica_of(frit_arena_error(owner), entry, device);
    frit_lease *lease = FRIT_NEW(owner, frit_lease, 1);
    (void)pthread_mutex_lock(&entry->lock);
    *lease = (frit_lease){.next = own->leases, .replica = own};
    own->leases = lease;
    (void)pthread_mutex_unlock(&entry->lock);
    frit_arena_defer(owner, end_lease, lease);
    return lease;
}

static void use(void *data) {
    const errand *job = data;
    frit_lease *lease = job->lease;
    replica *own = lease->replica;
    const frit_tensor *tensor = &own->entry->tensor;
    await_other_streams(job->error, own, job->stream, job->writes || !own->known.is_current);
    if (!own->known.is_current)
        frit_device_move(job->error, (frit_queue){own->device, job->stream}, FRIT_UPLOAD,
                         own->address, tensor->data, frit_tensor_bytes(tensor));
    /* A run that fails may have written a part. The host's data then stands, if it is as new. */
    own->known.is_current = !job->writes || own->entry->newest == &own->known;
    lease->stream = job->stream;
    if (lease->usage != WRITING) lease->usage = job->writes ? WRITING : READING;
}

void *frit_lease_use(frit_error *error, frit_lease *lease, void *stream, bool writes) {
    replica *own = lease->replica;
    if (!own->known.is_current) frit_weight_bring_home(error, own->entry);
    frit_weight_lock_for(error, own->entry, use, &(errand){error, lease, stream, writes});
    return own->address;
}

void frit_lease_commit(frit_lease *lease) {
    frit_weight_note_change(lease->replica->entry, &lease->replica->known);
}
