#pragma once

#include <string>

#include "base/json.h"
#include "profile/profile.h"

namespace tracer {

// As in C source.
std::string FormatValue(const Value& value);
// "(size=5, name="a") = 0", without the arguments that were not asked for.
std::string FormatValues(const FunctionInfo& function, const CallValues& values);

// An address is text, since not all readers of JSON have 64-bit integers.
Json ValueAsJson(const Value& value);
Json ArgumentsAsJson(const std::vector<Value>& arguments);

std::string NameOfParameter(const FunctionInfo& function, size_t index);

}  // namespace tracer
