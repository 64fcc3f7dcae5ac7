// ACL's errors as exceptions, and one call into the runtime beneath it.
#pragma once

#include <acl/acl.h>

#include <string>

namespace gpukern::ascend {

// The code, what it means if we know, and ACL's own account.
std::string describe(aclError error);

[[noreturn]] void fail(aclError error, const std::string& action);

// `action` completes "could not ...".
inline void check(aclError error, const char* action) {
  if (error != ACL_SUCCESS) fail(error, action);
}

// Of the counters by which the current device's cores signal each other.
uint64_t flags_address();

}  // namespace gpukern::ascend
