/* Each kernel's rate of arithmetic against its arithmetic for each byte, under the machine's
 * limits. Both axes are logarithmic. Coordinates are whole numbers, which no locale changes. */
#include <math.h>

#include "report/rows.h"

enum { WIDTH = 1040, HEIGHT = 430, LEFT = 64, RIGHT = WIDTH - 24, TOP = 16, BOTTOM = HEIGHT - 48 };
enum { LEAST_RADIUS = 4, MOST_RADIUS = 28, RADIUS_FOR_A_NUMBER = 9, NUMBER_SIZE = 13 };

typedef struct axis {
    double least, most; /* powers of ten */
    int from, to;       /* in pixels */
} axis;

typedef struct spot {
    int x, y;
} spot;

typedef struct plot {
    frit_text *text;
    frit_text labels; /* which come last, to lie over all the discs */
    FRIT_LIST(spot) numbered;
    axis x, y;              /* FLOP per byte, and GFLOP/s */
    double peak, bandwidth; /* GFLOP/s, which is 0 if unknown, and GB/s */
} plot;

static void make_room(axis *along, double value) {
    along->least = fmin(along->least, floor(log10(value / 1.25)));
    along->most = fmax(along->most, ceil(log10(value * 1.25)));
}

static int pixel(axis along, double value) {
    double part = (log10(value) - along.least) / (along.most - along.least);
    return along.from + (int)lround(part * (along.to - along.from));
}

static bool has_place(const frit_row *row) {
    return row->flops > 0 && row->bytes > 0 && row->seconds > 0;
}

static plot plot_of(frit_text *text, const frit_profile *profile, const frit_rows *rows) {
    plot made = {.text = text,
                 .labels.arena = text->arena,
                 .x = {-1, 1, LEFT, RIGHT},
                 .y = {INFINITY, -INFINITY, BOTTOM, TOP},
                 .peak = 1e-9 * profile->machine.flops,
                 .bandwidth = 1e-9 * profile->machine.bytes};
    if (made.peak > 0) make_room(&made.x, 2 * made.peak / made.bandwidth);
    make_room(&made.y, made.peak > 0 ? made.peak : 10 * made.bandwidth);
    make_room(&made.y, made.bandwidth / 2);
    for (int i = 0; i < rows->list.count; i++) {
        const frit_row *row = &rows->list.items[i];
        if (!has_place(row)) continue;
        make_room(&made.x, row->flops / row->bytes);
        make_room(&made.y, 1e-9 * row->flops / row->seconds);
    }
    return made;
}

/* The value of the next line of the grid: at 1, 2 and 5 if the axis is short, or else at 1. */
static double tick(axis along, int index) {
    if (along.most - along.least > 4) return pow(10, along.least + index);
    int decades = index / 3;
    return pow(10, along.least + decades) * (const double[]){1, 2, 5}[index % 3];
}

static void print_grid(const plot *on) {
    for (int i = 0, x; (x = pixel(on->x, tick(on->x, i))) <= RIGHT; i++)
        frit_text_print(on->text,
                        "<path class=\"grid\" d=\"M%d %dV%d\"/>"
                        "<text x=\"%d\" y=\"%d\" text-anchor=\"middle\">%g</text>\n",
                        x, TOP, BOTTOM, x, BOTTOM + 18, tick(on->x, i));
    for (int i = 0, y; (y = pixel(on->y, tick(on->y, i))) >= TOP; i++)
        frit_text_print(on->text,
                        "<path class=\"grid\" d=\"M%d %dH%d\"/>"
                        "<text x=\"%d\" y=\"%d\" text-anchor=\"end\">%g</text>\n",
                        LEFT, y, RIGHT, LEFT - 8, y + 4, tick(on->y, i));
    frit_text_print(on->text,
                    "<text x=\"%d\" y=\"%d\" text-anchor=\"middle\">FLOP per byte</text>"
                    "<text transform=\"translate(14 %d) rotate(-90)\" "
                    "text-anchor=\"middle\">GFLOP/s</text>\n",
                    (LEFT + RIGHT) / 2, HEIGHT - 8, (TOP + BOTTOM) / 2);
}

static void print_ceiling(plot *on, double peak, const char *dtype) {
    int x = pixel(on->x, fmax(peak / on->bandwidth, pow(10, on->x.least))), y = pixel(on->y, peak);
    frit_text_print(on->text, "<path class=\"roof\" d=\"M%d %dH%d\"/>\n", x, y, RIGHT);
    frit_text_print(&on->labels,
                    "<text class=\"limit\" x=\"%d\" y=\"%d\" text-anchor=\"end\">"
                    "%s peak, %.0f GFLOP/s</text>\n",
                    RIGHT - 8, y - 8, dtype, peak);
}

/* It rises from an edge of the plot to the peak, or with no peak, to another edge. */
static void print_slope(plot *on) {
    double low = fmax(pow(10, on->y.least), pow(10, on->x.least) * on->bandwidth);
    double high = fmin(pow(10, on->y.most), pow(10, on->x.most) * on->bandwidth);
    if (on->peak > 0) high = fmax(low, on->peak);
    int x1 = pixel(on->x, low / on->bandwidth), y1 = pixel(on->y, low);
    int x2 = pixel(on->x, high / on->bandwidth), y2 = pixel(on->y, high);
    frit_text_print(on->text, "<path class=\"under\" d=\"M%d %dV%dL%d %dH%dV%dZ\"/>", x1, BOTTOM,
                    y1, x2, y2, RIGHT, BOTTOM);
    frit_text_print(on->text, "<path class=\"roof\" d=\"M%d %dL%d %d\"/>\n", x1, y1, x2, y2);
    frit_text_print(&on->labels,
                    "<text class=\"limit\" dx=\"12\" dy=\"-8\" transform=\"translate(%d %d) "
                    "rotate(%ld)\">memory, %.1f GB/s</text>\n",
                    x1, y1, lround(atan2(y2 - y1, x2 - x1) * 180 / M_PI), on->bandwidth);
}

/* Where two would overlap, the slower kernel keeps its own. */
static void print_number(plot *on, spot at, int rank) {
    for (int i = 0; i < on->numbered.count; i++)
        if (hypot(at.x - on->numbered.items[i].x, at.y - on->numbered.items[i].y) < NUMBER_SIZE)
            return;
    FRIT_PUSH(on->text->arena, &on->numbered, at);
    frit_text_print(&on->labels, "<text class=\"number\" x=\"%d\" y=\"%d\">%d</text>\n", at.x,
                    at.y + 4, rank);
}

/* It grows with its share of the time. */
static void print_point(plot *on, const frit_row *row, int rank, double share) {
    double intensity = row->flops / row->bytes, rate = 1e-9 * row->flops / row->seconds;
    int x = pixel(on->x, intensity), y = pixel(on->y, rate);
    int radius = LEAST_RADIUS + (int)lround((MOST_RADIUS - LEAST_RADIUS) * sqrt(share));
    frit_text_print(on->text,
                    "<a class=\"%s\" href=\"#kernel%d\"><title>%d: %s\n%.1f%% of the time, "
                    "%.3g GFLOP/s, %.3g FLOP per byte</title>"
                    "<circle cx=\"%d\" cy=\"%d\" r=\"%d\"/></a>\n",
                    frit_row_kind(row), rank, rank, row->account->loops, 100 * share, rate,
                    intensity, x, y, radius);
    if (radius >= RADIUS_FOR_A_NUMBER) print_number(on, (spot){x, y}, rank);
}

void frit_print_roofline(frit_text *text, const frit_profile *profile, const frit_rows *rows) {
    plot on = plot_of(text, profile, rows);
    frit_text_print(text, "<svg viewBox=\"0 0 %d %d\" aria-label=\"Roofline plot\">\n", WIDTH,
                    HEIGHT);
    print_grid(&on);
    print_slope(&on);
    if (on.peak > 0) print_ceiling(&on, on.peak, "f32");
    if (on.peak > 0 && rows->total.single_flops > rows->total.flops)
        print_ceiling(&on, on.peak / 2, "f64");
    for (int i = 0; i < rows->list.count; i++) {
        const frit_row *row = &rows->list.items[i];
        if (has_place(row)) print_point(&on, row, i + 1, row->seconds / rows->total.seconds);
    }
    frit_text_print(text, "%s</svg>\n", on.labels.bytes);
}
