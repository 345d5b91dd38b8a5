/* Defines what the linker's --wrap puts in the place of a function, and declares __real_NAME. */
#ifndef FRIT_TESTS_SUPPORT_WRAP_H
#define FRIT_TESTS_SUPPORT_WRAP_H

#define WRAP(type, name, ...)                                                                      \
    type __real_##name(__VA_ARGS__);                                                               \
    type __wrap_##name(__VA_ARGS__);                                                               \
    type __wrap_##name(__VA_ARGS__)

#endif
