/* Checking and profiling programs, and reading what was found. */
#include <string.h>

#include "api/handles.h"
#include "report/report.h"
#include "runtime/message.h"

typedef struct request {
    frit_context *context;
    double tolerance;
    int runs;
    const char *format;
    frit_comparison *comparison;
    frit_text text;
} request;

static frit_arena *forget_findings(frit_context *context) {
    context->comparison = NULL;
    context->profile = NULL;
    return frit_arena_renew(&context->report, context->arena);
}

static void compare(void *data) {
    request *asked = data;
    frit_context_compare(asked->text.arena, asked->context, asked->tolerance, asked->comparison);
}

/* A mismatch is a finding too, so it is raised only once the verdicts are printed. */
static void check(void *data) {
    request *asked = data;
    frit_error *error = &asked->context->error;
    asked->text.arena = forget_findings(asked->context);
    frit_comparison *found = asked->comparison = FRIT_NEW(asked->text.arena, frit_comparison, 1);
    bool agrees = frit_try(error, compare, asked);
    frit_print_verdicts(&asked->text, found);
    if (error->status == FRIT_ERROR_MISMATCH)
        memcpy(found->mismatch, error->message, sizeof found->mismatch);
    if (agrees || *found->mismatch) asked->context->comparison = found;
    if (!agrees) frit_raise_again(error);
}

frit_status frit_context_check(frit_context *context, double tolerance, const char **report) {
    request asked = {.context = context, .tolerance = tolerance};
    frit_status status = frit_context_attempt_in_turn(context, check, &asked);
    if (report) *report = frit_text_string(&asked.text);
    return status;
}

static void profile(void *data) {
    const request *asked = data;
    frit_arena *arena = forget_findings(asked->context);
    frit_profile measured = frit_profile_measure(arena, asked->context, asked->runs);
    asked->context->profile = FRIT_COPY(arena, frit_profile, &measured, 1);
}

frit_status frit_context_profile(frit_context *context, int runs, const char **report) {
    request asked = {.context = context, .runs = runs};
    bool done = frit_context_attempt_in_turn(context, profile, &asked) == FRIT_OK;
    const char *text = done && report ? frit_context_report(context, "text") : NULL;
    if (report) *report = text ? text : "";
    return frit_context_status(context);
}

static void print_findings(void *data) {
    static const char *const formats[] = {"text", "json", "trace", "html"};
    static void (*const of_comparison[])(frit_text *, const frit_comparison *) = {
        frit_print_verdicts, frit_print_verdicts_json};
    static void (*const of_profile[])(frit_text *, const frit_profile *) = {
        frit_print_table, frit_print_profile_json, frit_print_trace, frit_print_page};
    request *asked = data;
    frit_context *context = asked->context;
    if (!context->comparison && !context->profile)
        frit_raise(&context->error, FRIT_ERROR_ARGUMENT, "there is no check or profile to report");
    int count = context->profile ? FRIT_COUNT(of_profile) : FRIT_COUNT(of_comparison);
    int format =
        frit_choose(context->report, "format", asked->format, count, frit_string_at, formats);
    asked->text.arena = context->report;
    if (context->profile) of_profile[format](&asked->text, context->profile);
    if (context->comparison) of_comparison[format](&asked->text, context->comparison);
}

const char *frit_context_report(frit_context *context, const char *format) {
    request asked = {.context = context, .format = format};
    bool done = frit_context_attempt(context, print_findings, &asked) == FRIT_OK;
    return done ? frit_text_string(&asked.text) : NULL;
}
