#include "base/units.h"

#include <array>
#include <cmath>
#include <limits>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "absl/time/time.h"

namespace tracer {

absl::StatusOr<uint64_t> ParseDurationNs(absl::string_view text) {
  absl::Duration duration;
  const std::string plain = absl::StrReplaceAll(text, {{"µ", "u"}, {" ", ""}});
  if (!absl::ParseDuration(plain, &duration) || duration < absl::ZeroDuration()) {
    return absl::InvalidArgumentError(absl::StrCat(
        "'", text, "' is not a duration; give a number and a unit, such as 50us, 500ms or 10s"));
  }
  return absl::ToInt64Nanoseconds(duration);
}

absl::StatusOr<uint64_t> ParseInterval(absl::string_view text) {
  constexpr uint64_t kShortestNs = 100'000'000;
  absl::StatusOr<uint64_t> duration_ns = ParseDurationNs(text);
  if (!duration_ns.ok() || *duration_ns >= kShortestNs) return duration_ns;
  return absl::InvalidArgumentError(absl::StrCat("'", text, "' is too short; give at least 100ms"));
}

absl::StatusOr<uint64_t> ParseBytes(absl::string_view text) {
  const std::string upper = absl::AsciiStrToUpper(text);
  absl::string_view digits = absl::StripSuffix(absl::StripSuffix(upper, "IB"), "B");
  int shift = 0;
  if (absl::ConsumeSuffix(&digits, "K")) {
    shift = 10;
  } else if (absl::ConsumeSuffix(&digits, "M")) {
    shift = 20;
  } else if (absl::ConsumeSuffix(&digits, "G")) {
    shift = 30;
  }
  uint32_t count = 0;
  if (!absl::SimpleAtoi(digits, &count)) {
    return absl::InvalidArgumentError(
        absl::StrCat("'", text, "' is not a size; give a whole number such as 512K or 64M"));
  }
  return uint64_t{count} << shift;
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

absl::StatusOr<uint32_t> ParseCount(absl::string_view text, uint32_t least) {
  uint32_t count = 0;
  if (!absl::SimpleAtoi(text, &count) || count < least) {
    return absl::InvalidArgumentError(absl::StrFormat("'%s' is not a whole number from %d to %d",
                                                      text, least,
                                                      std::numeric_limits<uint32_t>::max()));
  }
  return count;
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
