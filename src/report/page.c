/* A profile as a web page. It has no script and fetches nothing, and its policy forbids both. */
#include <math.h>
#include <string.h>

#include "base/embedded.h"
#include "report/report.h"
#include "report/rows.h"
#include "report/words.h"
#include "runtime/sizes.h"

enum { MOST_PORTS = 4 };

typedef struct page {
    frit_text *text;
    frit_arena *arena;
    const frit_profile *profile;
    frit_rows rows;
    const frit_step_code *code; /* by step */
} page;

/* Three digits, and the first of the units that keeps them above 1. Each is a thousand of the next.
 */
static const char *amount(const page *on, double value, const char *const units[4]) {
    int unit = 0;
    while (unit < 3 && value < 0.9995) value *= 1000, unit++;
    int decimals = value < 9.995 ? 2 : value < 99.95;
    return frit_format(on->arena, "%.*f&nbsp;%s", decimals, value, units[unit]);
}

static const char *duration(const page *on, double seconds) {
    return amount(on, seconds, (const char *[]){"s", "ms", "&micro;s", "ns"});
}

static const char *rate(const page *on, double count, double seconds) {
    double giga = 1e-9 * frit_ratio(count, seconds);
    if (count <= 0) return "&ndash;";
    return frit_format(on->arena, giga < 1 ? "%.2g" : giga < 100 ? "%.1f" : "%.0f", giga);
}

static const char *plural(int64_t count) {
    return count == 1 ? "" : "s";
}

/* ---- The top ---- */

static void print_ports(const page *on, const char *title, frit_port_list ports) {
    if (!ports.count) return;
    frit_text_print(on->text, "<p class=\"ports\"><span>%s</span>", title);
    for (int i = 0; i < ports.count && i < MOST_PORTS; i++) {
        frit_tensor tensor = frit_type_at_sizes(ports.items[i].value->type, on->profile->sizes);
        frit_text_print(on->text, " <code><bdi>%s</bdi> <i>%s</i></code>",
                        frit_markup(on->arena, ports.items[i].name),
                        frit_tensor_type_text(on->arena, &tensor));
    }
    if (ports.count > MOST_PORTS)
        frit_text_print(on->text, " and %d more", ports.count - MOST_PORTS);
    frit_text_print(on->text, "</p>\n");
}

static void print_top(const page *on) {
    const frit_profile *profile = on->profile;
    const char *where = profile->gpu ? frit_markup(on->arena, profile->gpu)
                                     : frit_format(on->arena, "%d thread%s", profile->threads,
                                                   plural(profile->threads));
    frit_text_print(on->text,
                    "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
                    "<meta http-equiv=\"Content-Security-Policy\" "
                    "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
                    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
                    "<title>frit profile: %s</title>\n<style>\n%s</style>\n<main>\n"
                    "<h1>frit profile <small>%s on %s</small></h1>\n",
                    duration(on, profile->seconds), frit_text_of_page_css, profile->target->name,
                    where);
    print_ports(on, "Inputs", profile->program->graph->inputs);
    print_ports(on, "Outputs", profile->program->graph->outputs);
}

static void print_figure(const page *on, const char *title, const char *value, const char *note) {
    frit_text_print(on->text, "<div><dt>%s</dt><dd><b>%s</b>%s</dd></div>\n", title, value, note);
}

static void print_figures(const page *on) {
    const frit_row *total = &on->rows.total;
    frit_arena *arena = on->arena;
    frit_shares shares = frit_shares_of(on->profile, total);
    const char *flops =
        amount(on, 1e-9 * total->flops, (const char *[]){"GFLOP", "MFLOP", "kFLOP", "FLOP"});
    const char *bytes = amount(on, 1e-9 * total->bytes, (const char *[]){"GB", "MB", "kB", "B"});
    if (!on->profile->gpu)
        flops = frit_format(arena, "%s; %.0f%% of peak", flops, 100 * shares.peak);
    frit_text_print(on->text, "<dl>\n");
    print_figure(on, "One run", duration(on, on->profile->seconds),
                 frit_format(arena, "the median of %d", on->profile->runs));
    print_figure(on, "Arithmetic",
                 frit_format(arena, "%s GFLOP/s", rate(on, total->flops, total->seconds)), flops);
    print_figure(on, "Memory",
                 frit_format(arena, "%s GB/s", rate(on, total->bytes, total->seconds)),
                 frit_format(arena, "%s; %.0f%% of bandwidth", bytes, 100 * shares.memory));
    print_figure(
        on, "Kernels", frit_format(arena, "%d", on->rows.list.count),
        frit_format(arena, "in %d step%s", total->steps.count, plural(total->steps.count)));
    frit_text_print(on->text, "</dl>\n");
}

/* ---- The charts ---- */

static void print_legend(const page *on) {
    static const char *const kinds[][2] = {{"product", "Products"},
                                           {"reduce", "Reductions"},
                                           {"map", "Pointwise ops and copies"},
                                           {"other", "Others"}};
    frit_text_print(on->text, "<p class=\"legend\">");
    for (int k = 0; k < FRIT_COUNT(kinds); k++) {
        double seconds = 0;
        for (int i = 0; i < on->rows.list.count; i++)
            if (strcmp(frit_row_kind(&on->rows.list.items[i]), kinds[k][0]) == 0)
                seconds += on->rows.list.items[i].seconds;
        if (seconds > 0)
            frit_text_print(on->text, "<span class=\"%s\">%s <b>%.1f%%</b></span> ", kinds[k][0],
                            kinds[k][1], 100 * seconds / on->rows.total.seconds);
    }
    frit_text_print(on->text, "</p>\n");
}

static void print_timeline(const page *on) {
    int *ranks = FRIT_NEW(on->arena, int, on->profile->count);
    for (int i = 0; i < on->rows.list.count; i++)
        for (int s = 0; s < on->rows.list.items[i].steps.count; s++)
            ranks[on->rows.list.items[i].steps.items[s]] = i + 1;
    frit_text_print(
        on->text,
        "<h2>The run, step by step</h2>\n<p class=\"note\">Each step is as wide as its time, and "
        "has the number of its kernel in the list below.</p>\n<div class=\"timeline\">\n");
    for (int s = 0; s < on->profile->count; s++) {
        if (!ranks[s]) continue;
        const frit_timed_step *step = &on->profile->steps[s];
        double share = frit_ratio(step->seconds, on->rows.total.seconds);
        frit_text_print(on->text,
                        "<a class=\"%s\" href=\"#kernel%d\" style=\"flex:%ld\" "
                        "title=\"step %d, %s: %s\">",
                        frit_row_kind(&on->rows.list.items[ranks[s] - 1]), ranks[s],
                        lround(1e6 * share), s, duration(on, step->seconds), step->account.loops);
        if (share > 0.018) frit_text_print(on->text, "%d", ranks[s]);
        frit_text_print(on->text, "</a>\n");
    }
    frit_text_print(on->text, "</div>\n");
    print_legend(on);
}

static void print_roofline(const page *on) {
    frit_text_print(
        on->text,
        "<h2>Roofline</h2>\n<p class=\"note\">Each disc is a kernel, sized by its share "
        "of the time. The nearer it is to the line, the less there is to gain. Data in "
        "a cache can pass the slope, and kernels with no float arithmetic are left "
        "out.%s</p>\n<div class=\"wide\">",
        on->profile->gpu ? " A GPU's peak of arithmetic is not measured." : "");
    frit_print_roofline(on->text, on->profile, &on->rows);
    frit_text_print(on->text, "</div>\n");
}

/* ---- The kernels ---- */

static void print_summary(const page *on, const frit_row *row, int rank) {
    frit_shares shares = frit_shares_of(on->profile, row);
    frit_text_print(on->text,
                    "<summary class=\"row\"><span class=\"rank\">%d</span>"
                    "<span class=\"what\"><b>%s</b><small>%s</small></span>",
                    rank,
                    row->account->ops.count ? frit_op_names(on->arena, row->account->ops) : "copy",
                    row->account->loops);
    frit_text_print(on->text,
                    "<span><b>%s</b><small>%lld &times; %s</small></span>"
                    "<span>%.1f%%<i class=\"bar\"><i style=\"width:%ld%%\"></i></i></span>",
                    duration(on, row->seconds), (long long)row->count,
                    duration(on, row->seconds / (double)row->count),
                    100 * frit_ratio(row->seconds, on->rows.total.seconds),
                    lround(100 * frit_ratio(row->seconds, on->rows.list.items[0].seconds)));
    frit_text_print(on->text, "<span>%s", rate(on, row->flops, row->seconds));
    if (shares.peak > 0)
        frit_text_print(on->text, "<small>%.0f%% of peak</small>", 100 * shares.peak);
    frit_text_print(on->text, "</span><span>%s<small>%.0f%% of memory</small></span>",
                    rate(on, row->bytes, row->seconds), 100 * shares.memory);
    if (!on->profile->gpu) frit_text_print(on->text, "<span>%.0f%%</span>", 100 * shares.idle);
    frit_text_print(on->text, "</summary>\n");
}

static void print_step(const page *on, int number) {
    const frit_timed_step *step = &on->profile->steps[number];
    frit_text_print(on->text, "<tr><td>%d<td>%s<td>", number, duration(on, step->seconds));
    frit_origins origins = frit_origins_of(on->arena, step->account.ops);
    for (int i = 0; i < origins.count; i++) {
        frit_text_print(on->text, "<div><b>%s</b>", origins.items[i].ops);
        if (origins.items[i].place)
            frit_text_print(on->text, " at <bdi>%s</bdi>",
                            frit_markup(on->arena, origins.items[i].place));
        frit_text_print(on->text, "</div>");
    }
    frit_text_print(on->text, "\n");
}

/* Links lead into the body, which a browser opens for them. */
static void print_kernel(const page *on, const frit_row *row, int rank) {
    frit_text_print(on->text, "<details class=\"%s\">", frit_row_kind(row));
    print_summary(on, row, rank);
    frit_text_print(on->text,
                    "<div class=\"body\" id=\"kernel%d\"><div class=\"steps\"><table>\n"
                    "<tr><th>Step<th>Time<th>Ops, and where they came from\n",
                    rank);
    for (int i = 0; i < row->steps.count; i++) print_step(on, row->steps.items[i]);
    frit_text_print(on->text, "</table></div>\n");
    const char *source = on->code[row->steps.items[0]].source;
    if (source) {
        frit_text_print(on->text, "<pre>");
        frit_print_as_markup(on->text, source);
        frit_text_print(on->text, "</pre>");
    } else {
        frit_text_print(on->text, "<p class=\"note\">This is a call, with no code of its own.</p>");
    }
    frit_text_print(on->text, "</div></details>\n");
}

static void print_kernels(const page *on) {
    frit_text_print(
        on->text,
        "<h2>Kernels, the slowest first</h2>\n<p class=\"note\">Open one for its steps, "
        "the origins of its ops, and its source.</p>\n"
        "<div class=\"wide\"><div class=\"kernels\"><div class=\"row heads\"><span></span>"
        "<span class=\"what\">Fused ops, and loops</span><span>Time</span>"
        "<span>Share</span><span>GFLOP/s</span><span>GB/s</span>%s</div>\n",
        on->profile->gpu ? "" : "<span>Threads idle</span>");
    for (int i = 0; i < on->rows.list.count; i++) print_kernel(on, &on->rows.list.items[i], i + 1);
    frit_text_print(on->text, "</div></div>\n");
}

void frit_print_page(frit_text *text, const frit_profile *profile) {
    frit_arena *work = frit_arena_child(text->arena);
    page on = {text, work, profile, frit_rows_of(work, profile),
               frit_code_of_steps(work, profile->program)};
    print_top(&on);
    print_figures(&on);
    print_timeline(&on);
    print_roofline(&on);
    print_kernels(&on);
    frit_text_print(
        text,
        "<footer>frit %s. Times are medians. A multiply-add counts as two FLOP, and each "
        "element that a step reads or writes counts once, or twice if it updates an input. "
        "<code>frit show --stage "
        "source</code> prints the types and helpers that the kernels share.</footer>\n"
        "</main>\n</html>\n",
        FRIT_VERSION);
    frit_arena_free(work);
}
