#include "ops/refusal.h"

#include <string.h>

#include "ops/halves.h"

enum { MOST_LISTED = 8 }; /* operands in a message */

static const char wrong_dtype[] = "not defined for ";

static const char *given_types(frit_arena *arena, frit_use use) {
    frit_text text = {.arena = arena};
    for (int i = 0; i < use.operand_count && i < MOST_LISTED; i++) {
        if (i > 0) frit_text_print(&text, i + 1 < use.operand_count ? ", " : " and ");
        frit_type_print(&text, use.operands[i]->type);
    }
    if (use.operand_count > MOST_LISTED) frit_text_print(&text, " and more");
    return frit_text_string(&text);
}

static bool shows_an_operand(frit_arena *arena, frit_use use, const char *reason) {
    for (int i = 0; i < use.operand_count; i++)
        if (strstr(reason, frit_type_text(arena, use.operands[i]->type))) return true;
    return use.operand_count == 0;
}

/* A composition is handed 16-bit floats as f32, which the user never wrote. */
static const char *with_halves(frit_arena *arena, frit_use use, const char *reason) {
    frit_dtype half = frit_half_among(use.operand_count, use.operands);
    if (!half || shows_an_operand(arena, use, reason)) return reason;
    frit_text text = {.arena = arena};
    for (const char *at; (at = strstr(reason, "f32[")); reason = at + strlen("f32"))
        frit_text_print(&text, "%.*s%s", (int)(at - reason), reason, frit_dtypes[half].name);
    frit_text_print(&text, "%s", reason);
    return frit_text_string(&text);
}

/* A message is "OP: reason", or only a reason if it comes from below the graph. */
static const char *reworded(frit_arena *arena, frit_use use, const char *message) {
    size_t length = strspn(message, "abcdefghijklmnopqrstuvwxyz_0123456789");
    bool has_op = strncmp(message + length, ": ", 2) == 0;
    const char *op = has_op ? frit_format(arena, "%.*s", (int)length, message) : use.op;
    const char *reason = with_halves(arena, use, has_op ? message + length + 2 : message);
    const char *given = given_types(arena, use);
    if (strcmp(op, use.op) != 0) {
        if (use.operand_count > 0 && strncmp(reason, wrong_dtype, strlen(wrong_dtype)) == 0)
            return frit_format(arena, "%s: %s%s", use.op, wrong_dtype, given);
        reason = frit_format(arena, "in its %s, %s", op, reason);
    }
    if (shows_an_operand(arena, use, reason)) return frit_format(arena, "%s: %s", use.op, reason);
    return frit_format(arena, "%s: %s (given %s)", use.op, reason, given);
}

void frit_answer_for(frit_graph *graph, frit_use use, void (*build)(void *data), void *data) {
    frit_arena *arena = graph->arena;
    frit_error *error = graph->error;
    const char *origin = graph->origin;
    int settled = graph->requirements.count;
    if (!frit_try(error, build, data)) {
        if (error->status == FRIT_ERROR_MEMORY) frit_raise_again(error);
        graph->origin = origin;
        frit_graph_fail(graph, error->status, "%s",
                        reworded(arena, use, frit_after_origin(origin, error->message)));
    }
    for (int i = settled; i < graph->requirements.count; i++) {
        const char **message = &graph->requirements.items[i].message;
        *message = reworded(arena, use, frit_after_origin(origin, *message));
        if (origin) *message = frit_format(arena, "%s: %s", origin, *message);
    }
}
