#include "report/words.h"

#include <string.h>

/* The length of the first character, or 0 if it is a control, is not UTF-8, or is barred from XML.
 */
static int printable_length(const char *at) {
    uint32_t code = 0;
    int length = frit_first_character(at, &code);
    bool is_control = code < ' ' || (code >= 0x7f && code < 0xa0);
    return is_control || code == 0xfffe || code == 0xffff ? 0 : length;
}

const char *frit_legible(frit_arena *arena, const char *string) {
    frit_text text = {.arena = arena};
    for (const char *at = string; *at;) {
        int length = printable_length(at);
        if (!length) frit_text_print(&text, "\\x%02x", (unsigned char)*at++);
        frit_text_append(&text, at, (size_t)length);
        at += length;
    }
    return frit_text_string(&text);
}

void frit_print_as_markup(frit_text *text, const char *string) {
    for (const char *at = string; *at;) {
        size_t plain = strcspn(at, "<>&\"");
        frit_text_append(text, at, plain);
        at += plain;
        if (*at) frit_text_print(text, "&#%d;", *at++);
    }
}

const char *frit_markup(frit_arena *arena, const char *string) {
    frit_text text = {.arena = arena};
    frit_print_as_markup(&text, frit_legible(arena, string));
    return frit_text_string(&text);
}

const char *frit_op_names(frit_arena *arena, frit_node_list ops) {
    frit_text text = {.arena = arena};
    bool named[FRIT_OP_COUNT] = {0};
    for (int i = 0; i < ops.count; i++) {
        frit_primitive op = ops.items[i]->op;
        if (!named[op]) frit_text_print(&text, "%s%s", i ? ", " : "", frit_ops[op].name);
        named[op] = true;
    }
    return frit_text_string(&text);
}

frit_origins frit_origins_of(frit_arena *arena, frit_node_list ops) {
    frit_table by_place = {.arena = arena};
    FRIT_LIST(frit_node_list *) groups = {0};
    for (int i = 0; i < ops.count; i++) {
        const char *place = ops.items[i]->origin ? ops.items[i]->origin : "";
        frit_node_list *group = frit_table_find_name(&by_place, place);
        if (!group) {
            group = FRIT_NEW(arena, frit_node_list, 1);
            frit_table_put_name(&by_place, place, group);
            FRIT_PUSH(arena, &groups, group);
        }
        FRIT_PUSH(arena, group, ops.items[i]);
    }
    frit_origins origins = {0};
    for (int i = 0; i < groups.count; i++) {
        frit_node_list group = *groups.items[i];
        FRIT_PUSH(arena, &origins,
                  (frit_origin){frit_op_names(arena, group), group.items[0]->origin});
    }
    return origins;
}
