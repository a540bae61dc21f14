// A profile as text for people, and as JSON and CSV for programs.
#pragma once

#include <string>

#include "report/rows.h"
#include "report/table.h"

namespace tracer {

std::string TextReport(const ReportRows& report, const TextStyle& style);
std::string JsonReport(const ReportRows& report);
std::string CsvReport(const ReportRows& report);

}  // namespace tracer
