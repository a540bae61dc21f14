#include <algorithm>
#include <cmath>

#include "analysis/trend.h"
#include "base/status.h"

namespace tracer {
namespace {

Json Whole(double value) { return std::llround(std::clamp(value, -1e18, 1e18)); }

Json FitAsJson(const std::optional<GrowthFit>& fit, double predicted_size) {
  if (!fit) return nullptr;
  Json points = Json::array();
  for (const auto& [size, cost] : fit->points) {
    points.push_back(
        {{"size", Whole(size)}, {"cost", Whole(cost)}, {"model_cost", Whole(fit->ModelAt(size))}});
  }
  return {{"exponent", fit->exponent},
          {"exponent_low", fit->exponent - fit->margin},
          {"exponent_high", fit->exponent + fit->margin},
          {"coefficient", fit->coefficient},
          {"r2", fit->r2},
          {"mean_relative_error", fit->mean_relative_error},
          {"model", NameOf(fit->model)},
          {"poor", fit->IsPoor()},
          {"predicted", Whole(fit->PowerLawAt(predicted_size))},
          {"sample_cost", fit->sample_cost > 0 ? Whole(fit->sample_cost) : Json()},
          {"points", std::move(points)}};
}

Json LoopsAsJson(const FunctionTrend& function, double predicted_size) {
  Json loops = Json::array();
  for (const auto& [offset, file, line, rounds] : function.loops) {
    loops.push_back({{"offset", offset},
                     {"source_file", line == 0 ? Json() : Json(file)},
                     {"source_line", line == 0 ? Json() : Json(line)},
                     {"rounds", FitAsJson(rounds, predicted_size)}});
  }
  return loops;
}

// Only the measurements are read, so that a later version may fit them better.
absl::StatusOr<std::optional<GrowthFit>> ReadFit(const Json& in, CostKind kind) {
  JsonReader reader(in);
  std::vector<CostAt> points;
  for (const Json& entry : reader.List("points")) {
    JsonReader point(entry);
    points.push_back({.size = static_cast<double>(point.Count("size").value_or(0)),
                      .cost = static_cast<double>(point.Count("cost").value_or(0))});
    RETURN_IF_ERROR(point.status());
  }
  const auto sample_cost = static_cast<double>(reader.Count("sample_cost").value_or(0));
  RETURN_IF_ERROR(reader.status());
  return FitGrowth(std::move(points), kind, sample_cost);
}

absl::Status ReadLoop(const Json& loop, FunctionTrend& function) {
  JsonReader in(loop);
  ASSIGN_OR_RETURN(std::optional<GrowthFit> rounds, ReadFit(in.Object("rounds"), CostKind::kCount));
  if (!rounds) return in.status();
  function.loops.push_back(
      {.offset = static_cast<int32_t>(
           std::clamp<double>(in.Number("offset").value_or(0), INT32_MIN, INT32_MAX)),
       .source_file = in.Text("source_file"),
       .source_line = static_cast<uint32_t>(in.Count("source_line").value_or(0)),
       .rounds = *std::move(rounds)});
  return in.status();
}

}  // namespace

Json TrendAsJson(const Trend& trend, size_t limit) {
  Json functions = Json::array();
  for (const FunctionTrend& function : absl::MakeSpan(trend.functions).subspan(0, limit)) {
    functions.push_back(
        {{"name", function.name},
         {"module", function.module},
         {"inlined_in", function.inlined_in.empty() ? Json() : Json(function.inlined_in)},
         {"called_from", function.called_from.empty() ? Json() : Json(function.called_from)},
         {"source_file", function.source_line == 0 ? Json() : Json(function.source_file)},
         {"source_line", function.source_line == 0 ? Json() : Json(function.source_line)},
         {"largest_ns", Whole(function.largest_ns)},
         {"predicted_ns", Whole(function.predicted_ns)},
         {"outgrows_program", function.outgrows_program},
         {"superlinear", function.is_superlinear},
         {"calls", FitAsJson(function.calls, trend.predicted_size)},
         {"time", FitAsJson(function.time, trend.predicted_size)},
         {"loops", LoopsAsJson(function, trend.predicted_size)}});
  }
  return {{"schema", kJsonSchema},
          {"kind", "trend"},
          {"title", trend.title},
          {"variable", trend.variable},
          {"largest_size", Whole(trend.largest_size)},
          {"predicted_size", Whole(trend.predicted_size)},
          {"total", FitAsJson(trend.whole, trend.predicted_size)},
          {"functions", std::move(functions)},
          {"notes", trend.notes}};
}

bool IsTrend(const Json& document) { return JsonReader(document).Text("kind") == "trend"; }

absl::StatusOr<Trend> ReadTrend(const Json& document) {
  if (!IsTrend(document))
    return absl::InvalidArgumentError("it is no result of 'tracer trend --save'");
  JsonReader reader(document);
  reader.RequireKnownSchema();
  Trend trend{.title = reader.Text("title"),
              .variable = reader.Text("variable"),
              .largest_size = std::max(reader.Number("largest_size").value_or(0), 1.0),
              .predicted_size = std::max(reader.Number("predicted_size").value_or(0), 1.0)};
  trend.notes = reader.Texts("notes");
  ASSIGN_OR_RETURN(trend.whole, ReadFit(reader.Object("total"), CostKind::kTime));
  for (const Json& entry : reader.List("functions")) {
    JsonReader in(entry);
    FunctionTrend& function =
        trend.functions.emplace_back(FunctionTrend{.name = in.RequiredText("name"),
                                                   .module = in.Text("module"),
                                                   .inlined_in = in.Text("inlined_in"),
                                                   .source_file = in.Text("source_file")});
    function.source_line = in.Count("source_line").value_or(0);
    function.called_from = in.Text("called_from");
    function.largest_ns = static_cast<double>(in.Count("largest_ns").value_or(0));
    ASSIGN_OR_RETURN(function.calls, ReadFit(in.Object("calls"), CostKind::kCount));
    ASSIGN_OR_RETURN(function.time, ReadFit(in.Object("time"), CostKind::kTime));
    for (const Json& loop : in.List("loops")) RETURN_IF_ERROR(ReadLoop(loop, function));
    RETURN_IF_ERROR(in.status());
  }
  RETURN_IF_ERROR(reader.status());
  RankByPrediction(trend);
  return trend;
}

}  // namespace tracer
