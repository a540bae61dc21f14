#include "profile/sample_fitting.h"

#include <algorithm>
#include <map>

#include "profile/arithmetic.h"

namespace tracer {
namespace {

// Hands out amounts among places that each have limited room.
class Rooms {
 public:
  void Add(ContextId id, uint64_t room_ns) { rooms_.emplace_back(room_ns, id); }
  void PutLargestFirst() { std::ranges::sort(rooms_, std::greater()); }

  template <typename Place>
  void Fill(uint64_t ns, Place place) {
    while (ns > 0 && next_ < rooms_.size()) {
      auto& [room_ns, id] = rooms_[next_];
      const uint64_t placed_ns = std::min(ns, room_ns);
      if (placed_ns > 0) place(id, placed_ns);
      ns -= placed_ns;
      room_ns -= placed_ns;
      if (room_ns == 0) ++next_;
    }
  }

 private:
  std::vector<std::pair<uint64_t, ContextId>> rooms_;
  size_t next_ = 0;
};

class SampleFitter {
 public:
  SampleFitter(const Profile& profile, ContextTimes& times)
      : profile_(profile),
        times_(times),
        period_ns_(profile.samples.period_ns),
        has_enough_(HasEnoughSamples(profile)),
        samples_(PlaceSamples(profile, times)),
        own_(times.of.size()) {}

  FittedSamples Run() {
    FindNeeds();
    for (FunctionId id = 0; id < profile_.functions.size(); ++id) {
      if (AreSamplesBetter(id)) MeasureBySamples(id);
    }
    FindNeeds();
    LendToUnseenCalls();
    for (FunctionId id = 0; id < profile_.functions.size(); ++id) Divide(id);
    if (has_enough_) AddThoseWithoutContext();

    FittedSamples fitted{.own = std::move(own_), .stacks = std::move(samples_.stacks)};
    for (const auto& [ids, ns] : parts_) {
      if (ns > 0) fitted.parts.push_back({ids.first, ids.second, ns});
    }
    std::ranges::stable_sort(fitted.parts, {}, [](const SampledPart& part) {
      return std::pair(part.context, ~part.cpu_ns);
    });
    return fitted;
  }

 private:
  // The time that a context's samples show beyond what its probes saw. One sample proves nothing.
  uint64_t UnseenNs(ContextId id) const {
    const ContextTime& time = times_.of[id];
    const uint64_t unseen_ns = Minus(needs_ns_[id], time.cpu_ns);
    // The counts do not show a call that began in an earlier file, and is still open.
    const bool is_real =
        time.has_open_calls || (time.ends_unseen && unseen_ns > period_ns_) ||
        (profile_.run.offset_ns > 0 && unseen_ns > MarginOfSamples(needs_ns_[id], period_ns_));
    return has_enough_ && is_real ? unseen_ns : 0;
  }

  bool Borrows(ContextId id) const {
    return times_.of[id].ends_unseen && !times_.of[id].has_open_calls && times_.callers[id] < id;
  }

  // A context's CPU time must cover its samples, and what its callees did unseen.
  void FindNeeds() {
    needs_ns_.assign(times_.of.size(), 0);
    for (ContextId id = times_.of.size(); id-- > 0;) {
      needs_ns_[id] += samples_.under[id].total_ns;
      if (Borrows(id)) needs_ns_[times_.callers[id]] += UnseenNs(id);
    }
  }

  bool AreSamplesBetter(FunctionId function) const {
    // Only samples tell a goroutine that runs from one that waits.
    if (!IsWaitingKnown(profile_, function)) return true;
    uint64_t cpu_ns = 0;
    uint64_t cost_ns = 0;
    for (const ContextId id : times_.by_function[function]) {
      const ContextTime& time = times_.of[id];
      if (time.calls == 0) continue;
      if (time.has_open_calls || time.has_earlier_calls || !time.has_time) return false;
      cpu_ns += time.cpu_ns;
      cost_ns += time.cost_ns;
    }
    // In older traces, samples contain time in probes.
    return profile_.run.splits_waiting && cost_ns > cpu_ns &&
           ErrorOfCost(cost_ns) > MarginOfSamples(cpu_ns, period_ns_);
  }

  void MeasureBySamples(FunctionId function) {
    const bool knows_waiting = IsWaitingKnown(profile_, function);
    std::vector<uint64_t> before_ns;
    uint64_t left_ns = 0;
    Rooms rooms;
    for (const ContextId id : times_.by_function[function]) {
      ContextTime& time = times_.of[id];
      const uint64_t raw_ns = Minus(time.tally.exclusive_ns, time.waits.waiting_ns());
      const uint64_t room_ns = knows_waiting ? std::max(time.cpu_ns, raw_ns) : time.cpu_ns;
      before_ns.push_back(time.cpu_ns);
      time.cpu_ns = std::min(needs_ns_[id], room_ns);
      if (!time.has_open_calls && !time.ends_unseen) left_ns += needs_ns_[id] - time.cpu_ns;
      rooms.Add(id, room_ns - time.cpu_ns);
      own_[id].is_estimate = own_[id].by_samples = true;
    }
    rooms.PutLargestFirst();
    rooms.Fill(left_ns, [this](ContextId id, uint64_t ns) { times_.of[id].cpu_ns += ns; });
    for (size_t i = 0; i < before_ns.size() && !knows_waiting; ++i) {
      ContextTime& time = times_.of[times_.by_function[function][i]];
      time.waits.blocked_ns = before_ns[i] - time.cpu_ns;
    }
  }

  // What a call did after it was last seen lies in its caller's time. That of an open call lies
  // nowhere yet. Leaves in `own_` all the CPU time of each context.
  void LendToUnseenCalls() {
    std::vector<uint64_t> available_ns(times_.of.size());
    for (ContextId id = 0; id < times_.of.size(); ++id) {
      uint64_t unseen_ns = UnseenNs(id);
      if (unseen_ns > 0 && Borrows(id)) {
        const ContextId caller = times_.callers[id];
        unseen_ns = Granted(unseen_ns, available_ns[caller], needs_ns_[caller]);
        own_[caller].ns = Minus(own_[caller].ns, unseen_ns);
        own_[caller].callees_ns += unseen_ns;
        own_[caller].is_estimate = true;
      }
      own_[id].ns = available_ns[id] = times_.of[id].cpu_ns + unseen_ns;
      own_[id].is_estimate |= unseen_ns > 0;
      own_[id].by_samples |= unseen_ns > times_.of[id].cpu_ns;
    }
  }

  void AddPart(ContextId id, FunctionId function, uint64_t ns) {
    parts_[{id, function}] += ns;
    placed_ns_[function] += ns;
    own_[id].ns = Minus(own_[id].ns, ns);
    own_[id].callees_ns += ns;
    own_[id].is_estimate = true;
    own_[id].by_samples |= own_[id].callees_ns > own_[id].ns;
  }

  // One context may have too few samples to go by, so the shares are those of the whole function.
  void Divide(FunctionId function) {
    const std::vector<ContextId>& contexts = times_.by_function[function];
    uint64_t cpu_ns = 0;
    uint64_t sampled_ns = 0;
    // Far fewer samples than time mean that the sampler missed some of it.
    uint64_t most_stretch = 2;
    for (const ContextId id : contexts) {
      cpu_ns += own_[id].ns;
      sampled_ns += samples_.under[id].total_ns;
      if (times_.of[id].has_earlier_calls) most_stretch = 1;
    }
    if (!has_enough_ && (cpu_ns < 2 * period_ns_ || !profile_.run.splits_waiting)) return;
    const uint64_t covered_ns = std::min(cpu_ns, most_stretch * sampled_ns);

    std::map<FunctionId, uint64_t> left_ns;
    Rooms rooms;
    for (const ContextId id : contexts) {
      const uint64_t room_ns = own_[id].ns;
      const uint64_t wanted_ns = Scale(samples_.under[id].total_ns, covered_ns, sampled_ns);
      for (const auto& [callee, ns] : samples_.under[id].in_callees_ns) {
        const uint64_t share_ns = Scale(ns, covered_ns, sampled_ns);
        const uint64_t fitting_ns = Granted(share_ns, room_ns, wanted_ns);
        AddPart(id, callee, fitting_ns);
        left_ns[callee] += share_ns - fitting_ns;
      }
      rooms.Add(id, Minus(room_ns, wanted_ns));
    }
    rooms.PutLargestFirst();
    for (const auto& [callee, ns] : left_ns) {
      rooms.Fill(ns, [this, callee = callee](ContextId id, uint64_t placed_ns) {
        // Beneath its own call it would look recursive, which no sample has shown.
        if (!FindOnStack(profile_, id, callee)) AddPart(id, callee, placed_ns);
      });
    }
  }

  // A callee of many brief functions is sampled under only a few of them, which have no room for
  // all its time. It keeps that time, but without a caller.
  void AddThoseWithoutContext() {
    std::map<FunctionId, uint64_t> sampled_ns;
    for (const SamplesOfContext& under : samples_.under) {
      for (const auto& [callee, ns] : under.in_callees_ns) sampled_ns[callee] += ns;
    }
    for (const auto& [function, ns] : sampled_ns) {
      const uint64_t homeless_ns = Minus(ns, placed_ns_[function]);
      if (profile_.run.splits_waiting && homeless_ns > MarginOfSamples(ns, period_ns_) &&
          Matters(homeless_ns, ns)) {
        parts_[{kRootContext, function}] += homeless_ns;
      }
    }
    for (const auto& [function, ns] : samples_.under_none.in_callees_ns)
      parts_[{kRootContext, function}] += ns;
  }

  const Profile& profile_;
  ContextTimes& times_;
  const uint64_t period_ns_;
  const bool has_enough_;
  PlacedSamples samples_;
  std::vector<OwnCpu> own_;
  std::vector<uint64_t> needs_ns_;
  std::map<std::pair<ContextId, FunctionId>, uint64_t> parts_;
  std::map<FunctionId, uint64_t> placed_ns_;
};

}  // namespace

bool HasEnoughSamples(const Profile& profile) {
  constexpr uint64_t kEnough = 25;
  uint64_t count = profile.samples.unattributed;
  for (const ContextSamples& row : profile.samples.by_context) count += row.count;
  return count >= kEnough;
}

FittedSamples FitSamples(const Profile& profile, ContextTimes& times) {
  return profile.samples.period_ns == 0 ? WithoutSamples(times)
                                        : SampleFitter(profile, times).Run();
}

FittedSamples WithoutSamples(const ContextTimes& times) {
  FittedSamples fitted;
  for (const ContextTime& time : times.of) fitted.own.push_back({time.cpu_ns});
  return fitted;
}

}  // namespace tracer
