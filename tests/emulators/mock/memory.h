// A mock device's memory: poisoned, guarded, and reached only through checked addresses.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <utility>

#include "controls.h"
#include "core/contract/device.h"

namespace gpukern::mock {

// Work that is waiting to run holds a reference to each block that it will touch.
struct Block {
  Address address;  // of the first byte
  char* data = nullptr;
  size_t bytes = 0;
  std::optional<MemoryKind> kind;  // empty for the caller's own memory, which was wrapped
  int64_t start = 0;               // the bytes of its kind that were in use before it
  ~Block();
};

// Keeps its block alive, and so marks it as in use.
using Pointer = std::shared_ptr<char>;

class Memory {
 public:
  Memory(Controls& controls, bool unified) : controls_(controls), unified_(unified) {}

  Allocation allocate(MemoryKind kind, size_t bytes);
  void free(MemoryKind kind, const Allocation& allocation) noexcept;
  Address wrap(void* host, size_t bytes);
  void unwrap(Address address) noexcept;

  // The host's view of `address`. Bytes [low, high) from it must lie within one block.
  Pointer resolve(Address address, int64_t low, int64_t high);
  // The host's side of a transfer.
  Pointer resolve_locked(const void* host, size_t bytes);
  bool is_locked(const void* host, size_t bytes) {
    return find(Address::flat(host), 0, static_cast<int64_t>(bytes)) != nullptr;
  }
  // With `stuck_bit=N`, sets a bit of the byte that lies N bytes into device memory.
  void apply_stuck_bit();

 private:
  using Key = std::pair<uintptr_t, uintptr_t>;
  static Key key_of(Address address) {
    return {reinterpret_cast<uintptr_t>(address.buffer), address.offset};
  }

  Value& usage(std::optional<MemoryKind> kind);
  void add(std::shared_ptr<Block> block);
  void remove(Address address, std::optional<MemoryKind> kind) noexcept;
  Pointer find(Address address, int64_t low, int64_t high);

  Controls& controls_;
  const bool unified_;
  std::mutex mutex_;
  std::map<Key, std::shared_ptr<Block>> blocks_;
};

}  // namespace gpukern::mock
