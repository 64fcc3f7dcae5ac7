#include "core/runtime/call.h"

#include <cstring>

namespace gpukern {

Call::Call(Runtime& runtime, std::optional<uintptr_t> stream)
    : runtime_(runtime),
      scope_(runtime.usable_device()),
      borrowed_(stream.has_value()),
      queue_(stream ? runtime.device().borrow_queue(*stream) : runtime.take_queue()),
      arena_(runtime, [this](size_t bytes) { return temporary(bytes); }),
      index_flag_(runtime),
      lanes_(runtime) {}

Call::~Call() {
  if (borrowed_) {
    for (Address address : ordered_) {
      runtime_.clean_up([&](Device&) { queue_->free_ordered(address); });
    }
    return;
  }
  const auto is_idle = [this](const std::unique_ptr<Queue>& queue) {
    bool idle = finished_;
    if (queue && !idle) runtime_.clean_up([&](Device&) { queue->submit()->wait(), idle = true; });
    return queue && idle;
  };
  const bool reusable[] = {is_idle(queue_), is_idle(download_queue_)};
  for (Address address : wrapped_) runtime_.device().unwrap(address);
  kernels_.clear();
  downloads_.clear();
  if (reusable[1]) runtime_.return_queue(std::move(download_queue_));
  if (reusable[0]) runtime_.return_queue(std::move(queue_));
}

void Call::await(const Array& array) {
  if (!array.imported || borrowed_ || std::exchange(awaited_producers_, true)) return;
  runtime_.await_producers(*queue_);
  last_ = nullptr;
}

bool Call::try_wrap(View& view) {
  if (!runtime_.info().unified_memory) return false;
  const Span span = span_of(view);
  wrapped_.reserve(wrapped_.size() + 1);
  const auto address = runtime_.device().wrap(view.host + span.begin, span.end - span.begin);
  if (!address) return false;
  wrapped_.push_back(*address);
  view.address = *address + -span.begin;
  return true;
}

Allocation Call::temporary(size_t bytes) {
  if (borrowed_) {
    runtime_.allocate_or_trim(MemoryKind::device, bytes,
                              [&] { ordered_.push_back(queue_->allocate_ordered(bytes)); });
    return {ordered_.back(), nullptr, bytes};
  }
  return blocks_.emplace_back(runtime_.pool(MemoryKind::device).acquire(bytes)).allocation();
}

Allocation Call::staging(size_t bytes) {
  return blocks_.emplace_back(runtime_.pool(MemoryKind::staging).acquire(bytes)).allocation();
}

Allocation Call::buffer(size_t bytes) {
  if (host_buffers_) {
    if (const Allocation memory = staging(bytes); memory.address) return memory;
  }
  return temporary(bytes);
}

Array Call::allocate_value(const View& layout, bool on_device) {
  Array value =
      on_device ? allocate_on_device(runtime_, layout) : allocate_on_host(runtime_, layout);
  values_.push_back(value.owner);
  return value;
}

void Call::poison(const Array& value) {
  const auto bytes = static_cast<size_t>(value.view.bytes());
  if (value.view.host) {
    std::memset(value.view.host, kPoison, bytes);
  } else {
    queue_->fill(value.view.address, kPoison, bytes);
    last_ = nullptr;
  }
}

void Call::upload(const std::vector<Transfer>& transfers, bool more_to_come) {
  if (transfers.empty()) return;
  const auto start = Clock::now();
  lanes_.upload(transfers, more_to_come ? queue_.get() : nullptr);
  timing_.upload_s += seconds_since(start);
}

Ticket* Call::enqueue_download(Queue& queue, const Transfer& transfer) {
  const Slice& slice = transfer.slice;
  queue.start_timing();
  queue.download(slice.view.host + slice.begin * size_of(slice.dtype), transfer.buffer.address,
                 slice.bytes());
  return downloads_.emplace_back(queue.submit()).get();
}

Ticket* Call::download_beside(const Transfer& transfer, Ticket& work) {
  if (!download_queue_) download_queue_ = runtime_.take_queue();
  download_queue_->wait_for(work);
  return enqueue_download(*download_queue_, transfer);
}

void Call::download(const Transfer& transfer, bool page_locked) {
  if (page_locked && !transfer.buffer.host) {
    last_ = nullptr;
    last_ = enqueue_download(*queue_, transfer);
    return;
  }
  wait();
  const auto start = Clock::now();
  lanes_.download(transfer);
  timing_.download_s += seconds_since(start);
}

Ticket* Call::run(std::optional<uint64_t> variant, const std::function<void()>& work) {
  if (borrowed_) {
    work();
    return nullptr;
  }
  last_ = nullptr;
  if (variant && runtime_.first_use(*variant)) queue_->rehearse(work);
  queue_->start_timing();
  work();
  return last_ = kernels_.emplace_back(queue_->submit()).get();
}

void Call::wait() { last_ ? last_->wait() : queue_->submit()->wait(); }

std::optional<Timing> Call::finish() {
  if (borrowed_) return std::nullopt;
  wait();
  const auto total = [this](const std::vector<std::unique_ptr<Ticket>>& tickets) {
    double seconds = 0;
    for (const auto& ticket : tickets) {
      if (ticket.get() != last_) ticket->wait();  // Each batch reports its own failure.
      seconds += ticket->seconds();
    }
    return seconds;
  };
  timing_.kernel_s = total(kernels_);
  timing_.download_s += total(downloads_);
  finished_ = true;
  index_flag_.check(*queue_);
  // The device's clock and the host's may differ by parts in a million.
  timing_.wall_s = std::max({seconds_since(start_), timing_.kernel_s, timing_.download_s});
  return timing_;
}

}  // namespace gpukern
