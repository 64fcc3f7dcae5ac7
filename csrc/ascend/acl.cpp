#include "ascend/acl.h"

#include "core/contract/errors.h"

// As PTO's own examples call it. ACL has `aclrtGetHardwareSyncAddr` only in its later releases.
extern "C" int32_t rtGetC2cCtrlAddr(uint64_t* address, uint32_t* bytes);

namespace gpukern::ascend {
namespace {

enum class Kind { recoverable, out_of_memory, fatal };

struct KnownError {
  aclError code;
  Kind kind;
  const char* meaning;
};

constexpr KnownError kKnownErrors[] = {
    {ACL_ERROR_BAD_ALLOC, Kind::out_of_memory, "out of memory"},
    {ACL_ERROR_RT_MEMORY_ALLOCATION, Kind::out_of_memory, "out of memory"},
    {ACL_ERROR_RT_DEVICE_OOM, Kind::out_of_memory, "out of memory"},
    {ACL_ERROR_RT_INVALID_DEVICEID, Kind::recoverable, "no such device"},
    {ACL_ERROR_RT_CONTEXT_NULL, Kind::recoverable, "the device has been reset"},
    {ACL_ERROR_RT_DEV_SETUP_ERROR, Kind::recoverable, "the device does not start"},
    {ACL_ERROR_RT_DRV_INTERNAL_ERROR, Kind::recoverable, "the driver failed"},
    {ACL_ERROR_RT_AICORE_TIMEOUT, Kind::fatal, "a cube core timed out"},
    {ACL_ERROR_RT_AICORE_EXCEPTION, Kind::fatal, "a cube core faulted"},
    {ACL_ERROR_RT_AICORE_TRAP_EXCEPTION, Kind::fatal, "a core trapped"},
    {ACL_ERROR_RT_VECTOR_CORE_TIMEOUT, Kind::fatal, "a vector core timed out"},
    {ACL_ERROR_RT_VECTOR_CORE_EXCEPTION, Kind::fatal, "a vector core faulted"},
    {ACL_ERROR_RT_DEVICE_MEM_ERROR, Kind::fatal, "the device's memory failed"},
    {ACL_ERROR_RT_HBM_MULTI_BIT_ECC_ERROR, Kind::fatal, "an uncorrectable memory error"},
};

KnownError look_up(aclError error) {
  for (const KnownError& known : kKnownErrors) {
    if (known.code == error) return known;
  }
  return {error, Kind::recoverable, nullptr};
}

}  // namespace

std::string describe(aclError error) {
  std::string text = "ACL error " + std::to_string(error);
  if (const char* meaning = look_up(error).meaning) text += std::string(", ") + meaning;
  const char* detail = aclGetRecentErrMsg();
  if (detail && *detail) text += std::string(": ") + detail;
  return text.erase(text.find_last_not_of(" \r\n") + 1);
}

void fail(aclError error, const std::string& action) {
  const std::string message = "could not " + action + " (" + describe(error) + ")";
  const Kind kind = look_up(error).kind;
  if (kind == Kind::out_of_memory) throw OutOfMemory(message);
  if (kind == Kind::fatal) throw DeviceLost(message);
  throw DeviceError(message);
}

uint64_t flags_address() {
  uint64_t address;
  uint32_t bytes;
  check(rtGetC2cCtrlAddr(&address, &bytes), "find the flags between cores");
  return address;
}

}  // namespace gpukern::ascend
