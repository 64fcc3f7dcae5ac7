"""Every operation that has kernels of its own."""

from gpukern._ops import (
    add_relu_mul,
    attention,
    elementwise,
    lookup,
    matmul_samples,
    normalize,
    quantize,
    reduce,
    top_k,
)

DECLARATIONS = {
    declaration.name: declaration
    for module in (
        matmul_samples,
        add_relu_mul,
        elementwise,
        normalize,
        top_k,
        attention,
        reduce,
        lookup,
        quantize,
    )
    for declaration in module.DECLARATIONS
}
