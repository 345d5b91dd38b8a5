/* A driver's constants are rows of a name and a value, which a test holds against its header. */
#ifndef FRIT_DEVICE_CONSTANTS_H
#define FRIT_DEVICE_CONSTANTS_H

#define FRIT_AS_ENUMERATOR(name, value) FRIT_##name = (value),

#endif
