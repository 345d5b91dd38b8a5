#include "base/plain_locale.h"

#include <pthread.h>
#include <stdio.h>

static locale_t plain;

/* The C library has this one ready made, so asking for it allocates nothing. */
static void find_plain_locale(void) {
    plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
}

locale_t frit_enter_plain_locale(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    (void)pthread_once(&once, find_plain_locale);
    return uselocale(plain);
}

int frit_plain_vsnprintf(char *buffer, size_t size, const char *format, va_list arguments) {
    locale_t hosts = frit_enter_plain_locale();
    int length = vsnprintf(buffer, size, format, arguments);
    (void)uselocale(hosts);
    return length;
}
