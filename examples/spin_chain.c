/* Finds the ground state of the AKLT chain of spins 1, H = sum of S.S + (S.S)^2 / 3 over
 * neighbours, by descending the energy of a random matrix product state. One compiled step takes
 * the energy and its complex gradient, and updates the tensors in place. The exact energy is -2/3
 * for each pair.
 *
 *     cc spin_chain.c $(pkg-config --cflags --libs frit) -lm && ./a.out */
#include <complex.h>
#include <math.h>
#include <stdio.h>

#include <frit/frit.h>

enum { SITES = 8, STEPS = 300 };

/* The term of H for one pair, as h[s', t', s, t]. */
static frit_value pair_energy(frit_graph *g) {
    const double r = sqrt(0.5);
    const double complex xyz[3][3][3] = {{{0, r, 0}, {r, 0, r}, {0, r, 0}},
                                         {{0, -r * I, 0}, {r * I, 0, -r * I}, {0, r * I, 0}},
                                         {{1, 0, 0}, {0, 0, 0}, {0, 0, -1}}};
    frit_value spin = frit_literal(g, FRIT_C128, 3, (int64_t[]){3, 3, 3}, xyz);
    frit_value once = frit_einsum(g, "xSs,xTt->STst", 2, (frit_value[]){spin, spin});
    frit_value twice = frit_einsum(g, "STuv,uvst->STst", 2, (frit_value[]){once, once});
    return frit_add(g, once, frit_div(g, twice, frit_scalar(g, FRIT_F64, 3)));
}

static frit_value real_trace(frit_graph *g, frit_value matrix) {
    frit_value trace = frit_einsum(g, "aa", 1, &matrix);
    return frit_apply(g, "real", 1, &trace, NULL);
}

/* Takes a matrix over the bonds of ket and bra one site to the right. */
static frit_value carried(frit_graph *g, frit_value matrix, frit_value ket, frit_value bra) {
    return frit_einsum(g, "aA,asb,AsB->bB", 3, (frit_value[]){matrix, ket, bra});
}

/* <psi|H|psi> / <psi|psi>, both summed from the left. The bonds at the two ends are traced over. */
static frit_value energy_of(frit_graph *g, const frit_value *kets) {
    const double identity[2][2] = {{1, 0}, {0, 1}};
    frit_value h = pair_energy(g), bras[SITES], sum = NULL;
    frit_value norm = frit_literal(g, FRIT_F64, 2, (int64_t[]){2, 2}, identity);
    for (int i = 0; i < SITES; i++) bras[i] = frit_apply(g, "conj", 1, &kets[i], NULL);
    for (int i = 0; i + 1 < SITES; i++) {
        frit_value network[] = {norm, kets[i], kets[i + 1], h, bras[i], bras[i + 1]};
        frit_value pair = frit_einsum(g, "aA,asb,btc,STst,ASB,BTC->cC", 6, network);
        sum = i ? frit_add(g, carried(g, sum, kets[i + 1], bras[i + 1]), pair) : pair;
        norm = carried(g, norm, kets[i], bras[i]);
    }
    norm = carried(g, norm, kets[SITES - 1], bras[SITES - 1]);
    return frit_div(g, real_trace(g, sum), real_trace(g, norm));
}

/* Gradient descent with momentum. The inputs are the sites' tensors, ket[bond, spin, bond], and
 * then their velocities. */
static void build_step(frit_graph *g) {
    frit_value inputs[2 * SITES], *kets = inputs, *velocities = inputs + SITES;
    for (int i = 0; i < 2 * SITES; i++) {
        char name[32];
        snprintf(name, sizeof name, "%s%d", i < SITES ? "ket" : "velocity", i % SITES);
        inputs[i] = frit_input(g, name, "c128[2,3,2]");
    }
    frit_value energy = energy_of(g, kets);
    frit_value momentum = frit_scalar(g, FRIT_F64, 0.8), rate = frit_scalar(g, FRIT_F64, 0.1);
    for (int i = 0; i < SITES; i++) {
        frit_value velocity = frit_sub(g, frit_mul(g, momentum, velocities[i]),
                                       frit_mul(g, rate, frit_grad(g, energy, kets[i])));
        frit_value ket = frit_add(g, kets[i], velocity);
        frit_apply_many(g, "write", 2, (frit_value[]){velocity, velocities[i]}, NULL, 0, NULL);
        frit_apply_many(g, "write", 2, (frit_value[]){ket, kets[i]}, NULL, 0, NULL);
    }
    frit_output(g, "energy", energy);
}

static frit_status descend(frit_context *context, double *energy) {
    static double complex tensors[2 * SITES][2 * 3 * 2];
    unsigned seed = 1;
    for (int i = 0; i < SITES; i++)
        for (int j = 0; j < 2 * 3 * 2; j++) {
            seed = seed * 1664525 + 1013904223;
            tensors[i][j] = 0.4 * cexp(I * (double)seed);
        }
    frit_status status = FRIT_OK;
    for (int i = 0; i < 2 * SITES && status == FRIT_OK; i++)
        status = frit_set_writable_input_at(context, i, FRIT_C128, 3, (int64_t[]){2, 3, 2}, NULL,
                                            tensors[i]);
    for (int step = 0; step <= STEPS && status == FRIT_OK; step++) {
        status = frit_run(context);
        if (status != FRIT_OK) break;
        *energy = *(const double *)frit_output_data(context, 0);
        if (step % 50 == 0) printf("step %3d  %.12f\n", step, *energy);
    }
    return status;
}

int main(void) {
    frit_graph *graph = frit_graph_new();
    build_step(graph);
    frit_program *program = frit_compile(graph, NULL);
    if (!program) fprintf(stderr, "%s\n", frit_graph_error(graph));
    frit_graph_free(graph);
    if (!program) return 1;

    frit_context *context = frit_context_new(program);
    double energy = NAN, exact = -2.0 / 3 * (SITES - 1);
    if (descend(context, &energy) != FRIT_OK) fprintf(stderr, "%s\n", frit_context_error(context));
    frit_context_free(context);
    frit_program_free(program);
    printf("exact     %.12f\n", exact);
    return !(fabs(energy - exact) < 1e-10);
}
