// Numbers as people write and read them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace tracer {

// "500ms", "1.5 s", "10sec", "2min", "1h30m", "1 day": from nanoseconds to weeks.
absl::StatusOr<uint64_t> ParseDurationNs(absl::string_view text);

// Likewise, for how often something is done: at least 100ms.
absl::StatusOr<uint64_t> ParseInterval(absl::string_view text);

// "4096", "64K", "1.5M", "256 KiB", "1GB", in powers of 1024.
absl::StatusOr<uint64_t> ParseBytes(absl::string_view text);

// "5%", "0.5 %" or "5", from 0 up. Returns the share: 0.05.
absl::StatusOr<double> ParsePercent(absl::string_view text);

// "1500", "1,500", "1_500" or "1.5k"; also M and G, in powers of 1000.
std::optional<uint64_t> ParseWholeNumber(absl::string_view text);

// Likewise, from `least` up.
absl::StatusOr<uint32_t> ParseCount(absl::string_view text, uint32_t least);

// Process or thread ids, with commas or white space between them, as pidof and pgrep give them.
absl::StatusOr<std::vector<uint32_t>> ParseIds(absl::string_view text);

// Three significant digits: "12.3 ms".
std::string FormatDuration(uint64_t duration_ns);

// "2026-01-05T10:00:00.000Z", with that many decimals.
std::string FormatUtc(int64_t unix_ns, int decimals);

// "12.3%"; "-" of nothing.
std::string FormatShare(uint64_t part, uint64_t whole);

// "1,234,567".
std::string FormatCount(uint64_t count);

// Three significant digits: "12.3 MiB".
std::string FormatSize(uint64_t bytes);

// In the largest unit that divides it: "256 KiB".
std::string FormatBytes(uint64_t bytes);

}  // namespace tracer
