#include "report/json_text.h"

namespace tracer {

std::string JsonLine(const Json& value) {
  return value.dump(-1, ' ', true, Json::error_handler_t::replace);
}

std::string JsonDocument(const Json& value) {
  return value.dump(1, ' ', true, Json::error_handler_t::replace) + "\n";
}

}  // namespace tracer
