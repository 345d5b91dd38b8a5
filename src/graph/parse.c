/* Statements, regions and whole programs. See docs/text-format.md. */
#include "graph/parse.h"

#include <string.h>

#include "graph/print.h"
#include "graph/reader.h"

typedef struct position {
    const char *at;
    long long line, column; /* from 1; columns count characters */
} position;

typedef struct parser {
    frit_reader in;
    frit_graph *program;
    const char *source_name;
    frit_op_builder *builder;
    position reached;
    const char *building; /* while an op is built, the origin that its errors start with */
} parser;

/* The program or one region, which sees no values but its own. */
typedef struct scope {
    frit_graph *graph;
    frit_table values; /* by name */
    int depth;
} scope;

typedef FRIT_LIST(const char *) name_list;

static position advance(position from, const char *to) {
    for (; from.at < to; from.at++) {
        if (*from.at == '\n') from = (position){from.at, from.line + 1, 0};
        from.column += ((unsigned char)*from.at & 0xc0) != 0x80;
    }
    return from;
}

static frit_reader reader_of(frit_graph *graph, frit_arena *arena, frit_bytes text,
                             frit_status status) {
    const char *end = text.data + text.length;
    return (frit_reader){arena, graph->pool, status, text.data, end, text.data, 0, 0};
}

/* ---- Nodes ---- */

static void read_statements(parser *p, scope *within);

static frit_value read_value(frit_reader *in, const scope *within, const char **name) {
    *name = frit_read_value_name(in);
    frit_value value = frit_table_find_name(&within->values, *name);
    if (!value)
        frit_reader_fail(in, "%%%s is not defined%s", *name,
                         within->depth > 0 ? " in this region" : "");
    return value;
}

/* operands = [value {"," value} [","]] */
static frit_value_list read_operands(frit_reader *in, const scope *within) {
    frit_value_list operands = {0};
    const char *name;
    while (frit_reader_peek(in) == '%') {
        FRIT_PUSH(in->arena, &operands, read_value(in, within, &name));
        if (frit_reader_peek(in) == '%') frit_reader_expected(in, "`,`");
        frit_reader_accept(in, ",");
    }
    return operands;
}

/* Whether a type comes next, rather than a name and then a type. */
static bool sees_type(frit_reader ahead) {
    if (frit_reader_peek(&ahead) == '"') return false;
    if (frit_reader_sees_word(&ahead)) frit_read_word(&ahead, "a word");
    return !frit_reader_sees_word(&ahead);
}

/* declaration = ("input" | "weight") [name] type | "literal" type elements */
static frit_attributes read_declaration(frit_reader *in, frit_primitive op, const char *name) {
    if (op != FRIT_OP_LITERAL && !sees_type(*in)) name = frit_read_name(in, "a name");
    frit_type type = frit_read_type(in);
    frit_attributes attributes = {.given = frit_ops[op].attributes,
                                  .name = name,
                                  .dtype = type.dtype,
                                  .shape = {type.rank, type.shape}};
    if (op == FRIT_OP_LITERAL) frit_read_attribute(in, &attributes, FRIT_ATTRIBUTE_VALUES);
    return attributes;
}

static void read_end_of_line(frit_reader *in) {
    if (frit_reader_peek(in) != FRIT_END_OF_TEXT && !frit_reader_accept(in, "\n"))
        frit_reader_expected(in, "the end of the line");
}

static bool accept_keyword(frit_reader *in, const char *keyword) {
    if (!frit_reader_sees_word(in)) return false;
    if (strcmp(frit_read_word(in, "a word"), keyword) == 0) return true;
    in->at = in->mark;
    return false;
}

/* region = "{" newline statements "}" */
static frit_graph *read_region(parser *p, const scope *outer) {
    frit_graph *region = frit_graph_create_region(outer->graph);
    scope inner = {region, {.arena = p->in.arena}, outer->depth + 1};
    frit_reader_expect(&p->in, "{");
    if (inner.depth > FRIT_MAX_NESTING)
        frit_raise(region->error, FRIT_ERROR_UNSUPPORTED, "regions nest more than %d deep",
                   FRIT_MAX_NESTING);
    read_end_of_line(&p->in);
    read_statements(p, &inner);
    frit_reader_expect(&p->in, "}");
    return region;
}

/* regions = region ["else" region] */
static const frit_graph *read_regions(parser *p, const scope *outer, int count) {
    frit_graph *first = read_region(p, outer);
    if (count == 1) return first;
    if (!accept_keyword(&p->in, "else")) frit_reader_expected(&p->in, "`else`");
    first->otherwise = read_region(p, outer);
    return first;
}

void frit_check_given(const frit_graph *graph, frit_primitive op, frit_attribute_set given) {
    frit_attribute_set needed = frit_ops[op].attributes;
    frit_attribute_set optional = op == FRIT_OP_LOOP ? FRIT_HAS(CARRIED) | FRIT_HAS(DESCENDING) : 0;
    frit_attribute missing = frit_attribute_next(needed & ~optional & ~given, 0);
    frit_attribute extra = frit_attribute_next(given & ~needed, 0);
    if (missing < FRIT_ATTRIBUTE_COUNT)
        frit_graph_fail(graph, FRIT_ERROR_ARGUMENT, "%s: needs the attribute %s", frit_ops[op].name,
                        frit_attribute_infos[missing].name);
    if (extra < FRIT_ATTRIBUTE_COUNT && op != FRIT_OP_COMPOSITE)
        frit_graph_fail(graph, FRIT_ERROR_ARGUMENT, "%s: takes no attribute %s", frit_ops[op].name,
                        frit_attribute_infos[extra].name);
}

typedef struct operation {
    const char *name;
    frit_primitive op; /* FRIT_OP_COUNT for a composition */
    frit_value_list operands;
    frit_attributes attributes;
    const frit_graph *region;
} operation;

/* operation = declaration | word operands attributes [regions] */
static operation read_operation(parser *p, const scope *within, const char *first_result) {
    operation read = {.name = frit_read_word(&p->in, "an op")};
    read.op = frit_primitive_named(read.name);
    if (read.op == FRIT_OP_COUNT && !p->builder)
        frit_reader_fail(&p->in, "there is no primitive named %s", read.name);
    if (frit_op_is_declaration(read.op)) {
        read.attributes = read_declaration(&p->in, read.op, first_result);
        return read;
    }
    read.operands = read_operands(&p->in, within);
    read.attributes = frit_read_attributes(&p->in);
    if (read.op < FRIT_OP_COUNT && frit_op_region_count(read.op))
        read.region = read_regions(p, within, frit_op_region_count(read.op));
    return read;
}

static frit_value_list build(const parser *p, frit_graph *graph, const operation *read) {
    int count = read->operands.count;
    if (p->builder && !read->region && !frit_op_is_declaration(read->op))
        return p->builder(graph, read->name, count, read->operands.items, &read->attributes);
    frit_check_given(graph, read->op, read->attributes.given);
    const frit_node *node = frit_emit_node(graph, read->op, count, read->operands.items,
                                           &read->attributes, read->region);
    frit_value_list results = {0};
    for (int i = 0; i < node->result_count; i++)
        FRIT_PUSH(p->in.arena, &results, &node->results[i]);
    return results;
}

/* results = [value {"," value} "="] */
static name_list read_result_names(frit_reader *in, const scope *within) {
    name_list names = {0};
    if (frit_reader_peek(in) != '%') return names;
    frit_table on_this_line = {.arena = in->arena};
    do {
        const char *name = frit_read_value_name(in);
        if (frit_table_find_name(&within->values, name) ||
            frit_table_find_name(&on_this_line, name))
            frit_reader_fail(in, "%%%s is already defined", name);
        FRIT_PUSH(in->arena, &names, name);
        if (frit_reader_peek(in) == ',') frit_table_put_name(&on_this_line, name, name);
    } while (frit_reader_accept(in, ","));
    frit_reader_expect(in, "=");
    return names;
}

/* node = results operation */
static void read_node(parser *p, scope *within) {
    name_list names = read_result_names(&p->in, within);
    frit_reader_peek(&p->in);
    position statement = p->reached;
    const char *op = p->in.at;
    operation read = read_operation(p, within, names.count > 0 ? names.items[0] : "");
    read_end_of_line(&p->in);
    p->reached = statement; /* a region has moved it on */
    p->in.mark = op;
    p->building = within->graph->origin;
    frit_value_list results = build(p, within->graph, &read);
    if (results.count != names.count)
        frit_graph_fail(within->graph, FRIT_ERROR_FORMAT, "%s: has %d result%s, not %d", read.name,
                        results.count, results.count == 1 ? "" : "s", names.count);
    p->building = NULL;
    for (int i = 0; i < names.count; i++)
        frit_table_put_name(&within->values, names.items[i], results.items[i]);
}

/* ---- Other statements ---- */

/* output = "output" [name "="] value */
static void read_output(frit_reader *in, const scope *within) {
    const char *name = NULL;
    const char *value_name;
    if (frit_reader_peek(in) != '%') {
        name = frit_read_name(in, "a name or a value");
        frit_reader_expect(in, "=");
    }
    frit_value value = read_value(in, within, &value_name);
    read_end_of_line(in);
    frit_graph_add_output(within->graph, name ? name : value_name, value);
}

/* requirement = "require" condition [string] */
static void read_requirement(frit_reader *in, frit_graph *graph) {
    frit_reader_peek(in);
    const char *start = in->at;
    frit_expr condition = frit_read_condition(in);
    const char *message = frit_reader_peek(in) == '"' ? frit_read_name(in, "a message") : NULL;
    read_end_of_line(in);
    in->mark = start;
    if (frit_expr_is(condition, false)) frit_reader_fail(in, "the requirement can never hold");
    if (message) {
        frit_requirement requirement = {condition, frit_format(graph->arena, "%s", message)};
        frit_graph_keep_requirement(graph, requirement);
    } else {
        frit_graph_require(graph, condition, "%s is required",
                           frit_expr_text(in->arena, condition));
    }
}

static int skip_empty_lines(frit_reader *in) {
    while (frit_reader_peek(in) == '\n') in->at++;
    return frit_reader_peek(in);
}

/* statements = {(output | requirement | node) newline} */
static void read_statements(parser *p, scope *within) {
    frit_reader *in = &p->in;
    frit_graph *graph = within->graph;
    for (int next; (next = skip_empty_lines(in)) != FRIT_END_OF_TEXT && next != '}';) {
        p->reached = advance(p->reached, in->at);
        graph->origin = frit_format(graph->arena, "%s:%lld", p->source_name, p->reached.line);
        if (accept_keyword(in, "output")) {
            read_output(in, within);
        } else if (accept_keyword(in, "require")) {
            read_requirement(in, graph);
        } else {
            read_node(p, within);
        }
    }
}

/* ---- Programs ---- */

/* Such text would be one line, which a comment could swallow unseen. */
static void refuse_bare_returns(frit_reader *in, const char *at) {
    if (memchr(at, '\0', (size_t)(in->end - at))) return; /* it is no text, and has no lines */
    while ((at = memchr(at, '\r', (size_t)(in->end - at))) && ++at < in->end) {
        if (*at == '\n' || *at == '\r') continue;
        in->mark = at - 1;
        frit_reader_fail(in, "a line ends in CR alone; save the text with LF or CRLF line ends");
    }
}

static void refuse_too_many_lines(const frit_reader *in) {
    const char *at = in->at;
    for (int lines = 0; (at = memchr(at, '\n', (size_t)(in->end - at))); at++)
        if (++lines > FRIT_MAX_NODES)
            frit_raise(frit_arena_error(in->arena), FRIT_ERROR_UNSUPPORTED,
                       "the text has more than %d lines", FRIT_MAX_NODES);
}

static void read_version(frit_reader *in) {
    if (frit_reader_accept(in, "\xff\xfe") || frit_reader_accept(in, "\xfe\xff"))
        frit_reader_fail(in, "the text is UTF-16; save it as UTF-8");
    skip_empty_lines(in);
    if (!accept_keyword(in, "frit")) frit_reader_expected(in, "`frit 1`, which starts a program");
    int64_t version = frit_read_digits(in);
    if (version < 1 || version > FRIT_TEXT_VERSION)
        frit_raise(
            frit_arena_error(in->arena), FRIT_ERROR_UNSUPPORTED,
            "the text is in version %lld of the format, and this frit reads up to version %d",
            (long long)version, FRIT_TEXT_VERSION);
    read_end_of_line(in);
}

static void read_program(void *data) {
    parser *p = data;
    scope outermost = {p->program, {.arena = p->in.arena}, 0};
    if (frit_reader_accept(&p->in, "\xef\xbb\xbf")) p->reached.at = p->in.at;
    refuse_bare_returns(&p->in, p->reached.at);
    read_version(&p->in);
    refuse_too_many_lines(&p->in);
    read_statements(p, &outermost);
    if (frit_reader_peek(&p->in) != FRIT_END_OF_TEXT) frit_reader_expected(&p->in, "a statement");
    if (p->program->outputs.count == 0 && p->program->effects.count == 0)
        frit_reader_fail(&p->in, "the program ends without an output");
}

void frit_parse_graph(frit_graph *graph, const char *source_name, frit_bytes text,
                      frit_op_builder *builder) {
    const char *origin = graph->origin;
    parser p = {.in = reader_of(graph, frit_arena_child(graph->arena), text, FRIT_ERROR_FORMAT),
                .program = graph,
                .source_name = source_name,
                .builder = builder,
                .reached = {text.data, 1, 1}};
    bool read = frit_try(graph->error, read_program, &p);
    graph->origin = origin;
    frit_arena_free(p.in.arena);
    if (read) return;
    position place = advance(p.reached, p.in.mark);
    frit_raise(graph->error, graph->error->status, "%s:%lld:%lld: %s", source_name, place.line,
               place.column, frit_after_origin(p.building, graph->error->message));
}

/* ---- Fragments, as the API takes them ---- */

typedef struct fragment {
    frit_reader in;
    bool is_type;
    frit_type type;
    frit_attributes attributes;
} fragment;

static void read_fragment(void *data) {
    fragment *read = data;
    if (read->is_type) {
        read->type = frit_read_type(&read->in);
    } else {
        read->attributes = frit_read_attributes(&read->in);
    }
    if (frit_reader_peek(&read->in) != FRIT_END_OF_TEXT)
        frit_reader_expected(&read->in, read->is_type ? "the end of the type" : "an attribute");
}

static fragment parse_fragment(frit_graph *graph, const char *text, bool is_type) {
    frit_bytes bytes = {text, strlen(text)};
    fragment read = {.in = reader_of(graph, graph->arena, bytes, FRIT_ERROR_ARGUMENT),
                     .is_type = is_type};
    read.in.brackets = 1; /* it may run over lines */
    if (frit_try(graph->error, read_fragment, &read)) return read;
    position place = advance((position){text, 1, 1}, read.in.mark);
    frit_graph_fail(graph, graph->error->status, "\"%.200s\", column %lld: %s", text, place.column,
                    graph->error->message);
}

frit_type frit_parse_type(frit_graph *graph, const char *text) {
    return parse_fragment(graph, text, true).type;
}

frit_attributes frit_parse_attributes(frit_graph *graph, const char *text) {
    return parse_fragment(graph, text, false).attributes;
}
