#include "queue.h"

#include <chrono>
#include <cmath>
#include <cstring>
#include <thread>

#include "core/contract/half.h"

namespace gpukern::mock {
namespace {

double now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

struct MockTicket final : Ticket {
  MockTicket(Context& context, std::shared_ptr<Stream> stream, int64_t position,
             std::shared_ptr<double> timing)
      : context(context),
        stream(std::move(stream)),
        position(position),
        timing(std::move(timing)) {}

  void wait() override {
    require(Context::current == &context, "calls come between enter and leave");
    stream->run_until(position);
    context.check_usable();
    waited = true;
  }

  double seconds() override {
    context.check_usable();
    require(waited && timing, "only a timed batch has a time, and only after a wait");
    return *timing;
  }

  Context& context;
  std::shared_ptr<Stream> stream;
  int64_t position;
  std::shared_ptr<double> timing;
  std::atomic<bool> waited{false};
};

template <class T>
T read(const char* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

template <class T>
void write(char* bytes, T value) {
  std::memcpy(bytes, &value, sizeof value);
}

}  // namespace

Pointer resolve_strided(Memory& memory, Address address, DType dtype, const int64_t* shape,
                        const int64_t* strides) {
  int64_t low = 0, high = 1;
  for (int axis = 0; axis < kRank; ++axis) {
    require(shape[axis] >= 1, "an array is not empty");
    (strides[axis] < 0 ? low : high) += (shape[axis] - 1) * strides[axis];
  }
  require(address.offset % size_of(dtype) == 0, "an array's elements are aligned");
  return memory.resolve(address, low * size_of(dtype), high * size_of(dtype));
}

long double load(const char* element, DType dtype) {
  if (dtype == DType::boolean) return *element != 0;
  if (dtype == DType::i8) return read<int8_t>(element);
  if (dtype == DType::i4) return int4_in_low_bits(*element);
  if (dtype == DType::e4m3) return float8_to_float<4>(*element);
  if (dtype == DType::e5m2) return float8_to_float<5>(*element);
  if (dtype == DType::i32) return read<int32_t>(element);
  if (dtype == DType::i64) return read<int64_t>(element);
  if (dtype == DType::f64) return read<double>(element);
  if (dtype == DType::f32) return read<float>(element);
  return (dtype == DType::f16 ? f16_to_float : bf16_to_float)(read<uint16_t>(element));
}

void store(char* element, DType dtype, long double value) {
  const int64_t whole = std::abs(value) < 0x1p63L ? static_cast<int64_t>(value) : INT64_MIN;
  if (dtype == DType::boolean) return write(element, value != 0);
  const auto bits = bit_cast<uint32_t>(float_to_round_again(static_cast<double>(value)));
  if (dtype == DType::i8) return write(element, static_cast<int8_t>(whole));
  if (dtype == DType::i4) return write(element, static_cast<int8_t>(whole & 15));
  if (dtype == DType::e4m3) return write(element, Float8<4>::from_float(bits));
  if (dtype == DType::e5m2) return write(element, Float8<5>::from_float(bits));
  if (dtype == DType::i32) return write(element, static_cast<int32_t>(whole));
  if (dtype == DType::i64) return write(element, whole);
  if (dtype == DType::f64) return write(element, static_cast<double>(value));
  if (dtype == DType::f32) return write(element, static_cast<float>(value));
  if (dtype == DType::bf16) return write(element, float_to_bf16(static_cast<float>(value)));
  write(element, float_to_f16(float_to_round_again(static_cast<double>(value))));
}

void Context::check_usable() const {
  require(current == this, "calls come between enter and leave");
  if (lost) throw DeviceLost("the mock device fell off the bus");
}

int64_t Stream::push(Work work) {
  std::lock_guard<std::mutex> lock(mutex_);
  waiting_.push_back(std::move(work));
  return started_ + static_cast<int64_t>(waiting_.size());
}

void Stream::run_until(int64_t position) {
  std::lock_guard<std::recursive_mutex> running(running_);
  std::exception_ptr failure;
  for (;;) {
    std::unique_lock<std::mutex> lock(mutex_);
    if (started_ >= position || waiting_.empty()) break;
    const Work work = std::move(waiting_.front());
    waiting_.pop_front();
    ++started_;
    lock.unlock();
    try {
      work();
    } catch (const DeviceError&) {
      failure = std::current_exception();
    }
  }
  if (failure) std::rethrow_exception(failure);
}

void MockQueue::push(Work work) {
  context.check_usable();
  stream_->push(std::move(work));
}

void MockQueue::start_timing() {
  timing_ = std::make_shared<double>();
  push([timing = timing_] { *timing = now(); });
}

std::unique_ptr<Ticket> MockQueue::submit() {
  require(Context::current == &context, "calls come between enter and leave");
  const int64_t position = stream_->push([timing = timing_] {
    if (timing) *timing = now() - *timing;
  });
  return std::make_unique<MockTicket>(context, stream_, position, std::move(timing_));
}

void MockQueue::wait_for(Ticket& ticket) {
  const auto& other = static_cast<MockTicket&>(ticket);
  push([stream = other.stream, position = other.position] { stream->run_until(position); });
}

void MockQueue::transfer(Pointer to, Pointer from, size_t bytes, bool spoiled) {
  push([=] {
    std::memcpy(to.get(), from.get(), bytes);
    *to ^= spoiled;
  });
}

void MockQueue::upload(Address target, const void* source, size_t bytes) {
  require(!context.unified, "unified memory needs no transfers");
  const Pointer to = context.memory.resolve(target, 0, static_cast<int64_t>(bytes));
  const Pointer from = context.memory.resolve_locked(source, bytes);
  transfer(to, from, bytes, context.controls.bad_uploads);
  context.controls.uploaded_bytes += static_cast<int64_t>(bytes);
}

void MockQueue::download(void* target, Address source, size_t bytes) {
  require(!context.unified, "unified memory needs no transfers");
  const Pointer to = context.memory.resolve_locked(target, bytes);
  const Pointer from = context.memory.resolve(source, 0, static_cast<int64_t>(bytes));
  transfer(to, from, bytes, false);
  context.controls.downloaded_bytes += static_cast<int64_t>(bytes);
}

void MockQueue::copy_to_peer(Device&, Address target, Address source, size_t bytes) {
  Context* const peer = context.peer;
  require(peer && peer->peer == &context, "devices connect before they copy");
  const Pointer to = peer->memory.resolve(target, 0, static_cast<int64_t>(bytes));
  const Pointer from = context.memory.resolve(source, 0, static_cast<int64_t>(bytes));
  transfer(to, from, bytes, context.controls.bad_peer_link);
}

void MockQueue::fill(Address target, uint8_t byte, size_t bytes) {
  const Pointer to = context.memory.resolve(target, 0, static_cast<int64_t>(bytes));
  push([=] { std::memset(to.get(), byte, bytes); });
}

void MockQueue::copy(const CopyProblem& p) {
  const DType from_type = p.source_dtype, to_type = p.target_dtype;
  require(from_type == to_type || size_of(to_type) >= 4, "a copy never rounds to 16 bits");
  require(from_type == DType::i8 ? to_type == from_type : is_float(from_type) && is_float(to_type),
          "a copy is of floats, or of bytes");
  Memory& memory = context.memory;
  const Pointer from = resolve_strided(memory, p.source, from_type, p.shape, p.source_strides);
  const Pointer to = resolve_strided(memory, p.target, to_type, p.shape, p.target_strides);
  push([=] {
    for (int64_t i = 0; i < p.count(); ++i) {
      if (p.below_diagonal && i % p.shape[3] >= i / p.shape[3] % p.shape[2]) continue;
      const char* source = from.get();
      char* target = to.get();
      for (int64_t axis = kRank - 1, rest = i; rest; rest /= p.shape[axis--]) {
        source += rest % p.shape[axis] * p.source_strides[axis] * size_of(from_type);
        target += rest % p.shape[axis] * p.target_strides[axis] * size_of(to_type);
      }
      if (from_type == to_type) {
        std::memcpy(target, source, size_of(to_type));
      } else {
        store(target, to_type, load(source, from_type));
      }
    }
  });
  ++context.controls.copies;
}

void MockQueue::count_mismatches(Address x, Address y, int64_t words, Address counter) {
  require(x.offset % 64 == 0 && y.offset % 64 == 0, "compared memory is 64-byte aligned");
  require(words >= 1 && words <= UINT32_MAX, "a comparison's count fits in 32 bits");
  const Pointer left = context.memory.resolve(x, 0, 4 * words);
  const Pointer right = context.memory.resolve(y, 0, 4 * words);
  const Pointer total = context.memory.resolve(counter, 0, 4);
  push([=, &memory = context.memory] {
    memory.apply_stuck_bit();
    auto count = read<uint32_t>(total.get());
    for (int64_t at = 0; at < 4 * words; at += 4) {
      count += read<uint32_t>(left.get() + at) != read<uint32_t>(right.get() + at);
    }
    write(total.get(), count);
  });
}

Address MockQueue::allocate_ordered(size_t bytes) {
  context.check_usable();
  return context.memory.allocate(MemoryKind::device, bytes).address;
}

void MockQueue::free_ordered(Address address) {
  push([&memory = context.memory, address] { memory.free(MemoryKind::device, {address}); });
}

void MockQueue::launch(const std::string& name, Work kernel, Pointer last, DType dtype) {
  Controls& faults = context.controls;
  if (!faults.strikes(name)) return push(std::move(kernel));
  if (faults.fail_launch) throw DeviceError("the mock device refused to launch " + name);
  push([kernel = std::move(kernel), last, dtype, &faults, &lost = context.lost] {
    while (faults.hang) std::this_thread::sleep_for(std::chrono::milliseconds(1));
    if (faults.lost) lost = true;
    if (faults.lost) return;
    if (faults.fail_wait) throw DeviceError("a kernel failed on the mock device");
    kernel();
    char* const element = last.get();
    if (faults.flip_bit) element[size_of(dtype) - 1] ^= 0x40;  // the exponent's highest
    if (faults.flip_low_bit) element[0] ^= 1;
    if (faults.nan) store(element, dtype, NAN);
    if (faults.wrong) store(element, dtype, 2 * std::abs(load(element, dtype)) + 100);
  });
}

}  // namespace gpukern::mock
