#include "cpu/instruction_set.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif

#ifdef __linux__
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>
#endif

namespace gpukern::cpu {

std::vector<const InstructionSet*> supported_instruction_sets() {
  std::vector<const InstructionSet*> sets;
#if defined(__x86_64__)
  // The builtin also checks that the system saves the wide registers, but few compilers' know F16C.
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
  const bool f16c = __get_cpuid(1, &eax, &ebx, &ecx, &edx) && (ecx & bit_F16C);
  if (f16c && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    if (__builtin_cpu_supports("avx512f")) sets.push_back(&kAvx512);
    sets.push_back(&kAvx2);
  }
#elif defined(__aarch64__)
  sets.push_back(&kNeon);
#endif
  sets.push_back(&kPortable);
  return sets;
}

std::vector<const GroupUnit*> supported_group_units() {
  std::vector<const GroupUnit*> units;
#if defined(__x86_64__)
  const InstructionSet* const widest = supported_instruction_sets().front();
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
  __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx);
#ifdef __linux__
  // Linux saves a thread's tiles only for a process that has asked it to.
  constexpr unsigned kAmxBits = 1 << 22 | 1 << 24 | 1 << 25;  // bfloat16, tiles and int8
  constexpr int kRequestPermission = 0x1023, kTileData = 18;
  if ((edx & kAmxBits) == kAmxBits && syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0) {
    units = {&kAmxInt8, &kAmxBfloat16};
  }
#endif
  if (widest == &kAvx512 && (ecx & 1 << 11) && (ebx & 1 << 30)) units.push_back(&kAvx512Vnni);
  const bool has_more = eax >= 1 && __get_cpuid_count(7, 1, &eax, &ebx, &ecx, &edx);
  if (widest != &kPortable && has_more && (eax & 1 << 4)) units.push_back(&kAvxVnni);
  if (widest != &kPortable) units.push_back(&kAvx2Int8);
#elif defined(__aarch64__) && defined(__linux__)
  if (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) units.push_back(&kNeonDot);
#elif defined(__aarch64__) && defined(__APPLE__)
  units.push_back(&kNeonDot);  // Every Mac has it.
#endif
  units.push_back(&kPortableInt8);
  return units;
}

}  // namespace gpukern::cpu
