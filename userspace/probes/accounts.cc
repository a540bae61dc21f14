#include "probes/accounts.h"

#include <algorithm>
#include <atomic>

#include "bpf/shared.h"
#include "probes/live.h"

namespace tracer {

static_assert(kMostProbedFunctions == MAX_FUNCTIONS && kStackMovesAccount == NO_FUNCTION);

uint64_t Accounts::SpentNs(FunctionId function) const {
  return ReadLive(accounts_[function].spent_ns);
}

std::vector<FunctionId> Accounts::FunctionsHit(FunctionId end) const {
  std::vector<FunctionId> hit;
  for (FunctionId function = 0; function < end; ++function) {
    if (SpentNs(function) > 0) hit.push_back(function);
  }
  return hit;
}

uint64_t Accounts::TakeSpentNs(FunctionId function) {
  return std::atomic_ref(accounts_[function].spent_ns).exchange(0);
}

void Accounts::SetLimit(FunctionId function, uint64_t total_ns) {
  WriteLive(accounts_[function].limit_ns, total_ns);
}

void Accounts::SetFirstLimit(uint64_t total_ns) {
  WriteLive(control_.first_limit_ns, std::min<uint64_t>(total_ns, UINT32_MAX));
}

void Accounts::Throttle(FunctionId function) {
  WriteLive(control_.any_may_miss_returns, 1);
  WriteLive(accounts_[function].throttled, 1);
}

void Accounts::AskToUnpatch() { std::atomic_ref(control_.unpatch_round).fetch_add(1); }

void Accounts::NoteReplaced(pid_t pid, FunctionId function) {
  WriteLive(control_.any_may_miss_returns, 1);
  WriteLive(accounts_[function].replaced, 1);
  std::atomic_ref(control_.has_replaced_code[pid / 8]).fetch_or(1 << pid % 8);
}

void Accounts::ForgetReplaced(pid_t pid) {
  std::atomic_ref(control_.has_replaced_code[pid / 8]).fetch_and(~(1 << pid % 8));
}

bool Accounts::IsThrottled(FunctionId function) const {
  return ReadLive(accounts_[function].throttled) != 0;
}

bool Accounts::MayMissReturns(pid_t pid, FunctionId function) const {
  return IsThrottled(function) ||
         (ReadLive(accounts_[function].replaced) != 0 &&
          (ReadLive(control_.has_replaced_code[pid / 8]) >> pid % 8 & 1) != 0);
}

uint64_t Accounts::HitsOfUsdt(FunctionId probe) const { return ReadLive(accounts_[probe].calls); }

}  // namespace tracer
