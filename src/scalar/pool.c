/* Interning, and the leaves of expressions. */
#include <string.h>

#include "base/tensor.h"
#include "scalar/build.h"

const frit_scalar_info frit_scalar_ops[FRIT_SCALAR_OP_COUNT] = {
#define FRIT_SCALAR(id, name, infix) {name, infix},
#include "scalar/scalar.def"
#undef FRIT_SCALAR
};

frit_pool *frit_pool_new(frit_arena *arena) {
    frit_pool *pool = FRIT_NEW(arena, frit_pool, 1);
    pool->arena = pool->interned.arena = arena;
    return pool;
}

/* A symbol is known by its name alone, since its tag differs from pool to pool. */
static uint64_t hash_of(const frit_expression *a) {
    if (a->name) return frit_hash_string(0, a->name);
    const int64_t fields[] = {a->op, a->dtype, a->lanes, a->tag, a->number.integer};
    uint64_t hash = frit_hash_bytes(a->extent ? a->extent->hash : 0, fields, sizeof fields);
    for (int i = 0; i < a->count; i++) hash = frit_hash_word(hash, a->operands[i]->hash);
    return hash;
}

static bool same_expression(const void *stored, const void *key) {
    const frit_expression *a = stored, *b = key;
    if (a->name || b->name) return a->name && b->name && strcmp(a->name, b->name) == 0;
    if (a->op != b->op || a->dtype != b->dtype || a->lanes != b->lanes || a->count != b->count)
        return false;
    for (int i = 0; i < a->count; i++)
        if (a->operands[i] != b->operands[i]) return false;
    return a->tag == b->tag && a->number.integer == b->number.integer && a->extent == b->extent;
}

void frit_raise_too_deep(frit_error *error) {
    frit_raise(error, FRIT_ERROR_UNSUPPORTED, "an expression is more than %d levels deep",
               FRIT_MAX_EXPR_DEPTH);
}

static void derive(frit_expression *a) {
    a->depth = 1;
    a->variables = a->op == FRIT_SCALAR_VARIABLE ? (uint64_t)1 << a->tag : 0;
    for (int i = 0; i < a->count; i++) {
        if (a->operands[i]->depth >= a->depth) a->depth = a->operands[i]->depth + 1;
        a->variables |= a->operands[i]->variables;
    }
    bool is_power = a->op == FRIT_SCALAR_POW || a->op == FRIT_SCALAR_EXP10;
    if (frit_scalar_is_function(a->op))
        a->depth += is_power ? FRIT_POWER_DEPTH : FRIT_FUNCTION_DEPTH;
    if (a->op == FRIT_SCALAR_CAST &&
        (frit_dtype_is_narrow(a->dtype) || frit_dtype_is_narrow(a->operands[0]->dtype)))
        a->depth += FRIT_CONVERSION_DEPTH;
    if (a->depth > FRIT_MAX_EXPR_DEPTH) frit_raise_too_deep(frit_arena_error(a->pool->arena));
    a->range = frit_range_of(a);
}

frit_expr frit_expr_intern(frit_pool *pool, frit_expression shape) {
    shape.hash = hash_of(&shape);
    frit_expr known = frit_table_find(&pool->interned, shape.hash, same_expression, &shape);
    if (known) return known;
    shape.pool = pool;
    derive(&shape);
    frit_expression *fresh = FRIT_COPY(pool->arena, frit_expression, &shape, 1);
    if (shape.count)
        fresh->operands = FRIT_COPY(pool->arena, frit_expr, shape.operands, shape.count);
    if (shape.name) {
        fresh->name = frit_format(pool->arena, "%s", shape.name);
        fresh->tag = pool->symbols.count;
        FRIT_PUSH(pool->arena, &pool->symbols, fresh);
    }
    frit_table_put(&pool->interned, fresh->hash, same_expression, fresh, fresh);
    return fresh;
}

frit_expr frit_expr_intern_binary(frit_scalar_op op, frit_expr a, frit_expr b) {
    frit_dtype dtype = frit_scalar_compares(op) ? FRIT_BOOL : a->dtype;
    return frit_expr_intern(a->pool, (frit_expression){.op = op,
                                                       .dtype = dtype,
                                                       .lanes = a->lanes,
                                                       .count = 2,
                                                       .operands = (frit_expr[]){a, b}});
}

frit_expr frit_expr_constant(frit_pool *pool, frit_dtype dtype, frit_number number) {
    return frit_expr_intern(pool, (frit_expression){.op = FRIT_SCALAR_CONSTANT,
                                                    .dtype = dtype,
                                                    .lanes = 1,
                                                    .number = frit_number_narrow(dtype, number)});
}

frit_expr frit_expr_index(frit_pool *pool, int64_t value) {
    frit_expr *recent = &pool->recent_indices[(uint64_t)value % FRIT_RECENT_INDICES];
    if (!*recent || (*recent)->number.integer != value)
        *recent = frit_expr_constant(pool, FRIT_INDEX, (frit_number){.integer = value});
    return *recent;
}

frit_expr frit_expr_bool(frit_pool *pool, bool value) {
    return frit_expr_constant(pool, FRIT_BOOL, (frit_number){.integer = value});
}

frit_expr frit_expr_real(frit_expr like, double value) {
    frit_number number = {.real = value};
    return frit_expr_splat(frit_expr_constant(like->pool, like->dtype, number), like->lanes);
}

frit_expr frit_expr_integer(frit_expr like, int64_t value) {
    if (frit_dtype_is(like->dtype, FRIT_FLOATS)) return frit_expr_real(like, (double)value);
    frit_number number = {.integer = value};
    return frit_expr_splat(frit_expr_constant(like->pool, like->dtype, number), like->lanes);
}

frit_expr frit_expr_symbol(frit_pool *pool, const char *name) {
    return frit_expr_intern(
        pool,
        (frit_expression){.op = FRIT_SCALAR_SYMBOL, .dtype = FRIT_INDEX, .lanes = 1, .name = name});
}

frit_expr frit_expr_capacity(frit_pool *pool, int tag) {
    return frit_expr_intern(
        pool,
        (frit_expression){.op = FRIT_SCALAR_CAPACITY, .dtype = FRIT_INDEX, .lanes = 1, .tag = tag});
}

frit_expr frit_expr_variable(int tag, frit_expr extent) {
    FRIT_ASSERT(frit_arena_error(extent->pool->arena), tag >= 0 && tag < 64);
    if (frit_expr_is(extent, 1)) return frit_expr_index(extent->pool, 0);
    return frit_expr_intern(extent->pool, (frit_expression){.op = FRIT_SCALAR_VARIABLE,
                                                            .dtype = FRIT_INDEX,
                                                            .lanes = 1,
                                                            .tag = tag,
                                                            .extent = extent});
}

frit_expr frit_expr_register(frit_pool *pool, int tag, frit_dtype dtype, int lanes) {
    return frit_expr_intern(
        pool,
        (frit_expression){.op = FRIT_SCALAR_REGISTER, .dtype = dtype, .lanes = lanes, .tag = tag});
}

static frit_expr zero(frit_pool *pool, frit_dtype dtype, int lanes) {
    return frit_expr_splat(frit_expr_constant(pool, dtype, (frit_number){0}), lanes);
}

frit_expr frit_expr_load(int buffer, frit_dtype dtype, frit_expr guard, int rank,
                         const frit_expr *coordinates) {
    if (frit_expr_is(guard, false)) return zero(guard->pool, dtype, 1);
    frit_expr operands[2 * FRIT_MAX_RANK] = {guard};
    for (int axis = 0; axis < rank; axis++) operands[axis + 1] = coordinates[axis];
    return frit_expr_intern(guard->pool, (frit_expression){.op = FRIT_SCALAR_LOAD,
                                                           .dtype = dtype,
                                                           .lanes = 1,
                                                           .count = rank + 1,
                                                           .operands = operands,
                                                           .tag = buffer});
}

frit_expr frit_expr_load_vector(int buffer, frit_dtype dtype, int lanes, frit_expr count,
                                frit_expr address) {
    if (frit_expr_is(count, 0)) return zero(count->pool, dtype, lanes);
    return frit_expr_intern(count->pool,
                            (frit_expression){.op = FRIT_SCALAR_LOAD_VECTOR,
                                              .dtype = dtype,
                                              .lanes = lanes,
                                              .count = 2,
                                              .operands = (frit_expr[]){count, address},
                                              .tag = buffer});
}
