#include "core/runtime/driver.h"

#include <deque>

#include "core/runtime/staged_array.h"
#include "core/runtime/strided_copy.h"

namespace gpukern {
namespace {

// Up to this size for each of its arrays, a call uses `Call::prefer_host_buffers`.
constexpr int64_t kTinyArrayBytes = 16 << 10;

void check_out(const Array& out, const View& layout) {
  const View& view = out.view;
  if (view.shape != layout.shape) {
    throw ValueError("out has shape " + to_string(view.shape) +
                     "; pass one of the result's shape, " + to_string(layout.shape));
  }
  if (out.read_only) throw ValueError("out is read-only; pass a writable array");
  if (overlaps_itself(view)) {
    throw ValueError("out overlaps itself, with shape " + to_string(view.shape) + " and strides " +
                     to_string(view.strides) + "; pass an array whose elements are distinct");
  }
}

void check_stream(const Runtime& runtime, const Request& request) {
  if (!runtime.info().foreign_streams) {
    throw ValueError(runtime.label() + " takes no stream; leave stream= out");
  }
  bool on_host = !request.outs[0];
  request.for_each_array([&](const Array& array) { on_host |= !array.runtime; });
  if (on_host) {
    throw ValueError("stream= needs out=, and every array on the device; see to_device()");
  }
}

// One call whose result is not empty.
class Driver {
 public:
  Driver(Call& call, const Operation& operation, const Request& request, const Results& results,
         const Array* const* outs)
      : call_(call), operation_(operation), request_(request), results_(results) {
    Runtime& runtime = call.runtime();
    const auto stage = [&](std::optional<StagedArray>& slot, int index, const Array& array,
                           DType type) {
      call.await(array);
      const bool reachable = array.view.address || array.view.count() == 0;
      slot.emplace(array.view, type);
      if (reachable || (runtime.info().unified_memory &&
                        operation.takes_in_place(runtime, index, array.view, type))) {
        slot->use_in_place(call);
      }
      any_buffer_ |= !slot->in_place();
    };
    for (int i = 0; i < kMaxInputs; ++i) {
      const Array* input = request.inputs[i];
      if (input) stage(inputs_[i], i, *input, operation.staged_type(i, input->view.element.dtype));
    }
    for (int i = 0; i < results.count; ++i) {
      stage(outs_[i], kResult, *outs[i], results.layouts[i].element.dtype);
      page_locked_[i] = !outs_[i]->in_place() && (outs[i]->block || is_page_locked(i));
    }
  }

  // Returns the name of the kernel.
  std::string run() {
    if (!any_buffer_) return whole();
    if (all_tiny()) call_.prefer_host_buffers();
    const std::optional<Split> split =
        operation_.split(call_.runtime(), request_.arguments(), results_);
    return split && worth_splitting(*split) ? in_parts(*split) : whole();
  }

 private:
  template <class Visit>
  void for_each_input(Visit visit) {
    for (int i = 0; i < kMaxInputs; ++i) {
      if (inputs_[i]) visit(i, *inputs_[i]);
    }
  }

  bool is_page_locked(int result) const {
    const View &out = outs_[result]->source(), &layout = results_.layouts[result];
    const Slice all{flattened(out, memory_order(layout)), layout.element.dtype, 0, out.count()};
    return page_locked_start(call_.runtime(), all) != nullptr;
  }

  bool all_tiny() {
    int64_t largest = results_.layouts[0].bytes();
    for_each_input([&](int, const StagedArray& x) { largest = std::max(largest, x.bytes()); });
    return largest <= kTinyArrayBytes;
  }

  Plan new_plan() {
    return {call_.runtime(), call_.arena(), call_.index_flag(), request_.choices,
            request_.stream ? &call_.queue() : nullptr};
  }

  void add_launches(Plan& plan) {
    Arguments staged;
    staged.numbers = request_.numbers;
    for_each_input([&](int i, const StagedArray& x) { staged.inputs[i] = &x.view(); });
    for (int i = 0; i < results_.count; ++i) staged.results[i] = &outs_[i]->view();
    plan_safely(plan, operation_, staged, results_);
  }

  Ticket* launch(const Plan& plan) {
    const auto work = [&] { plan.enqueue(call_.queue()); };
    return call_.run(plan.variant(), std::cref(work));
  }

  std::string whole() {
    std::vector<Transfer> uploads;
    for_each_input([&](int i, StagedArray& x) {
      if (x.in_place() || (i > 0 && inputs_[0] && x.share_buffer(*inputs_[0]))) return;
      uploads.push_back(x.buffer_input(call_));
    });
    std::vector<std::pair<Transfer, bool>> downloads;
    for (int i = 0; i < results_.count; ++i) {
      if (outs_[i]->in_place()) continue;
      downloads.emplace_back(outs_[i]->buffer_result(call_, results_.layouts[i]), page_locked_[i]);
    }
    Plan plan = new_plan();
    add_launches(plan);

    call_.index_flag().clear(call_.queue());
    call_.upload(uploads);
    launch(plan);
    for (const auto& [transfer, page_locked] : downloads) call_.download(transfer, page_locked);
    return plan.kernel_of(operation_.name);
  }

  Dims order_of(const Split& split, const StagedArray& x) const {
    return split.in_result_order ? memory_order(results_.layouts[0])
                                 : row_major_order(x.source().rank());
  }

  // An early part of a result must not land on input that a later part still needs.
  bool worth_splitting(const Split& split) {
    bool possible = split.part_lines < split.lines, transfers = false;
    const auto stream = [&](const StagedArray& x) {
      transfers |= !x.in_place();
      possible &= !x.in_place() || is_contiguous(flattened(x.view(), order_of(split, x)));
    };
    for_each_input([&](int i, const StagedArray& x) {
      const bool streamed = split.streamed >> i & 1;
      if (streamed) stream(x);
      for (int r = 0; r < results_.count; ++r) {
        const View& out = outs_[r]->source();
        possible &= !may_overlap(x.source(), out) || (streamed && same_elements(x.source(), out));
      }
    });
    for (int i = 0; i < results_.count; ++i) stream(*outs_[i]);
    return possible && transfers;
  }

  // Parts take turns in a few buffers, which are enough for the link never to wait for a kernel.
  std::string in_parts(const Split& split) {
    constexpr int kInputBuffers = 3, kResultBuffers = 2;
    std::vector<Transfer> uploads;
    std::vector<StagedArray*> streamed;
    for_each_input([&](int i, StagedArray& x) {
      if (split.streamed >> i & 1) return streamed.push_back(&x);
      if (!x.in_place()) uploads.push_back(x.buffer_input(call_));
    });
    const size_t inputs = streamed.size();
    for (int i = 0; i < results_.count; ++i) streamed.push_back(&*outs_[i]);
    bool all_buffered = true;
    for (size_t i = 0; i < streamed.size(); ++i) {
      StagedArray& x = *streamed[i];
      x.cut(call_, order_of(split, x), split.lines, split.part_lines,
            i < inputs ? kInputBuffers : kResultBuffers);
      all_buffered &= !x.in_place();
    }

    // Where it can, the last part computes whole buffers too, so that one choice of kernel serves
    // all the lines. What lies past their end is dropped.
    std::deque<Plan> plans;
    for (int64_t first = 0; first < split.lines; first += split.part_lines) {
      const int64_t lines = std::min(split.part_lines, split.lines - first);
      for (StagedArray* x : streamed) x->show_part(first, all_buffered ? split.part_lines : lines);
      add_launches(plans.emplace_back(new_plan()));
    }

    Ticket *kernels[kInputBuffers] = {},
           *downloads[kResultBuffers] = {};  // each buffer's last reader
    for (size_t part = 0; part < plans.size(); ++part) {
      const int64_t first = int64_t(part) * split.part_lines;
      for (size_t i = 0; i < inputs; ++i) {
        if (!streamed[i]->in_place()) uploads.push_back(streamed[i]->transfer_of_part(first));
      }
      Ticket *&kernel = kernels[part % kInputBuffers],
             *&download = downloads[part % kResultBuffers];
      if (kernel && !uploads.empty()) kernel->wait();
      call_.upload(std::exchange(uploads, {}), /*more_to_come=*/part + 1 < plans.size());
      if (download) call_.queue().wait_for(*download);
      kernel = launch(plans[part]);
      for (int i = 0; i < results_.count; ++i) {
        if (outs_[i]->in_place()) continue;
        const Transfer transfer = outs_[i]->transfer_of_part(first);
        if (page_locked_[i] && !transfer.buffer.host) {
          download = call_.download_beside(transfer, *kernel);
        } else {
          call_.download(transfer, /*page_locked=*/false);
        }
      }
    }
    return plans.front().kernel_of(operation_.name);
  }

  Call& call_;
  const Operation& operation_;
  const Request& request_;
  const Results& results_;
  std::optional<StagedArray> inputs_[kMaxInputs], outs_[kMaxResults];
  bool page_locked_[kMaxResults] = {};
  bool any_buffer_ = false;
};

}  // namespace

Arguments Request::arguments() const {
  Arguments given;
  given.numbers = numbers;
  for (int i = 0; i < kMaxInputs; ++i) given.inputs[i] = inputs[i] ? &inputs[i]->view : nullptr;
  for (int i = 0; i < kMaxResults; ++i) given.results[i] = outs[i] ? &outs[i]->view : nullptr;
  return given;
}

Results describe(const Runtime& runtime, const Operation& operation, const Request& request) {
  Results results = operation.describe(request.arguments());
  if (request.stream) check_stream(runtime, request);
  for (int i = 0; i < results.count; ++i) {
    const View& layout = results.layouts[i];
    if (request.outs[i]) {
      check_out(*request.outs[i], layout);
    } else if (request.values_on_device) {
      require_device_room(runtime, layout, "the result");
    } else {
      require_host_room(layout, "the result");
    }
  }
  if (request.outs[1] && may_overlap(request.outs[0]->view, request.outs[1]->view)) {
    throw ValueError("the two arrays of out overlap; pass separate ones");
  }
  return results;
}

double bytes_moved(const Operation& operation, const Arguments& given, const Results& results) {
  double bytes = 0;
  for (int i = 0; i < kMaxInputs; ++i) {
    const View* x = given.inputs[i];
    if (x)
      bytes += double(distinct_count(*x)) * size_of(operation.staged_type(i, x->element.dtype));
  }
  for (int i = 0; i < results.count; ++i) bytes += double(results.layouts[i].bytes());
  return bytes;
}

void plan_safely(Plan& plan, const Operation& operation, Arguments staged, const Results& results) {
  const Arguments wanted = staged;
  std::unique_ptr<Array> aside[kMaxResults];
  for (int r = 0; r < results.count; ++r) {
    const View& out = *staged.results[r];
    for (int i = 0; i < kMaxInputs && !aside[r]; ++i) {
      const View* x = staged.inputs[i];
      if (!x || !may_overlap(*x, out)) continue;
      if (r == 0 && operation.may_overwrite(i) && same_elements(*x, out)) continue;
      const View& layout = results.layouts[r];
      const Dims order =
          out.shape == layout.shape ? memory_order(layout) : row_major_order(out.rank());
      aside[r] = std::make_unique<Array>(plan.temporary(dense_view(out.shape, out.element, order)));
      staged.results[r] = &aside[r]->view;
    }
  }
  operation.plan(plan, staged);
  for (int r = 0; r < results.count; ++r) {
    if (aside[r]) plan_copy(plan, *wanted.results[r], aside[r]->view);
  }
}

Outcome run(Runtime& runtime, const Operation& operation, const Request& request) {
  const Results results = describe(runtime, operation, request);
  request.for_each_array([](const Array& array) { require_value(array); });
  const bool empty = results.layouts[0].count() == 0;
  Outcome outcome;
  Call call(runtime, request.stream);
  const Array* outs[kMaxResults] = {request.outs[0], request.outs[1]};
  if (!outs[0]) {
    outcome.values.reserve(results.count);
    for (int i = 0; i < results.count; ++i) {
      outs[i] = &outcome.values.emplace_back(
          call.allocate_value(results.layouts[i], request.values_on_device));
      // A kernel on trial must not pass on what its memory happened to hold.
      if (request.choices.on_trial && !empty) call.poison(*outs[i]);
    }
  }
  outcome.kernel = empty ? "none" : Driver(call, operation, request, results, outs).run();
  outcome.timing = call.finish();
  if (outcome.timing && !empty) {
    outcome.operations = results.operations;
    outcome.bytes = bytes_moved(operation, request.arguments(), results);
  }
  return outcome;
}

}  // namespace gpukern
