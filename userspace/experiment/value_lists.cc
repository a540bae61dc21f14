#include "experiment/value_lists.h"

#include <algorithm>
#include <functional>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

namespace tracer {
namespace {

constexpr const char* kDecimalDigits = "0123456789";
constexpr size_t kGroupDigits = 3;

// The digits at the end of a value such as "64" or "10..64". None if they belong to a name or a
// fraction, or are padded with zeros.
absl::string_view NumberAtEnd(absl::string_view value) {
  const size_t start = value.find_last_not_of(kDecimalDigits) + 1;
  const absl::string_view before = value.substr(0, start);
  const bool stands_alone = before.empty() || absl::EndsWith(before, "..") ||
                            absl::EndsWith(before, ":+") || absl::EndsWith(before, " ");
  return stands_alone && !absl::StartsWith(value.substr(start), "0") ? value.substr(start) : "";
}

struct ThousandsReading {
  std::vector<std::string> values;
  bool has_padded_group = false;  // Nobody writes "000" or "050" as a number of its own.
};

// Joins what looks like groups of thousands: 1,500,2,000 gives 1500 and 2000. Three digits are more
// likely the next value of a list if they follow another three.
ThousandsReading JoinThousands(const std::vector<std::string>& parts) {
  ThousandsReading reading;
  for (size_t i = 0; i < parts.size(); ++i) {
    const std::string& part = parts[i];
    const bool is_group =
        std::min(part.find_first_not_of(kDecimalDigits), part.size()) == kGroupDigits;
    const size_t digits_before = i == 0 ? 0 : NumberAtEnd(reading.values.back()).size();
    const bool may_join = is_group && digits_before > 0 &&
                          (digits_before <= kGroupDigits || parts[i - 1].size() == kGroupDigits);
    if (may_join && (part[0] == '0' || digits_before < kGroupDigits)) {
      reading.values.back() += part;
      reading.has_padded_group |= part[0] == '0';
    } else {
      reading.values.push_back(part);
    }
  }
  return reading;
}

// Empty unless all are whole numbers.
std::vector<uint64_t> AsNumbers(const std::vector<std::string>& values) {
  std::vector<uint64_t> numbers;
  for (const std::string& value : values) {
    if (!absl::SimpleAtoi(value, &numbers.emplace_back())) return {};
  }
  return numbers;
}

// Whether the values go up and down, and make more sense with their thousands joined.
bool IsJumbled(const std::vector<std::string>& parts, const ThousandsReading& reading) {
  const std::vector<uint64_t> numbers = AsNumbers(parts);
  if (std::ranges::is_sorted(numbers) || std::ranges::is_sorted(numbers, std::greater()))
    return false;
  return 2 * reading.values.size() == parts.size() ||
         std::ranges::is_sorted(AsNumbers(reading.values));
}

}  // namespace

absl::StatusOr<ValueList> SplitValues(const std::string& text) {
  ValueList list{absl::StrSplit(text, ',')};
  const ThousandsReading reading = JoinThousands(list.values);
  const bool is_unclear = reading.has_padded_group || IsJumbled(list.values, reading);
  for (std::string& value : list.values) {
    if (value.size() > 1 && value[0] == ' ' && absl::ascii_isdigit(value[1])) value.erase(0, 1);
  }
  const std::string as_thousands = absl::StrJoin(reading.values, ",");
  const std::string as_list = absl::StrJoin(list.values, ", ");
  if (is_unclear) {
    return absl::InvalidArgumentError(absl::StrCat(
        "'", text, "' is ambiguous, since a comma may group thousands or separate values; write ",
        as_thousands, " for thousands, or '", as_list, "', with spaces, for ", list.values.size(),
        " values"));
  }
  if (list.values.size() == 2 && reading.values.size() == 1) {
    list.doubt =
        absl::StrCat("'", text, "' is ambiguous, and is read as two values; write ", as_thousands,
                     " for thousands, or '", as_list, "', with a space, for two values");
  }
  return list;
}

}  // namespace tracer
