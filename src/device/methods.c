#include "device/methods.h"

#include "device/cuda.h"

struct frit_method {
    const frit_provider *provider;
    frit_device *device;
    void *handle, *plan;
};

static const frit_provider *provider_of(frit_offer_kind kind) {
    return kind == FRIT_OFFER_PRODUCT ? &frit_cublas : &frit_cudnn;
}

bool frit_has_provider(frit_offer_kind kind) {
    return frit_vendor_is_installed(provider_of(kind)->vendor);
}

typedef struct planning {
    frit_arena *owner;
    frit_workshop *workshop;
    const frit_offered *offer;
    frit_method *method;
} planning;

static void plan(void *data) {
    const planning *job = data;
    const frit_provider *provider = provider_of((frit_offer_kind)job->offer->kind);
    frit_device *device = job->workshop->device;
    void **handle = &job->workshop->handles[provider == &frit_cudnn];
    if (!*handle) *handle = provider->open(job->workshop->arena, device);
    *job->method = (frit_method){provider, device, *handle,
                                 provider->plan(job->owner, device, *handle, job->offer)};
}

frit_method *frit_method_new(frit_arena *owner, frit_workshop *workshop,
                             const frit_offered *offer) {
    planning job = {owner, workshop, offer, FRIT_NEW(owner, frit_method, 1)};
    frit_cuda_within(frit_arena_error(owner), workshop->device, plan, &job);
    return job.method;
}

typedef struct running {
    frit_error *error;
    const frit_method *method;
    frit_work work;
} running;

static void run(void *data) {
    const running *job = data;
    job->method->provider->run(job->error, job->method->handle, job->method->plan, &job->work);
}

void frit_method_run(frit_error *error, const frit_method *method, frit_work work,
                     void *recording) {
    running job = {error, method, work};
    if (recording) {
        frit_cuda_capture(error, recording, &job.work.stream, run, &job);
    } else {
        frit_cuda_within(error, method->device, run, &job);
    }
}
