// The files in page/, which the build puts into the program.
#pragma once

namespace tracer {

extern const char* const kPageHtml;
extern const char* const kPageCss;
extern const char* const kPageScript;

}  // namespace tracer
