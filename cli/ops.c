/* The catalogue, and other systems' ops in frit's spelling: as lines of fields between tabs, or as
 * a JSON array of objects. */
#include <string.h>

#include "cli.h"

typedef struct field {
    const char *key, *text;
} field;

/* Leaves the record open. */
static void print_fields(int record, int count, const field *fields, bool json) {
    if (json) fputs(record ? ",\n{" : "[{", stdout);
    for (int i = 0; i < count; i++) {
        if (i) putchar(json ? ',' : '\t');
        if (json) printf("\"%s\":", fields[i].key);
        json ? print_json_string(fields[i].text) : (void)fputs(fields[i].text, stdout);
    }
}

static void print_dtypes(int op, bool json) {
    int count = 0;
    fputs(json ? ",\"dtypes\":[" : "\t", stdout);
    for (frit_dtype dtype = FRIT_BOOL; frit_dtype_name(dtype); dtype++) {
        if (frit_op_takes(op, dtype) != 1) continue;
        if (count++) putchar(json ? ',' : ' ');
        printf(json ? "\"%s\"" : "%s", frit_dtype_name(dtype));
    }
    fputs(json ? "]" : count ? "" : "-", stdout);
}

void list_ops(bool json) {
    for (int op = 0; op < frit_op_count(); op++) {
        const field fields[] = {{"name", frit_op_name(op)},
                                {"family", frit_op_family(op)},
                                {"signature", frit_op_signature(op)},
                                {"meaning", frit_op_meaning(op)},
                                {"result", frit_op_dtype_policy(op)}};
        print_fields(op, COUNT(fields), fields, json);
        print_dtypes(op, json);
        putchar(json ? '}' : '\n');
    }
    if (json) puts("]");
}

void list_spellings(const char *source, bool json) {
    int found = 0;
    for (int i = 0; i < frit_spelling_count(); i++) {
        if (strcmp(frit_spelling_source(i), source) != 0) continue;
        const field fields[] = {{"name", frit_spelling_name(i)},
                                {"spelling", frit_spelling_text(i)}};
        print_fields(found++, COUNT(fields), fields, json);
        putchar(json ? '}' : '\n');
    }
    if (!found)
        fail_usage("--from needs thunder, tenferro, burn-base, burn-float or tvm, not '%s'",
                   source);
    if (json) puts("]");
}
