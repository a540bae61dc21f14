// Which sites the linker has linked, with a mechanism that only keeps a list.
#include "record/linker.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <set>

#include "tests/support/modules.h"
#include "tests/support/plain_kernel.h"

namespace tracer::test {
namespace {

class ListedLinks : public ProbeMechanism {
 public:
  CallCost CostOf(const PlannedFunction& /*function*/) const override { return {}; }
  absl::StatusOr<SiteList> Define(const PlannedFunction& /*function*/, FunctionId /*id*/) override {
    return SiteList();
  }
  absl::StatusOr<SiteList> Define(const PlannedStackMove& /*move*/) override { return SiteList(); }
  Closing closing() const override { return {}; }
  bool HasLinkForEachSite(const LinkTarget& /*target*/) const override { return false; }

  absl::StatusOr<LinkId> Attach(const LinkTarget& /*target*/, const SiteList& sites,
                                uint32_t /*generation*/) override {
    const MutexLock lock(mutex_);
    if (std::ranges::count(sites, refused_site, &DefinedSite::index) > 0)
      return absl::FailedPreconditionError("refused");
    open_[++latest_] = sites;
    return latest_;
  }

  void Detach(LinkId link, Urgency /*urgency*/, const std::shared_ptr<void>& /*token*/) override {
    const MutexLock lock(mutex_);
    const SiteList closed = std::move(open_.extract(link).mapped());
    const std::multiset<uint32_t> left = SitesInLinks();
    for (const DefinedSite& site : closed) {
      if (!left.contains(site.index)) ever_bare_.insert(site.index);
    }
  }

  std::multiset<uint32_t> Sites() const {
    const MutexLock lock(mutex_);
    return SitesInLinks();
  }
  size_t LinkCount() const {
    const MutexLock lock(mutex_);
    return open_.size();
  }
  // Those that lost their last link at some time.
  std::set<uint32_t> EverBare() const {
    const MutexLock lock(mutex_);
    return ever_bare_;
  }

  uint32_t refused_site = UINT32_MAX;

 private:
  std::multiset<uint32_t> SitesInLinks() const {
    std::multiset<uint32_t> indexes;
    for (const auto& [link, sites] : open_) {
      for (const DefinedSite& site : sites) indexes.insert(site.index);
    }
    return indexes;
  }

  mutable Mutex mutex_;
  std::map<LinkId, SiteList> open_;
  std::set<uint32_t> ever_bare_;
  LinkId latest_ = 0;
};

class LinkerTest : public testing::Test {
 protected:
  static constexpr uint32_t kUnits = 1000;

  // Each function has one site, whose index is its id.
  LinkerTest() {
    for (uint32_t id = 0; id < kUnits; ++id)
      set_->units.push_back({id, {{.place = {module_.get()}, .index = id}}});
  }

  void Drop(FunctionId function) {
    throttler_.ThrottleNow(function);
    linker_.DropThrottled();
    EXPECT_TRUE(Eventually([&] { return !links_.Sites().contains(function); }));
  }

  const std::unique_ptr<Module> module_ = OpenTarget("leaves");
  const std::shared_ptr<ProbeSet> set_ = std::make_shared<ProbeSet>();
  PlainKernel kernel_;
  Throttler throttler_{Budget(), kernel_.accounts};
  ListedLinks links_;
  std::atomic<TargetState> state_ = TargetState::kAsLinked;
  Linker linker_{links_, throttler_, true, [this](const LinkTarget&) { return state_.load(); }};
};

TEST_F(LinkerTest, ManyProcessesShareABoundedNumberOfLinks) {
  for (pid_t pid = 1; pid <= 30; ++pid) linker_.Link({pid}, set_);
  EXPECT_EQ(links_.Sites().size(), 30 * kUnits);
  EXPECT_LT(links_.LinkCount(), 320);
  for (pid_t pid = 1; pid <= 30; ++pid) linker_.UnlinkProcess(pid);
  EXPECT_EQ(links_.LinkCount(), 0);
}

TEST_F(LinkerTest, OthersAreNeverWithoutALinkWhileOneIsDropped) {
  linker_.Link({1}, set_);
  Drop(5);
  Drop(6);
  EXPECT_THAT(links_.EverBare(), testing::ElementsAre(5, 6));
  EXPECT_EQ(links_.Sites().size(), kUnits - 2);
}

TEST_F(LinkerTest, OthersAreMarkedIfTheyCannotGetANewLink) {
  linker_.Link({1}, set_);
  state_ = TargetState::kLostItsThread;
  Drop(5);
  EXPECT_GT(links_.EverBare().size(), 1);
  for (const uint32_t function : links_.EverBare()) EXPECT_TRUE(throttler_.IsThrottled(function));
}

TEST_F(LinkerTest, RefusedSiteCostsOnlyItsOwnFunction) {
  links_.refused_site = 123;
  linker_.Link({1}, set_);
  linker_.Link({2}, set_);
  EXPECT_EQ(links_.Sites().size(), 2 * (kUnits - 1));
  const Linker::Results results = linker_.TakeResults();
  ASSERT_EQ(results.failures.size(), 1);
  EXPECT_EQ(results.failures[0].unit, 123);
}

TEST_F(LinkerTest, TrialLinksNothingWhilePausedAndEndsWithTheSurvivors) {
  linker_.BeginTrial();
  linker_.Link({1}, set_);
  EXPECT_EQ(links_.LinkCount(), 0);
  EXPECT_FALSE(linker_.TrialProgress().is_done);
  linker_.PauseTrial(false);
  ASSERT_TRUE(Eventually([&] { return linker_.TrialProgress().is_done; }));
  Drop(5);
  ASSERT_TRUE(Eventually([&] { return linker_.TrialProgress().is_done; }));
  EXPECT_EQ(links_.Sites().size(), kUnits - 1);
}

TEST_F(LinkerTest, UnloadedModuleLosesTheSitesOfOtherModulesFunctionsToo) {
  const std::unique_ptr<Module> library = OpenTarget("libsample.so");
  set_->units[0].sites.insert(set_->units[0].sites.begin(),
                              {.place = {library.get()}, .index = 5000});
  set_->units.push_back({kUnits, {{.place = {library.get()}, .index = 5001}}});
  linker_.Link({1}, set_);
  linker_.UnlinkModule(1, library.get());
  EXPECT_THAT(links_.EverBare(), testing::ElementsAre(5000, 5001));
}

}  // namespace
}  // namespace tracer::test
