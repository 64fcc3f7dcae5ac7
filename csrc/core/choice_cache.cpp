#include "core/choice_cache.h"

#include "core/problem_key.h"
#include "core/recent_values.h"

namespace gpukern {

const MatmulKernel*& remembered_choice(const Runtime& runtime, const MatmulProblem& problem,
                                       bool allow_tf32) {
  thread_local RecentValues<ProblemKey, const MatmulKernel*> choices;
  return choices[key_of(problem, &runtime, allow_tf32)];
}

}  // namespace gpukern
