// Copies between two strided arrays on one device. The source broadcasts to the target, which is
// not empty and does not overlap it.
#pragma once

#include <optional>

#include "core/runtime/plan.h"

namespace gpukern {

// For the types that `Queue::copy` takes.
void enqueue_copy(Queue& queue, const View& target, const View& source);

// For any two types that devices hold, except from a complex one to a real one.
void plan_copy(Plan& plan, const View& target, const View& source);
// Copies what lies above the diagonal of each square matrix to its place below.
void plan_mirror(Plan& plan, const View& square);

// The view itself if it `fits`, or else a dense, row-major copy of it that holds `dtype`. What a
// broadcast repeats along any but the last axis is copied once.
Array unless_it_fits(Plan& plan, const View& view, bool fits, DType dtype);

// Where a kernel writes a result: in place if it `fits`, or else in a dense, row-major array, from
// which `finish` copies it.
class ResultPlace {
 public:
  ResultPlace(Plan& plan, const View& result, bool fits);

  const View& view() const { return stand_in_ ? stand_in_->view : result_; }
  void finish() const;

 private:
  Plan& plan_;
  const View& result_;
  std::optional<Array> stand_in_;
};

}  // namespace gpukern
