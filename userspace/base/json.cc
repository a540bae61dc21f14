#include "base/json.h"

#include "base/files.h"
#include "base/limits.h"
#include "base/status.h"
#include "base/units.h"

namespace tracer {
namespace {

// Finds what is malformed or beyond the limits, before any memory is spent on it.
class ShapeChecker : public Json::json_sax_t {
 public:
  const std::string& complaint() const { return complaint_; }

  bool null() override { return AddValue(); }
  bool boolean(bool /*value*/) override { return AddValue(); }
  bool number_integer(int64_t /*value*/) override { return AddValue(); }
  bool number_unsigned(uint64_t /*value*/) override { return AddValue(); }
  bool number_float(double /*value*/, const std::string& /*text*/) override { return AddValue(); }
  bool string(std::string& /*value*/) override { return AddValue(); }
  bool binary(binary_t& /*value*/) override { return AddValue(); }
  bool start_object(size_t /*size*/) override { return Open(); }
  bool start_array(size_t /*size*/) override { return Open(); }
  bool end_object() override { return Close(); }
  bool end_array() override { return Close(); }
  bool key(std::string& /*name*/) override {
    return IsWithin(++members_.back(), kMostJsonMembers, "members in one object");
  }

  bool parse_error(size_t /*position*/, const std::string& /*token*/,
                   const Json::exception& error) override {
    const absl::string_view what = error.what();
    // Without the exception's id, and without what it quotes from the file.
    const size_t start = what.find("] ") + 2;
    complaint_ =
        absl::StrCat("is not JSON (", what.substr(start, what.find("; last read") - start), ")");
    return false;
  }

 private:
  bool IsWithin(size_t count, size_t most, absl::string_view what) {
    if (count > most)
      complaint_ = absl::StrCat("is past the limit of ", FormatCount(most), " ", what);
    return count <= most;
  }

  bool AddValue() { return IsWithin(++values_, kMostJsonValues, "values"); }

  bool Open() {
    members_.push_back(0);
    return AddValue() && IsWithin(members_.size(), kMostJsonDepth, "levels of nesting");
  }

  bool Close() {
    members_.pop_back();
    return true;
  }

  std::vector<size_t> members_;  // Of each object or list that is open.
  size_t values_ = 0;
  std::string complaint_;
};

}  // namespace

std::string JsonLine(const Json& value) {
  return value.dump(-1, ' ', true, Json::error_handler_t::replace);
}

std::string JsonDocument(const Json& value) {
  return value.dump(1, ' ', true, Json::error_handler_t::replace) + "\n";
}

absl::StatusOr<Json> ParseJson(absl::string_view text, absl::string_view origin) {
  ShapeChecker checker;
  if (Json::sax_parse(text, &checker)) return Json::parse(text);
  return absl::InvalidArgumentError(absl::StrCat(origin, " ", checker.complaint()));
}

absl::StatusOr<Json> ReadJsonFile(const std::string& path) {
  ASSIGN_OR_RETURN(const std::string text, ReadFile(path, kMostTextBytes));
  return ParseJson(text, path);
}

JsonReader::JsonReader(const Json& object) : object_(object) {
  if (!object.is_object()) status_ = absl::InvalidArgumentError("it is not a JSON object");
}

void JsonReader::Complain(absl::string_view name, absl::string_view what) {
  status_.Update(absl::InvalidArgumentError(absl::StrCat("'", name, "' ", what)));
}

const Json* JsonReader::Find(const char* name, bool (Json::*has_type)() const noexcept,
                             const char* type) {
  const auto found = object_.find(name);
  if (found == object_.end() || found->is_null()) return nullptr;
  if (((*found).*has_type)()) return &*found;
  Complain(name, absl::StrCat("is not ", type));
  return nullptr;
}

void JsonReader::Require(const char* name) {
  if (!object_.contains(name)) Complain(name, "is missing");
}

void JsonReader::RequireKnownSchema() {
  if (Count("schema") > uint64_t{kJsonSchema}) Complain("schema", "is that of a newer tracer");
}

std::string JsonReader::RequiredText(const char* name) {
  Require(name);
  return Text(name);
}

std::string JsonReader::Text(const char* name, const char* otherwise) {
  const Json* found = Find(name, &Json::is_string, "text");
  return found == nullptr ? otherwise : found->get<std::string>();
}

std::vector<std::string> JsonReader::Texts(const char* name) {
  std::vector<std::string> texts;
  for (const Json& value : List(name)) {
    value.is_string() ? texts.push_back(value) : Complain(name, "is not a list of texts");
  }
  return texts;
}

std::optional<double> JsonReader::Number(const char* name) {
  const Json* found = Find(name, &Json::is_number, "a number");
  return found == nullptr ? std::nullopt : std::optional(found->get<double>());
}

std::optional<uint64_t> JsonReader::Count(const char* name) {
  const std::optional<double> number = Number(name);
  if (!number) return std::nullopt;
  if (*number >= 0 && *number < 0x1p63) return object_[name].get<uint64_t>();
  Complain(name, "is negative, or too large");
  return std::nullopt;
}

bool JsonReader::Flag(const char* name, bool otherwise) {
  const Json* found = Find(name, &Json::is_boolean, "true or false");
  return found == nullptr ? otherwise : found->get<bool>();
}

const Json& JsonReader::Object(const char* name) {
  static const Json kEmpty = Json::object();
  const Json* found = Find(name, &Json::is_object, "an object");
  return found == nullptr ? kEmpty : *found;
}

const Json& JsonReader::List(const char* name) {
  static const Json kEmpty = Json::array();
  const Json* found = Find(name, &Json::is_array, "a list");
  return found == nullptr ? kEmpty : *found;
}

}  // namespace tracer
