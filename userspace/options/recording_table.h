// The names, help and traits of a recording's options. They lie below the command line because
// traces contain the options that they were recorded with.
#pragma once

#include "absl/strings/string_view.h"
#include "options/option.h"

namespace tracer {

// `long_name` must be in the table.
Option RecordingOption(absl::string_view long_name, Setter set);

// `use` is "--name" or "--name=value". False for an unknown name, as from a later release.
bool RecordingOptionHas(absl::string_view use, OptionTrait trait);

}  // namespace tracer
