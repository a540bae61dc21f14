#include "tracefile/reader.h"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/support/process.h"
#include "tests/support/profiles.h"
#include "tracefile/writer.h"

namespace tracer::test {
namespace {

class ReaderTest : public testing::Test {
 protected:
  static constexpr uint64_t kUpdates = 3;

  // One call in each update.
  ReaderTest() {
    Profile profile = EmptyProfile();
    profile.run.complete = false;
    AddCallee(profile, kRootContext, "not UTF-8: \xff", {});
    TraceWriter writer(UniqueFd(creat((folder_ / "whole").c_str(), 0600)), profile);
    for (uint64_t i = 0; i < kUpdates; ++i) {
      writer.AddCall({.start_ns = i * 100, .inclusive_ns = 50, .exclusive_ns = 50, .depth = 1});
      profile.run.complete = i + 1 == kUpdates;
      writer.WriteUpdate({.contexts = {{0, Timed(1, 50, 50)}}});
    }
    whole_ = ContentOf(folder_ / "whole");
  }

  absl::StatusOr<Trace> Read(const std::string& bytes) const {
    return ReadTrace(folder_.Write("trace", bytes),
                     [](const Profile&, absl::Span<const Call>) { return absl::OkStatus(); });
  }

  TempFolder folder_;
  std::string whole_;
};

TEST_F(ReaderTest, KeepsNamesByteForByte) {
  Trace trace = Read(whole_).value();
  EXPECT_TRUE(trace.profile.run.complete);
  EXPECT_EQ(trace.profile.functions[0].name, "not UTF-8: \xff");
  EXPECT_EQ(trace.profile.measured.contexts[0], Timed(kUpdates, 150, 150));
}

TEST_F(ReaderTest, FileCutAnywhereOpensUpToItsLastWholeChunk) {
  std::vector<uint64_t> calls;
  for (size_t size = 0; size < whole_.size(); ++size) {
    absl::StatusOr<Trace> trace = Read(whole_.substr(0, size));
    if (!trace.ok()) {
      ASSERT_TRUE(calls.empty()) << "a shorter file opened: " << trace.status();
      continue;
    }
    EXPECT_TRUE(trace->damage.ok()) << trace->damage;
    EXPECT_FALSE(trace->profile.run.complete);
    calls.push_back(trace->profile.measured.contexts[0].calls);
  }
  EXPECT_TRUE(std::ranges::is_sorted(calls));
  EXPECT_EQ(calls.back(), kUpdates - 1);
}

TEST_F(ReaderTest, NoChangedByteGoesUnnoticed) {
  for (size_t offset = 0; offset < whole_.size(); ++offset) {
    std::string bytes = whole_;
    bytes[offset] = static_cast<char>(~bytes[offset]);
    const absl::StatusOr<Trace> trace = Read(bytes);
    EXPECT_FALSE(trace.ok() && trace->damage.ok()) << offset;
  }
}

TEST_F(ReaderTest, NewStartThatDropsWhatEarlierCallsReferToIsDamage) {
  const std::string new_start = EncodeTotals(EmptyProfile()).value().substr(FileHeader().size());
  const Trace trace = Read(whole_ + new_start).value();
  EXPECT_THAT(std::string(trace.damage.message()), testing::HasSubstr("drops definitions"));
  EXPECT_EQ(trace.profile.measured.contexts.at(0).calls, kUpdates);
}

TEST_F(ReaderTest, SkipsChunksOfUnknownKinds) {
  ChunkEncoder encoder;
  const std::string unknown(encoder.Encode(ChunkKind{99}, "from a later version").value());
  const Trace trace = Read(whole_ + unknown).value();
  EXPECT_TRUE(trace.damage.ok() && trace.profile.run.complete);
}

}  // namespace
}  // namespace tracer::test
