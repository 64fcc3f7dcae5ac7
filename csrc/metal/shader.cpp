#include "metal/shader.h"

#include <algorithm>

#include "core/contract/along_axis.h"
#include "core/contract/elementwise.h"
#include "core/contract/errors.h"
#include "metal/shader_sources.h"

namespace gpukern::metal {
namespace {

// What a shader stores a type as: to compute on it, and to keep its bits.
struct Spelling {
  DType dtype;
  const char *element, *bits;
};

constexpr Spelling kSpellings[] = {{DType::f16, "half", "ushort"},
                                   {DType::bf16, "ushort", "ushort"},
                                   {DType::f32, "float", "uint"},
                                   {DType::i8, "uchar", "uchar"}};

const Spelling& spelling_of(DType dtype) {
  for (const Spelling& spelling : kSpellings) {
    if (spelling.dtype == dtype) return spelling;
  }
  throw TypeError(std::string("Metal has no ") + name_of(dtype) +
                  "; use float32, or backend='cpu'");
}

// Core's enumerations as macros, such as OPCODE_add.
std::string enumerations() {
  std::string text;
  const auto add = [&text](const char* prefix, const char* name, size_t value) {
    text += "\n#define " + (prefix + std::string(name)) + " " + std::to_string(value) + "u";
  };
  for (size_t i = 0; i < std::size(kTypes); ++i) add("TYPE_", kTypes[i].name, i);
  for (size_t i = 0; i < std::size(kActivationNames); ++i)
    add("ACTIVATION_", kActivationNames[i], i);
  for (size_t i = 0; i < std::size(kOpcodeNames); ++i) add("OPCODE_", kOpcodeNames[i], i);
  for (size_t i = 0; i < std::size(kFoldNames); ++i) add("FOLD_", kFoldNames[i], i);
  return text;
}

}  // namespace

Shader& Shader::define(const char* macro, const std::string& value) {
  macros_.append("\n#define ").append(macro).append(" ").append(value);
  return *this;
}

Shader& Shader::with_element(DType dtype) { return with_type(spelling_of(dtype).element); }

Shader& Shader::with_bits_of(DType dtype) { return with_type(spelling_of(dtype).bits); }

Shader& Shader::with_type(const std::string& type) {
  return define("ELEMENT", type)
      .define("ELEMENT4", type + "4")
      .define("PACKED_ELEMENT4", "packed_" + type + "4");
}

bool Shader::uses_simdgroups() const {
  return std::find(files_.begin(), files_.end(), sources::simdgroup) != files_.end();
}

std::string Shader::source(bool has_int64, bool hints) const {
  std::string text = "#include <metal_stdlib>\n";
  if (uses_simdgroups()) text += "#include <metal_simdgroup_matrix>\n";
  text += "using namespace metal;\n";
  text +=
      has_int64 ? "typedef long Offset, Distance;" : "typedef int Offset; typedef uint Distance;";
  text += enumerations() + "\n#define HAS_INT64 " + std::to_string(has_int64);
  text += "\n#define HINTS " + std::to_string(hints) + macros_ + "\n" + sources::arguments +
          sources::bindings;
  for (const char* file : files_) text += file;
  return text;
}

}  // namespace gpukern::metal
