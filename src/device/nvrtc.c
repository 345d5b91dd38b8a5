#include "device/nvrtc.h"

#include "base/text.h"
#include "device/cuda_api.h"
#include "device/vendor.h"

static struct { FRIT_NVRTC_CALLS(FRIT_AS_POINTER) } api;

static frit_vendor vendor = {
    .what = "CUDA's compiler, NVRTC,",
    .files = (const char *const[]){"libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so", NULL},
    .names = (const char *const[]){FRIT_NVRTC_CALLS(FRIT_AS_NAME) NULL},
    .functions = &api};

static void check(frit_arena *arena, const char *call, int code) {
    if (code)
        frit_raise(frit_arena_error(arena), FRIT_ERROR_COMPILER, "%s gives %s", call,
                   api.nvrtcGetErrorString(code));
}

#define CALL(arena, function, ...) check(arena, #function, api.function(__VA_ARGS__))

static void ask_version(void *version) {
    (void)api.nvrtcVersion(version, (int *)version + 1);
}

const char *frit_nvrtc_identity(frit_arena *arena, int architecture) {
    int version[2] = {0, 0};
    frit_with_vendor(frit_arena_error(arena), &vendor, ask_version, version);
    return frit_format(arena, "NVRTC %d.%d for sm_%d", version[0], version[1], architecture);
}

static void destroy(void *program) {
    (void)api.nvrtcDestroyProgram(&program);
}

frit_bytes frit_nvrtc_build(frit_arena *arena, int architecture, const char *source) {
    const char *identity = frit_nvrtc_identity(arena, architecture);
    const char *options[] = {frit_format(arena, "--gpu-architecture=sm_%d", architecture),
                             "--std=c++17", "--fmad=false", "--disable-warnings"};
    void *program;
    size_t length;
    CALL(arena, nvrtcCreateProgram, &program, source, "frit.cu", 0, NULL, NULL);
    frit_arena_defer(arena, destroy, program);
    if (api.nvrtcCompileProgram(program, FRIT_COUNT(options), options)) {
        CALL(arena, nvrtcGetProgramLogSize, program, &length);
        char *log = FRIT_NEW(arena, char, length + 1);
        CALL(arena, nvrtcGetProgramLog, program, log);
        frit_raise(frit_arena_error(arena), FRIT_ERROR_COMPILER, "%s failed:\n%s", identity, log);
    }
    CALL(arena, nvrtcGetCUBINSize, program, &length);
    char *cubin = FRIT_NEW(arena, char, length);
    CALL(arena, nvrtcGetCUBIN, program, cubin);
    return (frit_bytes){cubin, length};
}
