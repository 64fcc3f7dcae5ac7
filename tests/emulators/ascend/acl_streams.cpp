// The stand-in's streams and events. A stream runs only as far as something waits for it.
#include <chrono>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <utility>

#include "acl_state.h"

namespace ascend_emulator {
namespace {

using Time = std::chrono::steady_clock::time_point;

struct Stream {
  // Like ACL's, it carries on after a fault.
  void run_to(int64_t position) {
    while (started < position) {
      const std::function<void()> task = std::move(tasks.front());
      tasks.pop_front();
      ++started;
      running_device = context->device;
      try {
        task();
      } catch (const Fault& caught) {
        if (fault.empty()) fault = caught.what();
      }
    }
  }
  int64_t end() const { return started + static_cast<int64_t>(tasks.size()); }

  Context* context;
  std::deque<std::function<void()>> tasks;
  int64_t started = 0;
  std::string fault;
};

// One recording of an event. Recording it again leaves earlier waits as they were.
struct Mark {
  std::shared_ptr<Stream> stream;
  int64_t position;
  std::shared_ptr<std::optional<Time>> time;
};

struct Event {
  uint32_t flags;
  std::optional<Mark> mark;
};

auto& streams = *new std::map<aclrtStream, std::shared_ptr<Stream>>;
auto& events = *new std::map<aclrtEvent, std::unique_ptr<Event>>;
int launches = 0;

const std::shared_ptr<Stream>& stream_at(aclrtStream handle) {
  static auto& defaults = *new std::map<Context*, aclrtStream>;
  if (!handle && !(handle = defaults[&current_context()])) {
    const auto stream = std::make_shared<Stream>();
    stream->context = &current_context();
    streams[handle = defaults[stream->context] = stream.get()] = stream;
  }
  require(streams.count(handle), "not a stream");
  require(streams[handle]->context == &current_context(), "a stream of another context",
          ACL_ERROR_RT_STREAM_CONTEXT);
  return streams[handle];
}

Event& event_at(aclrtEvent handle) {
  current_context();
  require(events.count(handle), "not an event");
  return *events[handle];
}

Time time_of(aclrtEvent handle) {
  const Event& event = event_at(handle);
  require(event.flags & ACL_EVENT_TIME_LINE, "an event without ACL_EVENT_TIME_LINE has no time");
  require(event.mark && *event.mark->time, "an event is timed before it is complete",
          ACL_ERROR_RT_EVENT_NOT_COMPLETE);
  return **event.mark->time;
}

}  // namespace

void enqueue(aclrtStream stream, std::function<void()> task) {
  stream_at(stream)->tasks.push_back(std::move(task));
}

void enqueue_kernel(void* stream, uint32_t blocks, std::function<void()> kernel) {
  acl_call("launch", [&] {
    require(blocks >= 1 && blocks <= 65535, "a launch has 1 to 65535 blocks");
    enqueue(stream, std::move(kernel));
    ++launches;
  });
}

}  // namespace ascend_emulator

using namespace ascend_emulator;

aclError aclrtCreateStream(aclrtStream* handle) {
  return acl_call(__func__, [=] {
    const auto stream = std::make_shared<Stream>();
    stream->context = &current_context();
    *handle = stream.get();
    streams[*handle] = stream;
  });
}

aclError aclrtDestroyStream(aclrtStream handle) {
  return acl_call(__func__, [=] {
    require(stream_at(handle)->tasks.empty(), "a stream is destroyed with work on it");
    streams.erase(handle);
  });
}

aclError aclrtSynchronizeStream(aclrtStream handle) {
  return acl_call(__func__, [=] {
    Stream& stream = *stream_at(handle);
    stream.run_to(stream.end());
    if (stream.fault.empty()) return;
    throw Refusal{ACL_ERROR_RT_AICORE_EXCEPTION, std::exchange(stream.fault, {})};
  });
}

aclError aclrtSynchronizeDevice() {
  return acl_call(__func__, [] {
    for (const auto& [handle, stream] : streams) {
      if (stream->context == &current_context()) stream->run_to(stream->end());
    }
  });
}

aclError aclmdlRICaptureGetInfo(aclrtStream handle, aclmdlRICaptureStatus* status, aclmdlRI*) {
  return acl_call(__func__, [=] {
    stream_at(handle);
    *status = setting("capturing", 0) ? ACL_MODEL_RI_CAPTURE_STATUS_ACTIVE
                                      : ACL_MODEL_RI_CAPTURE_STATUS_NONE;
  });
}

aclError aclrtCreateEventExWithFlag(aclrtEvent* handle, uint32_t flags) {
  return acl_call(__func__, [=] {
    current_context();
    auto event = std::make_unique<Event>(Event{flags, std::nullopt});
    *handle = event.get();
    events[*handle] = std::move(event);
  });
}

aclError aclrtDestroyEvent(aclrtEvent handle) {
  return acl_call(__func__, [=] {
    event_at(handle);
    events.erase(handle);
  });
}

aclError aclrtRecordEvent(aclrtEvent handle, aclrtStream on) {
  return acl_call(__func__, [=] {
    Event& event = event_at(handle);
    const auto time = std::make_shared<std::optional<Time>>();
    enqueue(on, [time] { *time = std::chrono::steady_clock::now(); });
    event.mark = {stream_at(on), stream_at(on)->end(), time};
  });
}

aclError aclrtStreamWaitEvent(aclrtStream on, aclrtEvent handle) {
  return acl_call(__func__, [=] {
    const Event& event = event_at(handle);
    require(event.flags & ACL_EVENT_SYNC, "an event without ACL_EVENT_SYNC cannot order streams");
    require(event.mark.has_value(), "a wait for an event that was never recorded");
    enqueue(on, [mark = *event.mark] { mark.stream->run_to(mark.position); });
  });
}

aclError aclrtEventElapsedTime(float* milliseconds, aclrtEvent start, aclrtEvent end) {
  return acl_call(__func__, [=] {
    const std::chrono::duration<float, std::milli> elapsed = time_of(end) - time_of(start);
    require(event_at(start).mark->stream == event_at(end).mark->stream, "events of two streams");
    *milliseconds = elapsed.count();
  });
}

extern "C" __attribute__((visibility("default"))) int emulator_launches() { return launches; }
