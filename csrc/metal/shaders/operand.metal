// One operand of a product, as lines along K: a's rows or b's columns. Its type and its layout are
// known when the shader is compiled. kBlockLines is 0 if it has no scales.

template <uint kType, bool kRunsAlongK, int kBlockLines, int kBlockDepth>
struct Operand {
  enum : int { kAlongK = kRunsAlongK, kIs16Bit = kType == TYPE_float16 || kType == TYPE_bfloat16 };

  const device uchar* data;
  const device float* scales;
  Distance leading;
  Offset scale_line_stride, scale_depth_stride;

  INLINE void locate(constant MatrixStrides& strides, constant ScaleStrides& scale_strides,
                     uint product, uint inner) thread {
    data += offset_of_product(strides, product, inner) * (kIs16Bit                ? 2
                                                          : kType == TYPE_float32 ? 4
                                                                                  : 1);
    scales += Offset(product / inner) * scale_strides.outer +
              Offset(product % inner) * scale_strides.inner;
    leading = strides.leading;
    scale_line_stride = scale_strides.line;
    scale_depth_stride = scale_strides.depth;
  }

  // A run goes whichever way the operand is contiguous. Past the first `count`, it is zeros.
  INLINE ushort4 bits_of_run(int line, int k, int count) const thread {
    const device ushort* source = reinterpret_cast<const device ushort*>(data) + index_of(line, k);
    if (count >= kRun) return ushort4(*reinterpret_cast<const device packed_ushort4*>(source));
    ushort4 run = ushort4(ushort(0));
    UNROLL for (int i = 0; i < kRun; ++i) {
      if (i < count) run[i] = source[i];
    }
    return run;
  }

  static INLINE float value_of(ushort bits) {
    return kType == TYPE_float16 ? widen(as_type<half>(bits)) : widen(bits);
  }
  static INLINE float value_of(float value) { return value; }

  INLINE float4 run(int line, int k, int count) const thread {
    if (kType == TYPE_float32)
      return load_run(reinterpret_cast<const device float*>(data) + index_of(line, k), count);
    float4 values = float4(0.0f);
    if (kIs16Bit) {
      const ushort4 bits = bits_of_run(line, k, count);
      UNROLL for (int i = 0; i < kRun; ++i) values[i] = value_of(bits[i]);
      return values;
    }
    if (count <= 0) return values;
    const uint bits = narrow_run(line, k, count);
    const int extent = kRunsAlongK ? kBlockDepth : kBlockLines;
    const bool one_block = extent % kRun == 0 || extent == kWholeAxis;
    UNROLL for (int i = 0; i < kRun; ++i) {
      const int on = one_block ? 0 : i;
      if (i >= count) break;
      values[i] = float_of_bits(kType, bits >> i * (kType == TYPE_int4 ? 4 : 8)) *
                  (kRunsAlongK ? scale_at(line, k + on) : scale_at(line + on, k));
    }
    return values;
  }

  INLINE Distance index_of(int line, int k) const thread {
    return kRunsAlongK ? line * leading + k : k * leading + line;
  }

  INLINE uint narrow_run(int line, int k, int count) const thread {
    if (kType == TYPE_int4)
      return *reinterpret_cast<const device ushort*>(data + index_of(line, k / 2));
    const device uchar* source = data + index_of(line, k);
    if (count >= kRun)
      return as_type<uint>(uchar4(*reinterpret_cast<const device packed_uchar4*>(source)));
    uint bits = 0;
    for (int i = 0; i < count; ++i) bits |= uint(source[i]) << 8 * i;
    return bits;
  }

  INLINE float scale_at(int line, int k) const thread {
    if (kBlockLines == 0) return 1.0f;
    return scales[line / (kBlockLines + (kBlockLines == 0)) * scale_line_stride +
                  k / kBlockDepth * scale_depth_stride];
  }
};

typedef Operand<A_TYPE, !A_COLUMN_MAJOR, A_BLOCK_LINES, A_BLOCK_DEPTH> OperandA;
typedef Operand<B_TYPE, B_COLUMN_MAJOR, B_BLOCK_LINES, B_BLOCK_DEPTH> OperandB;

// Every kernel for products starts with these.
#define PRODUCT_PARAMETERS                                                                  \
  constant MatmulArguments &args [[buffer(0)]], constant Launch &launch [[buffer(1)]],      \
      const device uchar *a_place [[buffer(2)]], const device uchar *b_place [[buffer(3)]], \
      const device uchar *a_scales_place [[buffer(4)]],                                     \
      const device uchar *b_scales_place [[buffer(5)]],                                     \
      const device uchar *bias_place [[buffer(6)]],                                         \
      const device uchar *residual_place [[buffer(7)]], device uchar *c_place [[buffer(8)]]

#define FIND_ARRAYS(a, b, result, product)                                                        \
  OperandA a;                                                                                     \
  OperandB b;                                                                                     \
  a.data = input<uchar>(launch.arrays[0], a_place, b_place, a_scales_place, b_scales_place,       \
                        bias_place, residual_place, c_place);                                     \
  b.data = input<uchar>(launch.arrays[1], b_place, a_scales_place, b_scales_place, bias_place,    \
                        residual_place, c_place);                                                 \
  a.scales = input<float>(launch.arrays[2], a_scales_place, b_scales_place, bias_place,           \
                          residual_place, c_place);                                               \
  b.scales = input<float>(launch.arrays[3], b_scales_place, bias_place, residual_place, c_place); \
  a.locate(args.a, args.a_scales, product, args.inner);                                           \
  b.locate(args.b, args.b_scales, product, args.inner);                                           \
  const Result result = find_result(args, launch, 4, product, bias_place, residual_place, c_place)
