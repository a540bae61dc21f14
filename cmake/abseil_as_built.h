// Comes before every source of a build with sanitizers. Abseil lays out its containers differently
// under them, but Debian's library was built without.
#pragma once

#include "absl/base/config.h"

#undef ABSL_HAVE_ADDRESS_SANITIZER
#undef ABSL_HAVE_THREAD_SANITIZER
