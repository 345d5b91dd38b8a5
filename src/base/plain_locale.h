/* Numbers as the C locale writes and reads them, whatever the host has chosen. */
#ifndef FRIT_BASE_PLAIN_LOCALE_H
#define FRIT_BASE_PLAIN_LOCALE_H

#include <locale.h>
#include <stdarg.h>
#include <stddef.h>

/* For this thread only. Nothing may raise before uselocale() has been given what this returns. */
locale_t frit_enter_plain_locale(void);

__attribute__((format(printf, 3, 0))) int
frit_plain_vsnprintf(char *buffer, size_t size, const char *format, va_list arguments);

#endif
