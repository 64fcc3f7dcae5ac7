// The stand-in's devices, contexts and errors, and the controls for tests.
#include <map>
#include <utility>

#include "acl_state.h"

namespace ascend_emulator {
namespace {

constexpr int kMostDevices = 4;

struct Failure {
  aclError code;
  int times;
};

// Never destroyed: threads may still call while the process ends.
struct State {
  std::recursive_mutex mutex;
  std::map<std::string, int64_t> settings;
  std::map<std::string, Failure> failures;
  std::string chip = "Ascend910B1", violations;
  bool initialised = false;
  Context contexts[kMostDevices] = {{0}, {1}, {2}, {3}};
  bool opened[kMostDevices] = {};
}& state = *new State;

thread_local Context* context = nullptr;
thread_local aclError last_error = ACL_SUCCESS;
thread_local std::string last_message;

void require_device(int64_t device) {
  require(state.initialised, "aclInit comes first", ACL_ERROR_UNINITIALIZE);
  require(device >= 0 && device < setting("devices", 1), "no such device",
          ACL_ERROR_RT_INVALID_DEVICEID);
}

}  // namespace

aclError acl_call(const char* name, const std::function<void()>& body) {
  std::lock_guard<std::recursive_mutex> lock(state.mutex);
  try {
    const auto failure = state.failures.find(name);
    if (failure != state.failures.end() && failure->second.times-- > 0) {
      throw Refusal{failure->second.code, "injected"};
    }
    body();
    return ACL_SUCCESS;
  } catch (const Refusal& refusal) {
    last_message += std::string(name) + ": " + refusal.why + "\n";
    return last_error = refusal.code;
  }
}

void require(bool kept, const char* rule, aclError code) {
  if (kept) return;
  state.violations += std::string(rule) + "\n";
  throw Refusal{code, rule};
}

Context& current_context() {
  require(context, "the thread has no context", ACL_ERROR_RT_CONTEXT_NULL);
  return *context;
}

int64_t setting(const char* name, int64_t otherwise) {
  const auto found = state.settings.find(name);
  return found == state.settings.end() ? otherwise : found->second;
}

}  // namespace ascend_emulator

using namespace ascend_emulator;

aclError aclInit(const char*) {
  return acl_call(__func__, [] {
    if (std::exchange(state.initialised, true)) throw Refusal{ACL_ERROR_REPEAT_INITIALIZE, "again"};
  });
}

aclError aclrtGetVersion(int32_t* major, int32_t* minor, int32_t* patch) {
  return acl_call(__func__, [=] {
    *major = ACL_MAJOR_VERSION;
    *minor = ACL_MINOR_VERSION;
    *patch = ACL_PATCH_VERSION;
  });
}

aclError aclrtGetDeviceCount(uint32_t* count) {
  return acl_call(__func__, [=] { *count = static_cast<uint32_t>(setting("devices", 1)); });
}

const char* aclrtGetSocName() {
  return acl_call(__func__, [] {}) == ACL_SUCCESS ? state.chip.c_str() : nullptr;
}

// Few cores, so that small problems give each of them several tiles.
aclError aclrtGetDeviceInfo(uint32_t device, aclrtDevAttr attribute, int64_t* value) {
  return acl_call(__func__, [=] {
    require_device(device);
    if (attribute == ACL_DEV_ATTR_AICORE_CORE_NUM) {
      *value = setting("cube_cores", 2);
    } else if (attribute == ACL_DEV_ATTR_VECTOR_CORE_NUM) {
      *value = 2 * setting("cube_cores", 2);
    } else if (attribute == ACL_DEV_ATTR_TOTAL_GLOBAL_MEM_SIZE && !setting("older_cann", 0)) {
      *value = setting("capacity", 1 << 30);
    } else {
      throw Refusal{ACL_ERROR_RT_PARAM_INVALID, "no such attribute"};
    }
  });
}

aclError aclGetDeviceCapability(uint32_t device, aclDeviceInfo which, int64_t* value) {
  return acl_call(__func__, [=] {
    require_device(device);
    require(which == ACL_DEVICE_INFO_L2_SIZE, "a capability that the stand-in lacks");
    *value = 1 << 18;
  });
}

aclError aclrtSetDevice(int32_t device) {
  return acl_call(__func__, [=] {
    require_device(device);
    state.opened[device] = true;
    context = &state.contexts[device];
  });
}

aclError aclrtGetCurrentContext(aclrtContext* current) {
  return acl_call(__func__, [=] {
    if (!context) throw Refusal{ACL_ERROR_RT_CONTEXT_NULL, "the thread has no context"};
    *current = context;
  });
}

aclError aclrtSetCurrentContext(aclrtContext chosen) {
  return acl_call(__func__, [=] {
    require(chosen, "a context cannot be null", ACL_ERROR_INVALID_PARAM);
    context = static_cast<Context*>(chosen);
  });
}

aclError aclrtGetLastError(aclrtLastErrLevel) { return std::exchange(last_error, ACL_SUCCESS); }

const char* aclGetRecentErrMsg() {
  thread_local std::string returned;
  returned = std::exchange(last_message, {});
  return returned.empty() ? nullptr : returned.c_str();
}

#pragma GCC visibility push(default)
extern "C" {

int32_t rtGetC2cCtrlAddr(uint64_t* address, uint32_t* bytes) {
  return acl_call(__func__, [=] {
    current_context();
    *address = kFlagsAddress, *bytes = 32;
  });
}

void emulator_set(const char* name, int64_t value) {
  acl_call(__func__, [=] { state.settings[name] = value; });
}

void emulator_set_chip(const char* name) { state.chip = name; }

// The next `times` calls of an ACL function, or of "launch", return `code`.
void emulator_fail(const char* function, aclError code, int times) {
  acl_call(__func__, [=] { state.failures[function] = {code, times}; });
}

int emulator_is_open(int device) { return state.opened[device]; }

const char* emulator_take_violations() {
  static std::string taken;
  acl_call(__func__, [] { taken = std::exchange(state.violations, {}); });
  return taken.c_str();
}

}  // extern "C"
#pragma GCC visibility pop
