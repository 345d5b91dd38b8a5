/* Has cuDNN rank its engines for a graph, and takes the first that keeps frit's numeric rules and
 * can be built. */
#include "device/cudnn.h"

#include "device/cuda.h"

enum { MOST_ENGINES = 32, MOST_NOTES = 32 };

static struct { FRIT_CUDNN_CALLS(FRIT_AS_POINTER) } api;

static frit_vendor vendor = {.what = "cuDNN",
                             .files = (const char *const[]){"libcudnn.so.9", NULL},
                             .names = (const char *const[]){FRIT_CUDNN_CALLS(FRIT_AS_NAME) NULL},
                             .functions = &api};

static void check(frit_error *error, const char *call, int code) {
    if (code)
        frit_raise(error, FRIT_ERROR_DEVICE, "%s gives %s", call, api.cudnnGetErrorString(code));
}

#define CALL(error, function, ...) check(error, #function, api.function(__VA_ARGS__))

static void *open_handle(frit_arena *owner, frit_device *device) {
    void **handle = frit_cuda_slot(owner, device, api.cudnnDestroy);
    CALL(frit_arena_error(owner), cudnnCreate, handle);
    return *handle;
}

/* ---- Descriptors ---- */

static void discard(void *descriptor) {
    (void)api.cudnnBackendDestroyDescriptor(descriptor);
}

static void *blank(frit_arena *owner, int kind) {
    void *descriptor;
    CALL(frit_arena_error(owner), cudnnBackendCreateDescriptor, kind, &descriptor);
    frit_arena_defer(owner, discard, descriptor);
    return descriptor;
}

static int finish(void *descriptor, int count, const frit_setting *settings) {
    int code = 0;
    for (const frit_setting *each = settings; each < settings + count && !code; each++)
        if (each->count)
            code = api.cudnnBackendSetAttribute(descriptor, each->attribute, each->type,
                                                each->count, each->values);
    return code ? code : api.cudnnBackendFinalize(descriptor);
}

void *frit_describe(frit_arena *owner, int kind, int count, const frit_setting *settings) {
    void *descriptor = blank(owner, kind);
    check(frit_arena_error(owner), "cudnnBackendFinalize", finish(descriptor, count, settings));
    return descriptor;
}

/* Fills in the setting's values, and gives how many there are. */
static int64_t ask(frit_error *error, void *descriptor, frit_setting wanted) {
    int64_t found = 0;
    CALL(error, cudnnBackendGetAttribute, descriptor, wanted.attribute, wanted.type, wanted.count,
         &found, (void *)wanted.values);
    return found < wanted.count ? found : wanted.count;
}

#define ASK(error, descriptor, ...) ask(error, descriptor, (frit_setting)FRIT_MANY(__VA_ARGS__))

/* ---- Engines ---- */

/* On float32, a tensor core means TF32. */
static unsigned forbidden_notes(const frit_offered *offer) {
    bool is_single = offer->tensors[0].dtype == FRIT_F32;
    unsigned notes = 1U << FRIT_CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION |
                     1U << FRIT_CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC |
                     1U << FRIT_CUDNN_NUMERICAL_NOTE_FFT |
                     1U << FRIT_CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS;
    return notes | (unsigned)(is_single && !offer->tf32) << FRIT_CUDNN_NUMERICAL_NOTE_TENSOR_CORE;
}

static bool keeps_the_rules(frit_arena *owner, void *configuration, const frit_offered *offer) {
    frit_error *error = frit_arena_error(owner);
    void *engine = blank(owner, FRIT_CUDNN_BACKEND_ENGINE_DESCRIPTOR);
    int notes[MOST_NOTES];
    ASK(error, configuration, ENGINECFG_ENGINE, BACKEND_DESCRIPTOR, 1, &engine);
    int64_t count = ASK(error, engine, ENGINE_NUMERICAL_NOTE, NUMERICAL_NOTE, MOST_NOTES, notes);
    for (int i = 0; i < count; i++)
        if (notes[i] < MOST_NOTES && forbidden_notes(offer) >> notes[i] & 1) return false;
    return true;
}

/* NULL if it cannot be built, or needs too much room. */
static void *build(frit_arena *owner, frit_device *device, void *handle, void *configuration) {
    frit_error *error = frit_arena_error(owner);
    void **built = frit_cuda_slot(owner, device, api.cudnnBackendDestroyDescriptor);
    CALL(error, cudnnBackendCreateDescriptor, FRIT_CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR, built);
    if (finish(*built, FRIT_SETTINGS(FRIT_MANY(EXECUTION_PLAN_HANDLE, HANDLE, 1, &handle),
                                     FRIT_PART(EXECUTION_PLAN_ENGINE_CONFIG, configuration))))
        return NULL;
    int64_t bytes = 0;
    ASK(error, *built, EXECUTION_PLAN_WORKSPACE_SIZE, INT64, 1, &bytes);
    return bytes <= FRIT_LIBRARY_ROOM ? *built : NULL;
}

static int64_t rank_engines(frit_arena *owner, void *handle, const frit_offered *offer,
                            void **configurations) {
    frit_operations operations = frit_cudnn_operations(owner, offer);
    void *graph = FRIT_DESCRIBE(
        owner, OPERATIONGRAPH, FRIT_MANY(OPERATIONGRAPH_HANDLE, HANDLE, 1, &handle),
        FRIT_MANY(OPERATIONGRAPH_OPS, BACKEND_DESCRIPTOR, operations.count, operations.items));
    void *ranking =
        FRIT_DESCRIBE(owner, ENGINEHEUR, FRIT_PART(ENGINEHEUR_OPERATION_GRAPH, graph),
                      FRIT_ONE(ENGINEHEUR_MODE, HEUR_MODE, int, FRIT_CUDNN_HEUR_MODE_A));
    for (int i = 0; i < MOST_ENGINES; i++)
        configurations[i] = blank(owner, FRIT_CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
    return ASK(frit_arena_error(owner), ranking, ENGINEHEUR_RESULTS, BACKEND_DESCRIPTOR,
               MOST_ENGINES, configurations);
}

typedef struct execution {
    void *plan;
    int count; /* of the tensors in memory */
    bool has_scale;
    uint32_t scale;
} execution;

static void *plan(frit_arena *owner, frit_device *device, void *handle, const frit_offered *offer) {
    void *configurations[MOST_ENGINES];
    execution made = {NULL, (int)offer->count + 1, offer->kind == FRIT_OFFER_ATTENTION,
                      offer->scale};
    int64_t count = rank_engines(owner, handle, offer, configurations);
    for (int i = 0; i < count && !made.plan; i++)
        if (keeps_the_rules(owner, configurations[i], offer))
            made.plan = build(owner, device, handle, configurations[i]);
    if (!made.plan)
        frit_raise(frit_arena_error(owner), FRIT_ERROR_UNSUPPORTED, "cuDNN has no engine for it");
    return FRIT_COPY(owner, execution, &made, 1);
}

static void run(frit_error *error, void *handle, void *planned, const frit_work *work) {
    static const int64_t numbers[FRIT_MAX_OFFERED + 1] = {1, 2, 3, 4, 5, 6};
    execution *own = planned;
    void *addresses[FRIT_MAX_OFFERED + 1], *pack;
    for (int i = 0; i < own->count; i++) addresses[i] = work->addresses[i];
    addresses[own->count] = &own->scale;
    int count = own->count + own->has_scale;
    CALL(error, cudnnSetStream, handle, work->stream);
    CALL(error, cudnnBackendCreateDescriptor, FRIT_CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR, &pack);
    int code = finish(
        pack, FRIT_SETTINGS(FRIT_MANY(VARIANT_PACK_UNIQUE_IDS, INT64, count, numbers),
                            FRIT_MANY(VARIANT_PACK_DATA_POINTERS, VOID_PTR, count, addresses),
                            FRIT_MANY(VARIANT_PACK_WORKSPACE, VOID_PTR, 1, &work->room)));
    if (!code) code = api.cudnnBackendExecute(handle, own->plan, pack);
    discard(pack);
    check(error, "cudnnBackendExecute", code);
}

const frit_provider frit_cudnn = {&vendor, open_handle, plan, run};
