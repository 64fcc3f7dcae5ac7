// Ranks a device's matmul kernels by estimated time, and adds the quickest to a plan. The time
// includes any repacking, and a second pass for an epilogue that the kernel does not fuse.
#pragma once

#include <complex>

#include "core/ops/matmul_batches.h"
#include "core/runtime/plan.h"

namespace gpukern {

// A narrow operand is b, or both. There, int4 is packed along k.
void plan_product(Plan& plan, const Product& product);

// The least estimate for a dense product of floats.
double seconds_to_multiply(Runtime& runtime, DType dtype, const MatmulProblem& sizes);

// Whether b is a's own transpose.
bool is_gram(const View& a, const View& b);

// Applies all of the product's epilogue to `sums`, as a pass of its own.
void plan_epilogue(Plan& plan, const Product& product, const View& sums);

// The products that are composed of others: matmul_complex.cpp and matmul_panels.cpp.
void plan_complex_product(Plan& plan, const Product& product, std::complex<double> bias,
                          std::complex<double> scale);
Offer offer_in_panels(Runtime& runtime, const MatmulProblem& problem);
void plan_in_panels(Plan& plan, const Product& product);

}  // namespace gpukern
