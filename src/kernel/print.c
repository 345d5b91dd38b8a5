/* Kernels as text, for people. */
#include "kernel/module.h"
#include "scalar/listing.h"

static void print_block(frit_text *text, const frit_block *block, int indent);

static void print_assignments(frit_listing *listing, frit_assignments assignments) {
    for (int i = 0; i < assignments.count; i++)
        frit_listing_count(listing, assignments.items[i].value);
    for (int i = 0; i < assignments.count; i++) {
        const char *value = frit_listing_expr(listing, assignments.items[i].value);
        const char *place = frit_expr_text(listing->text->arena, assignments.items[i].place);
        frit_text_print(listing->text, "%*s%s = %s\n", listing->indent, "", place, value);
    }
}

static const char *text_of(frit_listing *listing, frit_expr a) {
    if (!a) return "";
    frit_listing_count(listing, a);
    return frit_listing_expr(listing, a);
}

static void print_statement(frit_text *text, const frit_statement *statement, int indent) {
    frit_listing listing = frit_listing_new(text, indent);
    const char *subject = text_of(&listing, statement->subject),
               *begin = text_of(&listing, statement->begin);
    const char *end = text_of(&listing, statement->end);
    if (statement->kind != FRIT_ASSIGN) frit_text_print(text, "%*s", indent, "");
    switch (statement->kind) {
    case FRIT_LOOP: frit_text_print(text, "for %s from %s to %s\n", subject, begin, end); break;
    case FRIT_BRANCH: frit_text_print(text, "if %s\n", subject); break;
    case FRIT_LET: frit_text_print(text, "let %s = %s\n", subject, begin); break;
    case FRIT_ASSIGN: print_assignments(&listing, statement->assignments); break;
    case FRIT_PREFETCH: frit_text_print(text, "prefetch %s\n", subject); break;
    case FRIT_FAULT: frit_text_print(text, "fault %d at %s\n", statement->fault, subject); break;
    case FRIT_EXCHANGE:
        frit_text_print(text, "%s = %s of thread ^ %s\n", subject, begin, end);
        break;
    case FRIT_BARRIER: frit_text_print(text, "barrier\n"); break;
    }
    print_block(text, &statement->body, indent + 2);
    if (statement->otherwise.count) frit_text_print(text, "%*selse\n", indent, "");
    print_block(text, &statement->otherwise, indent + 2);
}

static void print_block(frit_text *text, const frit_block *block, int indent) {
    for (int i = 0; i < block->count; i++) print_statement(text, block->items[i], indent);
}

static void print_routine(frit_text *text, const char *name, const frit_routine *routine) {
    for (int i = 0; i < routine->kernels.count; i++) {
        const frit_kernel *kernel = &routine->kernels.items[i];
        for (int r = 0; kernel->host && r < kernel->host->region_count; r++)
            print_routine(text,
                          frit_format(text->arena, "%s %s %d%s,", name,
                                      frit_ops[kernel->host->node->op].name, i, r ? " else" : ""),
                          &kernel->regions[r]);
        if (kernel->host) {
            if (!kernel->host->region_count)
                frit_text_print(text, "%s host call %d\n\n", name, kernel->host->number);
            continue;
        }
        frit_text_print(text, "%s kernel %d", name, i);
        if (kernel->row->extent)
            frit_text_print(text, ", for i%d below %s, %s to a task", kernel->row->tag,
                            frit_expr_text(text->arena, kernel->row->extent),
                            frit_expr_text(text->arena, kernel->rows_per_task));
        if (kernel->thread)
            frit_text_print(text, ", on threads i%d below %s", kernel->thread->tag,
                            frit_expr_text(text->arena, kernel->thread->extent));
        if (kernel->launch && kernel->launch->extent)
            frit_text_print(text, ", launched for i%d below %s", kernel->launch->tag,
                            frit_expr_text(text->arena, kernel->launch->extent));
        frit_text_print(text, "\n");
        print_block(text, &kernel->body, 2);
        frit_text_print(text, "\n");
    }
}

void frit_module_print(frit_text *text, const frit_module *module) {
    print_routine(text, "prepare", &module->prepare);
    print_routine(text, "run", &module->run);
}
