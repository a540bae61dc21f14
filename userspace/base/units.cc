#include "base/units.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "absl/algorithm/container.h"
#include "absl/numeric/int128.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "absl/time/time.h"
#include "absl/types/span.h"

namespace tracer {

namespace {

struct Unit {
  uint64_t factor;
  absl::string_view names;  // In lower case, with | between them.
};

constexpr uint64_t kNsInSecond = 1'000'000'000;
constexpr auto kTimeUnits = std::to_array<Unit>({
    {1, "ns|nsec|nsecs|nanosecond|nanoseconds"},
    {1000, "us|µs|μs|usec|usecs|µsec|μsec|microsecond|microseconds"},  // Micro sign, and Greek mu.
    {1'000'000, "ms|msec|msecs|millisecond|milliseconds"},
    {kNsInSecond, "s|sec|secs|second|seconds"},
    {kNsInSecond * 60, "m|min|mins|minute|minutes"},
    {kNsInSecond * 3600, "h|hr|hrs|hour|hours"},
    {kNsInSecond * 3600 * 24, "d|day|days"},
    {kNsInSecond * 3600 * 24 * 7, "w|week|weeks"},
});
constexpr auto kByteUnits = std::to_array<Unit>({{1, "|b|byte|bytes"},
                                                 {1ULL << 10, "k|kb|ki|kib"},
                                                 {1ULL << 20, "m|mb|mi|mib"},
                                                 {1ULL << 30, "g|gb|gi|gib"},
                                                 {1ULL << 40, "t|tb|ti|tib"}});
constexpr auto kCountUnits =
    std::to_array<Unit>({{1, ""}, {1000, "k"}, {1'000'000, "m"}, {1'000'000'000, "g"}});

// Beyond this, adding a duration to the clock would overflow.
constexpr uint64_t kLargestAmount = std::numeric_limits<int64_t>::max();

struct Amount {
  absl::uint128 value;  // Rounded down.
  bool is_whole;
};

// Takes a decimal number and its unit, as "1.5k", from the front of `text`. It counts in integers,
// so that 1.1k is exactly 1100.
std::optional<Amount> ConsumeAmount(absl::string_view& text, absl::Span<const Unit> units) {
  constexpr absl::string_view kDigitsAndPoint = "0123456789.";
  constexpr size_t kMostDigits = 22;  // Times any factor, they fit into 128 bits.
  const absl::string_view number = text.substr(0, text.find_first_not_of(kDigitsAndPoint));
  text.remove_prefix(number.size());
  const std::string name =
      absl::AsciiStrToLower(text.substr(0, text.find_first_of(kDigitsAndPoint)));
  text.remove_prefix(name.size());

  const auto unit = std::ranges::find_if(units, [&name](const Unit& candidate) {
    return absl::c_linear_search(absl::StrSplit(candidate.names, '|'), name);
  });
  const std::pair<std::string, std::string> parts = absl::StrSplit(number, absl::MaxSplits('.', 1));
  absl::uint128 scaled = 0;
  if (unit == units.end() || number.size() > kMostDigits ||
      !absl::SimpleAtoi(parts.first + parts.second, &scaled)) {
    return std::nullopt;
  }
  scaled *= unit->factor;
  absl::uint128 scale = 1;
  for (size_t decimals = parts.second.size(); decimals > 0; --decimals) scale *= 10;
  return Amount{scaled / scale, scaled % scale == 0};
}

// Without spaces, underscores or a plus sign.
std::string BareNumber(absl::string_view text) {
  return absl::StrReplaceAll(absl::StripPrefix(absl::StripAsciiWhitespace(text), "+"),
                             {{" ", ""}, {"_", ""}});
}

std::optional<Amount> OnlyAmount(absl::string_view text, absl::Span<const Unit> units) {
  const std::string bare = BareNumber(text);
  absl::string_view rest = bare;
  const std::optional<Amount> amount = ConsumeAmount(rest, units);
  return amount && rest.empty() && amount->value <= kLargestAmount ? amount : std::nullopt;
}

absl::Status BadAmount(absl::string_view text, absl::string_view what, absl::string_view examples) {
  return absl::InvalidArgumentError(
      absl::StrCat("'", text, "' is not ", what, "; ",
                   absl::StrContains(text, ',')
                       ? "a comma may mark decimals or thousands, so write 1.5 or 1500, and a unit"
                       : examples));
}

}  // namespace

absl::StatusOr<uint64_t> ParseDurationNs(absl::string_view text) {
  const std::string bare = BareNumber(text);
  if (bare == "0") return 0;
  if (bare == "inf") return kLargestAmount;
  if (bare.ends_with('M') && OnlyAmount(bare, kTimeUnits)) {
    return absl::InvalidArgumentError(
        absl::StrCat("'", text, "' may mean minutes or months; write min, or give days with d"));
  }
  uint64_t total_ns = 0;
  absl::string_view rest = bare;
  do {
    const std::optional<Amount> part = ConsumeAmount(rest, kTimeUnits);
    if (!part) {
      return BadAmount(text, "a duration",
                       "give a number and a unit, such as 50us, 500ms, 10s, 2min or 1d");
    }
    total_ns = absl::Uint128Low64(std::min<absl::uint128>(part->value + total_ns, kLargestAmount));
  } while (!rest.empty());
  return total_ns;
}

absl::StatusOr<uint64_t> ParseInterval(absl::string_view text) {
  constexpr uint64_t kShortestNs = 100'000'000;
  absl::StatusOr<uint64_t> duration_ns = ParseDurationNs(text);
  if (!duration_ns.ok() || *duration_ns >= kShortestNs) return duration_ns;
  return absl::InvalidArgumentError(absl::StrCat("'", text, "' is too short; give at least 100ms"));
}

absl::StatusOr<uint64_t> ParseBytes(absl::string_view text) {
  const std::optional<Amount> bytes = OnlyAmount(text, kByteUnits);
  // "1.5" has surely lost its unit, while "0.1M" is meant roughly.
  if (bytes && (bytes->is_whole || !OnlyAmount(text, absl::MakeSpan(kByteUnits).first(1)))) {
    return absl::Uint128Low64(bytes->value);
  }
  return BadAmount(text, "a size", "give one such as 512K, 64M or 1.5G");
}

absl::StatusOr<double> ParsePercent(absl::string_view text) {
  double percent = 0;
  if (absl::SimpleAtod(absl::StripSuffix(text, "%"), &percent) && percent >= 0 &&
      std::isfinite(percent)) {
    return percent / 100;
  }
  return absl::InvalidArgumentError(
      absl::StrCat("'", text, "' is not a percentage; give one such as 5% or 0.5%"));
}

std::optional<uint64_t> ParseWholeNumber(absl::string_view text) {
  text = absl::StripAsciiWhitespace(text);
  // Commas must be just where we would print them: "1,5" is no 15.
  uint64_t grouped = 0;
  if (absl::SimpleAtoi(absl::StrReplaceAll(text, {{",", ""}}), &grouped) &&
      FormatCount(grouped) == text) {
    return grouped;
  }
  // Two numbers side by side are not one.
  if (absl::StrContains(text, ' ')) return std::nullopt;
  const std::optional<Amount> amount = OnlyAmount(text, kCountUnits);
  // Nor is "1.000" read as 1, since many write a thousand so.
  if (!amount || !amount->is_whole ||
      (absl::StrContains(text, '.') && !absl::ascii_isalpha(text.back()))) {
    return std::nullopt;
  }
  return absl::Uint128Low64(amount->value);
}

absl::StatusOr<uint32_t> ParseCount(absl::string_view text, uint32_t least) {
  const std::optional<uint64_t> count = ParseWholeNumber(text);
  if (!count || *count < least || *count > std::numeric_limits<uint32_t>::max()) {
    return absl::InvalidArgumentError(absl::StrFormat("'%s' is not a whole number from %d to %d",
                                                      text, least,
                                                      std::numeric_limits<uint32_t>::max()));
  }
  return static_cast<uint32_t>(*count);
}

absl::StatusOr<std::vector<uint32_t>> ParseIds(absl::string_view text) {
  std::vector<uint32_t> ids;
  bool all_read = true;
  for (const absl::string_view word :
       absl::StrSplit(text, absl::ByAnyChar(", \n"), absl::SkipEmpty())) {
    int32_t id = 0;
    all_read &= absl::SimpleAtoi(word, &id) && id > 0;
    ids.push_back(id);
  }
  if (all_read && !ids.empty()) return ids;
  return absl::InvalidArgumentError(
      absl::StrCat("'", text, "' is not an id; give numbers such as 4711,4712, from ps or pgrep"));
}

std::string FormatDuration(uint64_t duration_ns) {
  if (duration_ns < 1000) return absl::StrCat(duration_ns, " ns");
  constexpr std::array<absl::string_view, 3> kUnits = {"us", "ms", "s"};
  double value = static_cast<double>(duration_ns) / 1000;
  size_t unit = 0;
  for (; value >= 999.5 && unit + 1 < kUnits.size(); ++unit) value /= 1000;
  const int decimals = (value < 99.95 ? 1 : 0) + (value < 9.995 ? 1 : 0);
  return absl::StrFormat("%.*f %s", decimals, value, kUnits[unit]);
}

std::string FormatSize(uint64_t bytes) {
  if (bytes < 1000) return absl::StrCat(bytes, " B");
  auto value = static_cast<double>(bytes) / 1024;
  absl::string_view prefixes = "KMGTPE";
  while (value >= 999.5) {
    value /= 1024;
    prefixes.remove_prefix(1);
  }
  const int decimals = (value < 99.95 ? 1 : 0) + (value < 9.995 ? 1 : 0);
  return absl::StrFormat("%.*f %ciB", decimals, value, prefixes[0]);
}

std::string FormatBytes(uint64_t bytes) {
  constexpr std::array<absl::string_view, 4> kUnits = {"bytes", "KiB", "MiB", "GiB"};
  size_t unit = 0;
  for (; bytes > 0 && bytes % 1024 == 0 && unit + 1 < kUnits.size(); ++unit) bytes /= 1024;
  return absl::StrCat(FormatCount(bytes), " ", kUnits[unit]);
}

std::string FormatUtc(int64_t unix_ns, int decimals) {
  return absl::FormatTime(absl::StrCat("%Y-%m-%dT%H:%M:%E", decimals, "SZ"),
                          absl::FromUnixNanos(unix_ns), absl::UTCTimeZone());
}

std::string FormatShare(uint64_t part, uint64_t whole) {
  if (whole == 0) return "-";
  return absl::StrFormat("%.1f%%", 100 * static_cast<double>(part) / static_cast<double>(whole));
}

std::string FormatCount(uint64_t count) {
  std::string digits = absl::StrCat(count);
  for (size_t end = digits.size(); end > 3; end -= 3) digits.insert(end - 3, 1, ',');
  return digits;
}

}  // namespace tracer
