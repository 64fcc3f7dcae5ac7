#include "core/runtime/staging_lanes.h"

#include <atomic>

#include "core/runtime/process.h"
#include "core/runtime/threads.h"

namespace gpukern {
namespace {

// Twelve threads fill PCIe 5. The rest make up for those that share a core with other work.
constexpr int kMaxLanes = 8, kMaxThreads = 16;
constexpr int64_t kChunkBytes = 1 << 20;   // much smaller, and the driver's calls are the limit
constexpr int64_t kPieceBytes = 64 << 10;  // of a chunk, for one thread to stage

int threads_for(int64_t bytes, int most) {
  constexpr int64_t kWorthWakingBytes = 512 << 10;
  return bytes <= kWorthWakingBytes ? 1 : std::min(thread_count(ThreadUse::transfers), most);
}

int64_t pieces_in(const Transfer& chunk) { return ceil_div(chunk.slice.bytes(), kPieceBytes); }

}  // namespace

char* page_locked_start(Runtime& runtime, const Slice& slice) {
  constexpr int64_t kWorthAskingBytes = 128 << 10;
  const View& view = slice.view;
  // On some systems a fork leaves the device with other pages than the parent then writes.
  if (slice.bytes() < kWorthAskingBytes || forks_seen() > 0) return nullptr;
  if (view.element != slice.dtype || !is_contiguous(view)) return nullptr;
  char* const start = view.host + slice.begin * view.element.bytes;
  return runtime.device().is_page_locked(start, slice.bytes()) ? start : nullptr;
}

StagingLanes::~StagingLanes() {
  for (Lane& lane : lanes_) {
    if (!lane.queue) continue;
    if (!lane.settled) runtime_.clean_up([&](Device&) { lane.queue->submit()->wait(); });
    for (auto& ticket : lane.in_flight) ticket.reset();
    runtime_.return_queue(std::move(lane.queue));
  }
}

// The lane's next staging chunk, once the device has finished with it.
char* StagingLanes::next_chunk(Lane& lane) {
  if (!lane.staging) lane.staging = runtime_.pool(MemoryKind::staging).acquire(2 * kChunkBytes);
  if (!lane.queue) lane.queue = runtime_.take_queue();
  lane.turn ^= 1;
  if (const auto ticket = std::move(lane.in_flight[lane.turn])) ticket->wait();
  lane.settled = false;
  return static_cast<char*>(lane.staging.allocation().host) + lane.turn * kChunkBytes;
}

void StagingLanes::send_in_place(Address target, const char* source, int64_t bytes) {
  Lane& lane = lanes_.empty() ? lanes_.emplace_back() : lanes_.front();
  if (!lane.queue) lane.queue = runtime_.take_queue();
  lane.settled = false;
  lane.queue->upload(target, source, bytes);
  lane.in_flight[lane.turn] = lane.queue->submit();
}

// Sends a chunk on each of the first lanes. The threads all fill the earliest, so that it is on the
// link while they fill the next, and whoever completes a chunk sends it.
void StagingLanes::send(const std::vector<Transfer>& chunks, int threads) {
  if (lanes_.size() < chunks.size()) lanes_.resize(chunks.size());
  char* targets[kMaxLanes];
  std::atomic<int64_t> unfilled[kMaxLanes];
  int64_t pieces = 0;
  for (size_t i = 0; i < chunks.size(); ++i) {
    void* const host = chunks[i].buffer.host;
    targets[i] = host ? static_cast<char*>(host) : next_chunk(lanes_[i]);
    pieces += unfilled[i] = pieces_in(chunks[i]);
  }
  parallel_for(pieces, threads, [&](int64_t piece, int) {
    size_t i = 0;
    while (piece >= pieces_in(chunks[i])) piece -= pieces_in(chunks[i++]);
    const auto& [slice, buffer] = chunks[i];
    const int64_t length = kPieceBytes / size_of(slice.dtype);
    gather(targets[i] + piece * kPieceBytes, slice.part(piece * length, length),
           /*bypass_cache=*/!buffer.host);
    if (--unfilled[i] > 0 || buffer.host) return;
    const DeviceScope scope(runtime_.device());
    Lane& lane = lanes_[i];
    lane.queue->upload(buffer.address, targets[i], slice.bytes());
    lane.in_flight[lane.turn] = lane.queue->submit();
  });
}

void StagingLanes::upload(const std::vector<Transfer>& transfers, Queue* follower) {
  int64_t bytes = 0;
  for (const Transfer& x : transfers) bytes += x.slice.bytes();
  const int threads = threads_for(bytes, kMaxThreads);
  std::vector<Transfer> chunks;
  chunks.reserve(transfers.size());
  for (const Transfer& x : transfers) {
    if (const char* source = x.buffer.host ? nullptr : page_locked_start(runtime_, x.slice)) {
      send_in_place(x.buffer.address, source, x.slice.bytes());
      continue;
    }
    const int64_t length = kChunkBytes / size_of(x.slice.dtype);
    for (int64_t begin = 0; begin < x.slice.count; begin += length) {
      if (static_cast<int>(chunks.size()) == std::min(threads, kMaxLanes)) {
        send(chunks, threads);
        chunks.clear();
      }
      chunks.push_back(x.part(begin, begin + length));
    }
  }
  send(chunks, threads);

  for (Lane& lane : lanes_) {
    Ticket* const last = lane.in_flight[lane.turn].get();
    if (last && follower) {
      follower->wait_for(*last);
      continue;
    }
    if (last) last->wait();
    for (auto& ticket : lane.in_flight) ticket.reset();
    lane.settled = true;
  }
}

// Each thread has a lane to itself, and should get several chunks.
void StagingLanes::download(const Transfer& transfer) {
  const int64_t bytes = transfer.slice.bytes();
  const int threads = threads_for(bytes, kMaxLanes);
  const int64_t chunk_bytes = bytes < 4 * threads * kChunkBytes ? kChunkBytes / 2 : kChunkBytes;
  const int64_t length = chunk_bytes / size_of(transfer.slice.dtype);
  if (lanes_.size() < static_cast<size_t>(threads)) lanes_.resize(threads);
  parallel_for(ceil_div(bytes, chunk_bytes), threads, [&](int64_t chunk, int thread) {
    const auto [slice, buffer] = transfer.part(chunk * length, (chunk + 1) * length);
    if (buffer.host) return scatter(slice, buffer.host);
    const DeviceScope scope(runtime_.device());
    Lane& lane = lanes_[thread];
    char* const staged = next_chunk(lane);
    lane.queue->download(staged, buffer.address, slice.bytes());
    lane.queue->submit()->wait();
    lane.settled = true;
    scatter(slice, staged);
  });
}

}  // namespace gpukern
