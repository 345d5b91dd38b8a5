#include "graph/attributes.h"

#include <assert.h>
#include <string.h>

#include "base/file.h"

static_assert(FRIT_ATTRIBUTE_COUNT <= 64, "a frit_attribute_set has one bit for each");

const frit_attribute_info frit_attribute_infos[FRIT_ATTRIBUTE_COUNT] = {
#define FRIT_ATTRIBUTE(id, field, kind)                                                            \
    {#field, FRIT_HOLDS_##kind, offsetof(frit_attributes, field), sizeof(FRIT_FIELD_##kind)},
#include "graph/attributes.def"
#undef FRIT_ATTRIBUTE
};

frit_attribute frit_attribute_named(const char *name) {
    int id = 0;
    while (id < FRIT_ATTRIBUTE_COUNT && strcmp(frit_attribute_infos[id].name, name) != 0) id++;
    return (frit_attribute)id;
}

frit_extents frit_attribute_extents(const frit_attributes *attributes, frit_attribute id) {
    const void *field = frit_attribute_field(attributes, id);
    switch (frit_attribute_infos[id].kind) {
    case FRIT_HOLDS_EXTENT: return (frit_extents){1, field};
    case FRIT_HOLDS_TYPES:
    case FRIT_HOLDS_EXTENTS: return *(const frit_extents *)field;
    default: return (frit_extents){0};
    }
}

static size_t values_size(const frit_attributes *attributes) {
    int64_t count = 1;
    for (int axis = 0; axis < attributes->shape.count; axis++)
        count *= attributes->shape.items[axis]->number.integer;
    return frit_dtype_bytes(attributes->dtype, count);
}

/* The bytes that tell one value of an attribute from another. */
static frit_bytes contents(const frit_attributes *attributes, frit_attribute id) {
    const void *field = frit_attribute_field(attributes, id);
    switch (frit_attribute_infos[id].kind) {
    case FRIT_HOLDS_TEXT: {
        const char *text = *(const char *const *)field;
        return (frit_bytes){text, strlen(text) + 1};
    }
    case FRIT_HOLDS_INTEGERS: {
        const frit_integers *list = field;
        return (frit_bytes){(const char *)list->items, (size_t)list->count * sizeof(int64_t)};
    }
    case FRIT_HOLDS_TYPES:
    case FRIT_HOLDS_EXTENTS: {
        const frit_extents *list = field;
        return (frit_bytes){(const char *)list->items, (size_t)list->count * sizeof(frit_expr)};
    }
    case FRIT_HOLDS_ELEMENTS:
        return (frit_bytes){*(const void *const *)field, values_size(attributes)};
    default: return (frit_bytes){field, frit_attribute_infos[id].size};
    }
}

int frit_attributes_value_count(const frit_attributes *attributes, frit_error *error) {
    const frit_attribute_set needed = FRIT_HAS(DTYPE) | FRIT_HAS(SHAPE);
    if ((attributes->given & needed) != needed)
        frit_raise(error, FRIT_ERROR_ARGUMENT, "values need a dtype and a shape before them");
    int64_t shape[FRIT_MAX_RANK];
    for (int axis = 0; axis < attributes->shape.count && axis < FRIT_MAX_RANK; axis++) {
        frit_expr extent = attributes->shape.items[axis];
        if (!frit_expr_is_constant(extent))
            frit_raise(error, FRIT_ERROR_ARGUMENT, "values need a shape without symbols");
        shape[axis] = extent->number.integer;
    }
    frit_tensor tensor =
        frit_tensor_describe(error, attributes->dtype, attributes->shape.count, shape);
    int64_t count = frit_element_count(tensor.rank, tensor.shape);
    if (count > FRIT_MAX_LITERAL)
        frit_raise(error, FRIT_ERROR_UNSUPPORTED,
                   "%lld values are more than the %d that a program may hold; use a weight",
                   (long long)count, FRIT_MAX_LITERAL);
    return (int)count;
}

static bool is_list(int count, const void *items) {
    return count == 0 || (count > 0 && items);
}

static bool are_extents(frit_extents list, const frit_pool *pool) {
    if (!is_list(list.count, (const void *)list.items)) return false;
    for (int i = 0; i < list.count; i++) {
        frit_expr extent = list.items[i];
        if (!extent || extent->pool != pool || extent->dtype != FRIT_INDEX) return false;
    }
    return true;
}

static bool is_well_formed(const frit_attributes *attributes, frit_attribute id,
                           const frit_pool *pool) {
    const void *field = frit_attribute_field(attributes, id);
    switch (frit_attribute_infos[id].kind) {
    case FRIT_HOLDS_TEXT: return *(const char *const *)field != NULL;
    case FRIT_HOLDS_DTYPE: {
        int dtype = (int)*(const frit_dtype *)field;
        return dtype >= FRIT_BOOL && dtype < FRIT_DTYPE_COUNT;
    }
    case FRIT_HOLDS_INTEGERS: {
        const frit_integers *list = field;
        return is_list(list->count, list->items);
    }
    case FRIT_HOLDS_ELEMENTS:
        return is_list(frit_attributes_value_count(attributes, frit_arena_error(pool->arena)),
                       *(const void *const *)field);
    default: return are_extents(frit_attribute_extents(attributes, id), pool);
    }
}

void frit_attributes_check(const frit_attributes *attributes, const frit_pool *pool) {
    FRIT_EACH_ATTRIBUTE(id, attributes->given) {
        if (!is_well_formed(attributes, id, pool))
            frit_raise(frit_arena_error(pool->arena), FRIT_ERROR_ARGUMENT,
                       "the attribute %s is missing or malformed", frit_attribute_infos[id].name);
    }
}

bool frit_attributes_have_symbols(const frit_attributes *attributes) {
    FRIT_EACH_ATTRIBUTE(id, attributes->given) {
        frit_extents extents = frit_attribute_extents(attributes, id);
        for (int i = 0; i < extents.count; i++)
            if (!frit_expr_is_constant(extents.items[i])) return true;
    }
    return false;
}

uint64_t frit_attributes_hash(uint64_t seed, const frit_attributes *attributes) {
    uint64_t hash = frit_hash_word(seed, attributes->given);
    FRIT_EACH_ATTRIBUTE(id, attributes->given) {
        frit_extents extents = frit_attribute_extents(attributes, id);
        for (int i = 0; i < extents.count; i++) hash = frit_hash_word(hash, extents.items[i]->hash);
        if (extents.count > 0) continue; /* their bytes are addresses */
        frit_bytes bytes = contents(attributes, id);
        hash = frit_hash_bytes(hash, bytes.data, bytes.length);
    }
    return hash;
}

bool frit_attributes_equal(const frit_attributes *a, const frit_attributes *b) {
    if (a->given != b->given) return false;
    FRIT_EACH_ATTRIBUTE(id, a->given) {
        frit_bytes left = contents(a, id);
        frit_bytes right = contents(b, id);
        if (left.length != right.length) return false;
        if (left.length > 0 && memcmp(left.data, right.data, left.length) != 0) return false;
    }
    return true;
}

/* Makes a field that was copied bit for bit point to contents of its own. */
static void own_contents(frit_arena *arena, frit_attributes *attributes, frit_attribute id) {
    void *field = frit_attribute_field(attributes, id);
    frit_bytes bytes = contents(attributes, id);
    if (bytes.data == field) return;
    void *copy = frit_duplicate(arena, bytes.data, bytes.length, 1);
    switch (frit_attribute_infos[id].kind) {
    case FRIT_HOLDS_TEXT: *(const char **)field = copy; break;
    case FRIT_HOLDS_INTEGERS: ((frit_integers *)field)->items = copy; break;
    case FRIT_HOLDS_TYPES:
    case FRIT_HOLDS_EXTENTS: ((frit_extents *)field)->items = (const frit_expr *)copy; break;
    default: *(const void **)field = copy; break;
    }
}

frit_attributes frit_attributes_copy(frit_arena *arena, const frit_attributes *attributes,
                                     frit_rewriter *rewriter) {
    frit_attributes copy = {.given = attributes->given};
    FRIT_EACH_ATTRIBUTE(id, copy.given) {
        memcpy(frit_attribute_field(&copy, id), frit_attribute_field(attributes, id),
               frit_attribute_infos[id].size);
        own_contents(arena, &copy, id);
        frit_extents extents = frit_attribute_extents(&copy, id);
        for (int i = 0; rewriter && i < extents.count; i++)
            ((frit_expr *)extents.items)[i] = frit_rewrite(rewriter, extents.items[i]);
    }
    return copy;
}
