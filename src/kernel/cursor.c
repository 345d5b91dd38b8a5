/* Building statements. */
#include "kernel/lowering.h"

frit_expr frit_new_counter(frit_cursor *cursor, frit_expr extent) {
    FRIT_ASSERT(frit_arena_error(cursor->plan->arena), cursor->next_tag < FRIT_LANE_TAG);
    return frit_expr_variable(cursor->next_tag++, extent);
}

/* Register 0 is the plan's, for totals. */
frit_expr frit_new_register(frit_cursor cursor, frit_dtype dtype, int lanes) {
    frit_expr fresh =
        frit_expr_register(cursor.plan->pool, cursor.kernel->registers.count + 1, dtype, lanes);
    FRIT_PUSH(cursor.plan->arena, &cursor.kernel->registers, fresh);
    return fresh;
}

frit_expr frit_hold(frit_cursor cursor, frit_expr value) {
    frit_expr held = frit_new_register(cursor, value->dtype, value->lanes);
    frit_assign(cursor, held, value);
    return held;
}

frit_buffer *frit_new_array(frit_cursor cursor, frit_storage storage, frit_dtype dtype,
                            frit_expr elements) {
    frit_buffer *buffer = FRIT_NEW(cursor.plan->arena, frit_buffer, 1);
    *buffer = (frit_buffer){.id = cursor.module->buffers.count,
                            .dtype = dtype,
                            .shape = {1, {elements}},
                            .storage = storage};
    FRIT_PUSH(cursor.plan->arena, &cursor.module->buffers, buffer);
    return buffer;
}

const frit_buffer *frit_new_scratch(frit_cursor cursor, frit_dtype dtype, frit_expr elements) {
    frit_buffer *buffer = frit_new_array(cursor, FRIT_IN_SCRATCH, dtype, elements);
    buffer->offset = cursor.kernel->scratch_bytes;
    cursor.kernel->scratch_bytes =
        frit_expr_add(buffer->offset, frit_buffer_bytes(cursor.plan->pool, buffer));
    return buffer;
}

frit_statement *frit_add_statement(frit_cursor cursor, frit_statement statement) {
    frit_statement *added = FRIT_COPY(cursor.plan->arena, frit_statement, &statement, 1);
    FRIT_PUSH(cursor.plan->arena, cursor.block, added);
    return added;
}

void frit_let(frit_cursor cursor, frit_expr counter, frit_expr value) {
    if (frit_expr_is_constant(counter)) return;
    frit_add_statement(cursor,
                       (frit_statement){.kind = FRIT_LET, .subject = counter, .begin = value});
}

static frit_cursor inside(frit_cursor cursor, frit_block *block) {
    cursor.block = block;
    return cursor;
}

static frit_cursor nowhere(frit_cursor cursor) {
    return inside(cursor, FRIT_NEW(cursor.plan->arena, frit_block, 1));
}

frit_cursor frit_open_branch(frit_cursor cursor, frit_expr condition, frit_cursor *otherwise) {
    if (frit_expr_is_constant(condition)) {
        if (otherwise) *otherwise = frit_expr_is(condition, true) ? nowhere(cursor) : cursor;
        return frit_expr_is(condition, true) ? cursor : nowhere(cursor);
    }
    frit_statement *branch =
        frit_add_statement(cursor, (frit_statement){.kind = FRIT_BRANCH, .subject = condition});
    if (otherwise) *otherwise = inside(cursor, &branch->otherwise);
    return inside(cursor, &branch->body);
}

frit_cursor frit_open_range(frit_cursor cursor, frit_expr counter, frit_expr begin, frit_expr end,
                            int unroll) {
    frit_expr runs = frit_expr_lt(begin, end);
    if (frit_expr_is_constant(counter) || frit_expr_is(runs, false))
        return frit_open_branch(cursor, runs, NULL);
    frit_statement loop = {
        .kind = FRIT_LOOP, .subject = counter, .begin = begin, .end = end, .unroll = unroll};
    return inside(cursor, &frit_add_statement(cursor, loop)->body);
}

frit_cursor frit_open_loops(frit_cursor cursor, int count, const frit_expr *counters) {
    frit_expr zero = frit_expr_index(cursor.plan->pool, 0);
    for (int i = 0; i < count; i++)
        cursor = frit_open_range(cursor, counters[i], zero, frit_counter_extent(counters[i]), 0);
    return cursor;
}

frit_cursor frit_open_rows(frit_cursor cursor, int count, const frit_expr *counters,
                           frit_expr work) {
    if (!frit_is_outermost(cursor)) return frit_open_loops(cursor, count, counters);
    frit_pool *pool = cursor.plan->pool;
    frit_expr one = frit_expr_index(pool, 1), grain = frit_expr_index(pool, FRIT_GRAIN);
    cursor.kernel->row = frit_new_counter(&cursor, frit_counters_size(pool, count, counters));
    cursor.kernel->rows_per_task =
        frit_expr_max(frit_expr_div(grain, frit_expr_max(work, one)), one);
    frit_axes at = frit_counters_at(cursor.kernel->row, count, counters);
    for (int i = 0; i < count; i++) frit_let(cursor, counters[i], at.items[i]);
    return cursor;
}

/* A register that keeps its value, as a sum of zeros does, is left out: clang warns of that. */
void frit_assign_all(frit_cursor cursor, frit_assignments assignments) {
    frit_statement statement = {.kind = FRIT_ASSIGN};
    for (int i = 0; i < assignments.count; i++) {
        frit_assignment one = assignments.items[i];
        if (one.place->op != FRIT_SCALAR_REGISTER || one.value != one.place)
            FRIT_PUSH(cursor.plan->arena, &statement.assignments, one);
    }
    if (statement.assignments.count) frit_add_statement(cursor, statement);
}

void frit_assign(frit_cursor cursor, frit_expr place, frit_expr value) {
    frit_assignments one = {0};
    FRIT_PUSH(cursor.plan->arena, &one, (frit_assignment){place, value});
    frit_assign_all(cursor, one);
}
