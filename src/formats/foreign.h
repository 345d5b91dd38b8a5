/* Explaining a file that is not what its name says. */
#ifndef FRIT_FORMATS_FOREIGN_H
#define FRIT_FORMATS_FOREIGN_H

#include "base/file.h"

#define FRIT_LFS_POINTER "version https://git-lfs" /* how one starts */

/* What a file that could not be read seems to be instead, and the cure if there is one. */
const char *frit_why_unreadable(frit_bytes file);

#endif
