/* Trains a small causal transformer with AdamW to continue arithmetic progressions modulo 32, and
 * prints each step's loss. Forward, backward and update are one program, which writes its weights.
 *
 *     cc transformer.c $(pkg-config --cflags --libs frit) && ./a.out [DEVICE] */
#include <math.h>
#include <stdio.h>

#include <frit/frit.h>

enum { BATCH = 8, LENGTH = 16, TOKENS = 32, WIDTH = 32, BLOCKS = 2, STEPS = 20 };

static frit_graph *g;
static frit_value parameters[32];
static int count;

#define OP(op, ...) FRIT_APPLY(g, op, NULL, __VA_ARGS__)
#define NUMBER(x) frit_scalar(g, FRIT_F32, x)

static int draw(int limit) {
    static uint32_t state = 1;
    state = state * 1664525 + 1013904223;
    return (int)(((uint64_t)state * (uint64_t)limit) >> 32);
}

static frit_value parameter(int rows, int columns, float mean) {
    float data[4 * WIDTH * WIDTH];
    for (int i = 0; i < rows * columns; i++) data[i] = mean + (float)(draw(256) - 128) / 1024;
    char name[32];
    snprintf(name, sizeof name, "w%d", count);
    frit_weights_add(frit_graph_weights(g), name, FRIT_F32, 2, (int64_t[]){rows, columns}, data);
    return parameters[count++] = frit_weight(g, name, NULL);
}

static frit_value dense(frit_value x, int width) {
    return frit_matmul(g, x, parameter((int)frit_value_extent(x, 2, NULL), width, 0));
}

static frit_value norm(frit_value x) {
    return OP("layer_norm", x, parameter(1, WIDTH, 1));
}

static frit_value attention(frit_value x) { /* four heads of eight */
    frit_value qkv[3];
    for (int i = 0; i < 3; i++)
        qkv[i] = FRIT_APPLY(g, "reshape", "shape=[batch,16,4,8]", dense(x, WIDTH));
    frit_value scores = frit_einsum(g, "bqhd,bkhd->bhqk", 2, qkv);
    frit_value earlier = OP("tril", frit_apply(g, "ones", 0, NULL, "shape=[16,16] dtype=bool"));
    scores = frit_where(g, earlier, frit_div(g, scores, OP("sqrt", NUMBER(8))), NUMBER(-INFINITY));
    x = frit_einsum(g, "bhqk,bkhd->bqhd", 2, (frit_value[]){frit_softmax(g, scores), qkv[2]});
    return dense(FRIT_APPLY(g, "reshape", "shape=[batch,16,32]", x), WIDTH);
}

static frit_value transformer(frit_value tokens) {
    frit_value x = OP("embedding", parameter(TOKENS, WIDTH, 0), tokens);
    x = frit_add(g, x, parameter(LENGTH, WIDTH, 0));
    for (int block = 0; block < BLOCKS; block++) {
        x = frit_add(g, x, attention(norm(x)));
        x = frit_add(g, x, dense(frit_gelu(g, dense(norm(x), 4 * WIDTH)), WIDTH));
    }
    return dense(norm(x), TOKENS);
}

/* Keeps a running average of x in a new weight, and returns it without its bias toward zero. */
static frit_value average(frit_value x, double beta, frit_value step, const char *role, int index) {
    char name[32];
    snprintf(name, sizeof name, "w%d.%s", index, role);
    frit_value old = frit_weight_like(g, name, x);
    frit_value now = OP("copy", OP("lerp", old, x, NUMBER(1 - beta)), old);
    return frit_div(g, now, frit_sub(g, NUMBER(1), OP("pow", NUMBER(beta), step)));
}

static void adamw(frit_value loss, double rate, double decay) {
    frit_value step = frit_weight_like(g, "step", loss), slopes[32];
    step = OP("copy", frit_add(g, step, NUMBER(1)), step);
    frit_grad_many(g, loss, count, parameters, slopes);
    for (int i = 0; i < count; i++) {
        frit_value mean = average(slopes[i], 0.9, step, "mean", i);
        frit_value square = average(OP("square", slopes[i]), 0.999, step, "square", i);
        frit_value move = frit_div(g, mean, frit_add(g, frit_sqrt(g, square), NUMBER(1e-8)));
        move = frit_add(g, move, frit_mul(g, parameters[i], NUMBER(decay)));
        OP("copy", frit_sub(g, parameters[i], frit_mul(g, move, NUMBER(rate))), parameters[i]);
    }
}

static frit_status train(frit_context *context) {
    int32_t text[BATCH][LENGTH + 1] = {0}; /* each token's label is the next one */
    const int64_t shape[] = {BATCH, LENGTH}, strides[] = {sizeof text[0], sizeof text[0][0]};
    frit_set_input(context, "tokens", FRIT_I32, 2, shape, strides, &text[0][0]);
    frit_set_input(context, "labels", FRIT_I32, 2, shape, strides, &text[0][1]);
    for (int step = 0; step < STEPS; step++) {
        for (int row = 0; row < BATCH; row++) {
            int start = draw(TOKENS), stride = 1 + draw(3);
            for (int i = 0; i <= LENGTH; i++) text[row][i] = (start + i * stride) % TOKENS;
        }
        if (frit_run(context) != FRIT_OK) break;
        printf("%.6f\n", *(const float *)frit_output_data(context, 0));
    }
    return frit_context_status(context);
}

int main(int argc, char **argv) {
    g = frit_graph_new();
    frit_value logits = transformer(frit_input(g, "tokens", "i32[batch,16]"));
    frit_value labels = frit_input(g, "labels", "i32[batch,16]");
    frit_value loss = frit_mean(g, OP("cross_entropy", logits, labels));
    frit_output(g, "loss", loss);
    adamw(loss, 0.01, 0.1);

    frit_options *options = frit_options_new();
    if (argc > 1) frit_options_set_device(options, argv[1]);
    frit_program *program = frit_compile(g, options);
    frit_options_free(options);
    frit_context *context = frit_context_new(program);
    frit_status status = program ? train(context) : frit_graph_status(g);
    if (status != FRIT_OK)
        fprintf(stderr, "%s\n", program ? frit_context_error(context) : frit_graph_error(g));
    frit_context_free(context);
    frit_program_free(program);
    frit_graph_free(g);
    return status != FRIT_OK;
}
