#include "record/linker.h"

#include <algorithm>
#include <latch>
#include <map>
#include <numeric>

#include "absl/time/clock.h"
#include "base/status.h"
#include "profile/arithmetic.h"

namespace tracer {
namespace {

// In all processes. So many close within a second, and within three after `kill -9`.
constexpr size_t kBundlesAimedAt = 256;
// Most hot functions are found in the first process that has them.
constexpr size_t kMostBundlesAtFirst = 96;
constexpr size_t kMostBundlesLater = 8;
constexpr size_t kLeastBundles = 2;

// Processes can come and go faster than their links close.
constexpr size_t kMostLinksClosing = 128;
constexpr uint64_t kRetryNs = 1'000'000;

const Module* ModuleOf(const ProbeUnit& unit) { return unit.sites.back().place.module; }

// Runs `task` with a token, and waits until all copies of that are gone.
void WaitForToken(const std::function<void(const std::shared_ptr<void>&)>& task) {
  std::latch gone(1);
  task(std::shared_ptr<void>(nullptr, [&gone](void* /*nothing*/) { gone.count_down(); }));
  gone.wait();
}

}  // namespace

Linker::Linker(ProbeMechanism& mechanism, Throttler& throttler, bool is_governed,
               std::function<TargetState(const LinkTarget&)> state_of)
    : mechanism_(mechanism),
      throttler_(throttler),
      is_governed_(is_governed),
      state_of_(std::move(state_of)) {}

void Linker::WaitForRoom() const {
  while (mechanism_.closing().links > kMostLinksClosing)
    absl::SleepFor(absl::Nanoseconds(kRetryNs));
}

void Linker::Link(const LinkTarget& target, std::shared_ptr<ProbeSet> set) {
  WaitForRoom();
  WaitForToken([&](const std::shared_ptr<void>& until_linked) {
    const auto add = [&] {
      Bundle whole{.target = std::make_shared<LinkTarget>(target),
                   .set = set,
                   .units = std::vector<uint32_t>(set->units.size()),
                   .is_uncut = true,
                   .until_linked = in_trial_ ? nullptr : until_linked};
      std::iota(whole.units.begin(), whole.units.end(), 0);
      all_units_ += whole.units.size();
      if (!whole.units.empty()) Wait(Add(std::move(whole)), false);
    };
    thread_.Start(add).wait();
  });
}

absl::Status Linker::LinkGates(const LinkTarget& target, SiteList gates) {
  WaitForRoom();
  const auto link = [&]() -> absl::Status {
    ASSIGN_OR_RETURN(const LinkId id, mechanism_.Attach(target, gates, 0));
    Add({.target = std::make_shared<LinkTarget>(target),
         .set = std::make_shared<ProbeSet>(ProbeSet{{{.sites = std::move(gates)}}}),
         .units = {0},
         .link = id});
    return absl::OkStatus();
  };
  return thread_.Start(link).get();
}

Linker::Results Linker::TakeResults() {
  return thread_.Start([this] { return std::exchange(results_, {}); }).get();
}

size_t Linker::BundlesAllowed(const LinkTarget& target, ProbeSet& set) const {
  // A new link would then cost as much as one for each unit.
  if (mechanism_.HasLinkForEachSite(target)) return set.units.size();
  if (!is_governed_) return 1;
  const size_t spare = Minus(kBundlesAimedAt, bundle_count_ + mechanism_.closing().links);
  return std::clamp(spare / 2, kLeastBundles,
                    std::exchange(set.was_linked, true) ? kMostBundlesLater : kMostBundlesAtFirst);
}

// Only once its turn has come, so that it profits from what earlier processes have shown.
void Linker::CutIntoBundles(Bundle& whole) {
  LeaveOutUnwanted(whole);
  const std::vector<ProbeUnit>& units = whole.set->units;
  // Units of different kinds would need separate links anyway, or must not be given up together.
  // Those that have been hit are the likeliest to be throttled, which a small bundle makes cheap.
  std::map<std::tuple<const Module*, bool, bool, bool, bool>, std::vector<uint32_t>> by_kind;
  size_t sites = 0;
  for (const uint32_t i : whole.units) {
    const ProbeUnit& unit = units[i];
    by_kind[{ModuleOf(unit), unit.account == kStackMovesAccount, unit.is_kept, unit.has_uretprobe,
             WasHit(unit)}]
        .push_back(i);
    sites += unit.sites.size();
  }
  const size_t allowed = BundlesAllowed(*whole.target, *whole.set);
  const size_t sites_each = whole.units.size() <= allowed ? 1 : sites / allowed + 1;
  const Bundle model{.target = whole.target,
                     .set = whole.set,
                     .unloaded = whole.unloaded,
                     .until_linked = whole.until_linked};
  std::vector<BundlePtr> parts;
  for (const auto& [kind, of_kind] : by_kind) {
    Bundle bundle = model;
    size_t taken = 0;
    for (const uint32_t unit : of_kind) {
      bundle.units.push_back(unit);
      taken += units[unit].sites.size();
      if (taken < sites_each && unit != of_kind.back()) continue;
      parts.push_back(Add(std::exchange(bundle, model)));
      taken = 0;
    }
  }
  // They keep the plan's order.
  std::ranges::sort(parts, std::greater(), [](const BundlePtr& part) { return part->units[0]; });
  for (const BundlePtr& part : parts) Wait(part, true);
  Remove(whole, Urgency::kLeisurely);
}

Linker::BundlePtr Linker::Add(Bundle bundle) {
  ++bundle_count_;
  std::vector<BundlePtr>& of_process = bundles_[bundle.target->pid];
  std::erase_if(of_process, [](const BundlePtr& other) { return other->set == nullptr; });
  return of_process.emplace_back(std::make_shared<Bundle>(std::move(bundle)));
}

void Linker::Wait(const BundlePtr& bundle, bool goes_first) {
  waiting_units_ += bundle->units.size();
  waiting_.emplace(goes_first ? waiting_.begin() : waiting_.end(), bundle, bundle->units.size());
  PostWork();
}

// It may still be in a queue, which then passes it over.
void Linker::Remove(Bundle& bundle, Urgency urgency, const std::shared_ptr<void>& until_closed) {
  if (bundle.set == nullptr) return;
  if (bundle.link) mechanism_.Detach(*bundle.link, urgency, until_closed);
  bundle = {};
  --bundle_count_;
}

void Linker::UnlinkProcess(pid_t pid) {
  const auto unlink = [this, pid] {
    for (const BundlePtr& bundle : bundles_[pid]) Remove(*bundle, Urgency::kLeisurely);
    bundles_.erase(pid);
  };
  thread_.Start(unlink).wait();
}

void Linker::UnlinkModule(pid_t pid, const Module* module) {
  const auto is_in_module = [module](const DefinedSite& site) {
    return site.place.module == module;
  };
  WaitForToken([&](const std::shared_ptr<void>& until_closed) {
    const auto unlink = [&] {
      for (const BundlePtr& bundle : bundles_[pid]) {
        if (bundle->set == nullptr) continue;
        std::erase_if(bundle->units, [&](uint32_t index) {
          const ProbeUnit& unit = bundle->set->units[index];
          return unit.sites.empty() || ModuleOf(unit) == module;
        });
        if (bundle->units.empty()) {
          Remove(*bundle, Urgency::kUrgent, until_closed);
        } else if (std::ranges::any_of(SitesOf(*bundle), is_in_module)) {
          bundle->unloaded.push_back(module);
          if (bundle->link) Relink(*bundle, until_closed);
        }
      }
    };
    thread_.Start(unlink).wait();
  });
}

void Linker::DropThrottled() {
  if (!must_find_stale_.exchange(true)) thread_.Post([this] { FindStale(); });
}

void Linker::FindStale() {
  // So that a trial never seems done in between.
  ++waiting_units_;
  must_find_stale_ = false;
  for (const auto& [pid, of_process] : bundles_) {
    // A copy, since bundles may be added.
    for (const BundlePtr& bundle : std::vector(of_process)) {
      if (!bundle->link || bundle->is_stale) continue;
      const size_t before = bundle->units.size();
      LeaveOutUnwanted(*bundle);
      if (bundle->units.size() == before) continue;
      if (bundle->units.empty()) {
        Remove(*bundle, Urgency::kUrgent);
      } else if (in_trial_) {
        has_dropped_in_trial_ = true;
        mechanism_.Detach(*std::exchange(bundle->link, std::nullopt), Urgency::kUrgent, nullptr);
        SetApartThoseHit(bundle);
      } else {
        bundle->is_stale = true;
        stale_.push_back(bundle);
        PostWork();
      }
    }
  }
  --waiting_units_;
}

// Where one function is hot, those that were hit too may follow, and should not take the rest
// along.
void Linker::SetApartThoseHit(const BundlePtr& bundle) {
  const auto was_hit = [&](uint32_t unit) { return WasHit(bundle->set->units[unit]); };
  Bundle hit = *bundle;
  std::erase_if(hit.units, std::not_fn(was_hit));
  const bool is_mixed = !hit.units.empty() && hit.units.size() < bundle->units.size();
  if (is_mixed && bundle_count_ < kBundlesAimedAt) {
    std::erase_if(bundle->units,
                  [&](uint32_t unit) { return std::ranges::count(hit.units, unit) > 0; });
    Wait(Add(std::move(hit)), true);
  }
  Wait(bundle, true);
}

void Linker::PostWork(uint64_t delay_ns) {
  if (!std::exchange(is_work_posted_, true)) thread_.Post([this] { Work(); }, delay_ns);
}

// One bundle at a time, so that requests get in between.
void Linker::Work() {
  is_work_posted_ = false;
  // While the old link cannot go, a new one gains nothing, and more of the bundle may turn hot.
  if (!stale_.empty() && !mechanism_.closing().would_wait) {
    const BundlePtr bundle = stale_.front();
    stale_.pop_front();
    if (std::exchange(bundle->is_stale, false)) Relink(*bundle);
  } else if (!waiting_.empty() && !is_paused_) {
    const auto [bundle, units] = waiting_.front();
    waiting_.pop_front();
    if (bundle->is_uncut) {
      CutIntoBundles(*bundle);
    } else if (bundle->set != nullptr) {
      LinkFirst(bundle);
    }
    waiting_units_ -= units;
  } else {
    if (!stale_.empty()) PostWork(kRetryNs);
    return;
  }
  PostWork();
}

void Linker::LinkFirst(const BundlePtr& bundle) {
  LeaveOutUnwanted(*bundle);
  if (bundle->units.empty() || state_of_(*bundle->target) == TargetState::kGone)
    return Remove(*bundle, Urgency::kLeisurely);
  const absl::StatusOr<LinkId> link = mechanism_.Attach(*bundle->target, SitesOf(*bundle), 0);
  std::vector<uint32_t>& units = bundle->units;
  if (link.ok()) {
    bundle->link = *link;
    results_.has_linked_a_function |= bundle->set->units[units[0]].account != kStackMovesAccount;
    bundle->until_linked.reset();
    return;
  }
  // One instruction that the kernel refuses fails the whole link, so it is found by halving.
  const bool was_refused = absl::IsFailedPrecondition(link.status());
  if (was_refused && units.size() > 1) {
    Bundle half = *bundle;
    half.units.erase(half.units.begin(), half.units.begin() + std::ssize(units) / 2);
    units.resize(units.size() / 2);
    Wait(Add(std::move(half)), true);
    Wait(bundle, true);
    return;
  }
  if (state_of_(*bundle->target) != TargetState::kGone) {
    for (const uint32_t unit : units) {
      bundle->set->units[unit].was_refused = was_refused;
      results_.failures.push_back({bundle->set, unit, link.status()});
    }
  }
  Remove(*bundle, Urgency::kLeisurely);
}

void Linker::Relink(Bundle& bundle, const std::shared_ptr<void>& until_closed) {
  LeaveOutUnwanted(bundle);
  // A new link finds the process's memory through the thread that the old one did.
  if (!bundle.units.empty() && state_of_(*bundle.target) == TargetState::kAsLinked &&
      bundle.generation < kLastGeneration) {
    const absl::StatusOr<LinkId> link =
        mechanism_.Attach(*bundle.target, SitesOf(bundle), ++bundle.generation);
    if (link.ok())
      return mechanism_.Detach(*std::exchange(bundle.link, *link), Urgency::kUrgent, until_closed);
  }
  // The others then lose their probes too, which must not go unmarked.
  if (!bundle.units.empty() && state_of_(*bundle.target) != TargetState::kGone) {
    for (const uint32_t unit : bundle.units)
      throttler_.ThrottleNow(bundle.set->units[unit].account);
    DropThrottled();
  }
  Remove(bundle, Urgency::kUrgent, until_closed);
}

bool Linker::IsUnwanted(const ProbeUnit& unit) const {
  return unit.sites.empty() || unit.was_refused ||
         (unit.account != kNoFunction && throttler_.IsThrottled(unit.account));
}

bool Linker::WasHit(const ProbeUnit& unit) const {
  return unit.account != kNoFunction && throttler_.WasHit(unit.account);
}

void Linker::LeaveOutUnwanted(Bundle& bundle) const {
  std::erase_if(bundle.units, [&](uint32_t unit) { return IsUnwanted(bundle.set->units[unit]); });
}

SiteList Linker::SitesOf(const Bundle& bundle) {
  SiteList sites;
  for (const uint32_t unit : bundle.units) {
    for (const DefinedSite& site : bundle.set->units[unit].sites) {
      if (std::ranges::count(bundle.unloaded, site.place.module) == 0) sites.push_back(site);
    }
  }
  return sites;
}

void Linker::BeginTrial() { in_trial_ = is_paused_ = true; }

void Linker::PauseTrial(bool is_paused) {
  if (is_paused_.exchange(is_paused) && !is_paused) thread_.Post([this] { PostWork(); });
}

void Linker::EndTrial() {
  in_trial_ = false;
  PauseTrial(false);
}

Linker::Progress Linker::TrialProgress() const {
  const bool has_work = must_find_stale_ || waiting_units_ > 0;
  return {.units = all_units_,
          .waiting_units = waiting_units_,
          .is_done = !has_work && !(has_dropped_in_trial_ && mechanism_.closing().links > 0)};
}

}  // namespace tracer
