/* What the stand-ins of cuBLASLt and cuDNN share. They compute in double, one element at a time. */
#ifndef FRIT_TESTS_GPU_EMULATED_LIBRARY_H
#define FRIT_TESTS_GPU_EMULATED_LIBRARY_H

#include <cmath>
#include <cstdint>
#include <cstring>
#include <functional>
#include <map>
#include <vector>

extern "C" {
extern int emulated_libraries_decline;
int emulated_library_work(void *stream, const std::function<void()> &work);
}

enum format { SINGLE, DOUBLE, HALF, BRAIN };

inline char *on_host(const void *address) {
    return (char *)((long)address ^ 1L << 62);
}

inline double load(format type, const void *address, int64_t at) {
    if (type == SINGLE) return ((const float *)address)[at];
    if (type == DOUBLE) return ((const double *)address)[at];
    if (type == HALF) return (double)((const _Float16 *)address)[at];
    uint32_t bits = (uint32_t)((const uint16_t *)address)[at] << 16;
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

inline void store(format type, void *address, int64_t at, double value) {
    float single = (float)value;
    uint32_t bits;
    memcpy(&bits, &single, sizeof bits);
    if (type == SINGLE) ((float *)address)[at] = single;
    if (type == DOUBLE) ((double *)address)[at] = value;
    if (type == HALF) ((_Float16 *)address)[at] = (_Float16)single;
    if (type == BRAIN) ((uint16_t *)address)[at] = (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

/* TF32 has the 11 significant bits of a half. */
inline double as_tf32(double value) {
    int exponent;
    double fraction = frexp(value, &exponent);
    return ldexp(round(ldexp(fraction, 11)), exponent - 11);
}

/* The real ones write where they like in it. */
inline void use_room(void *room, size_t bytes) {
    on_host(room)[0] = on_host(room)[bytes - 1] = 1;
}

#endif
