#ifndef FRIT_TESTS_FAULTS_ONNX_MODEL_H
#define FRIT_TESTS_FAULTS_ONNX_MODEL_H

/* Writes model.onnx and its external data in the sandbox. The model gives y = -relu(x @ w + b) for
 * x: f32[n,2]. w is [[0, 1], [1, 0]], cut from a large tensor, and b is [10, -10]. */
void write_onnx_model(void);

#endif
