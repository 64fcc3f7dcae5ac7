// From a finished sum to an element of c.

INLINE Distance offset_of_product(constant MatrixStrides& strides, uint product, uint inner) {
  return Distance(product / inner) * strides.outer + Distance(product % inner) * strides.inner;
}

// One product's. Offsets are in elements.
struct Result {
  const device float* biases;
  const device uchar* residual;
  device uchar* c;
  Distance residual_offset, c_offset;
};

// These three are a shader's last arrays, from number `first` on.
INLINE Result find_result(constant MatmulArguments& args, constant Launch& launch, int first,
                          uint product, const device uchar* bias_place,
                          const device uchar* residual_place, device uchar* c_place) {
  Result result;
  result.biases = input<float>(launch.arrays[first], bias_place, residual_place, c_place);
  result.residual = input<uchar>(launch.arrays[first + 1], residual_place, c_place);
  result.c = output<uchar>(launch.arrays[first + 2], c_place);
  result.residual_offset = offset_of_product(args.residual, product, args.inner);
  result.c_offset = offset_of_product(args.c, product, args.inner);
  return result;
}

INLINE Distance index_in_c(constant MatmulArguments& args, Result result, uint slice, int row,
                           int col) {
  return result.c_offset + Distance(slice) * args.slice_stride + row * args.c.leading + col;
}

INLINE void write_result(constant MatmulArguments& args, Result result, uint slice, int row,
                         int col, float sum) {
  sum += args.epilogue.bias_is_vector ? result.biases[col] : args.epilogue.bias_scalar;
  float value = activate(args.epilogue.activation, sum) * args.epilogue.scale;
  if (args.has_residual) {
    value += read_as(args.c_type, result.residual,
                     Offset(result.residual_offset + row * args.residual.leading + col));
  }
  write_as(args.c_type, result.c, Offset(index_in_c(args, result, slice, row, col)), value);
}
