"""PyTorch's programs as frit's. Only this package imports PyTorch, and `import frit` leaves it out.

backend   the entry point, which Dynamo calls
tracing   its graphs as graphs of ATen ops
plan      which of a graph's ops are native, and the regions that they form
host      the Python function that calls the regions, and PyTorch for the rest
lowering  a region's nodes as a frit graph
region    compiling and running that graph
launch    running it on a GPU instead
cuda      the few calls that only CUDA has
aten      each ATen op in terms of frit's catalogue; it knows nothing of the above

frit.jit and frit.trace share `lowering`, `launch` and `aten`, and do without Dynamo:

recording    running a function on stand-ins, for its graph of ATen ops
slopes       decompositions that keep PyTorch's gradients
translation  that graph and its symbols as frit's
prologue     guarding modules, tensors and PyTorch's settings
packages     guarding the variables of installed packages
epilogue     rebuilding the result, and cutting the graph into halves
autograd     the backward half as a node of PyTorch's autograd
module       what frit.jit makes of a module
program      frit.trace
holdings     the containers that are put back after that
"""
