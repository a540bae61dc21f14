// A profile as text for people, and as JSON and CSV for programs.
#pragma once

#include <string>

#include "report/details.h"
#include "report/rows.h"
#include "report/table.h"

namespace tracer {

// The views in details.h bring their own rows.
std::string TextReport(const ReportRows& report, const TextStyle& style,
                       const Details& details = {});
std::string JsonReport(const ReportRows& report, const Details& details = {});
std::string CsvReport(const ReportRows& report, const Details& details = {});

}  // namespace tracer
