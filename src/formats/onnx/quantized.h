/* What the quantized operators share. A code stands for the number (code - zero) * scale. */
#ifndef FRIT_FORMATS_ONNX_QUANTIZED_H
#define FRIT_FORMATS_ONNX_QUANTIZED_H

#include "formats/onnx/node.h"

/* The scale and the zero broadcast to the codes. The zero is NULL for 0. */
typedef struct frit_quantized {
    frit_value codes, scale, zero;
} frit_quantized;

/* ---- quantized.c ---- */

/* The inputs at these places, of which the codes must be 8-bit integers. A place of -1 leaves the
 * scale out. A scale or a zero with one element gets rank 0. */
frit_quantized frit_onnx_quantized_input(frit_onnx_node *node, int codes, int scale, int zero);

/* As float32. */
frit_value frit_onnx_dequantize(frit_quantized x);

/* x divided by the scale that is input `place`, as codes with the zero that follows it. Without a
 * zero, they are of `dtype`. */
frit_value frit_onnx_requantize(frit_onnx_node *node, frit_value x, int place, frit_dtype dtype);

/* As u8, with the scale and the zero that fit x's range. */
frit_quantized frit_onnx_quantize_dynamically(frit_value x);

/* A scale or a zero for each element of x, from one for each block along `axis`. */
frit_value frit_onnx_spread_blocks(frit_onnx_node *node, frit_value each, frit_value x, int axis,
                                   int64_t length);

/* ---- integer_products.c ---- */

/* The matrix product of the numbers that they stand for, as float32. */
frit_value frit_onnx_quantized_matmul(frit_quantized a, frit_quantized b);

#endif
