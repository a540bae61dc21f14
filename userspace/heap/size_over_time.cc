#include "heap/size_over_time.h"

#include <algorithm>

namespace tracer {

void SizeOverTime::Set(Series& series, uint64_t time_ns, uint64_t bytes) {
  constexpr uint64_t kMostPoints = 400;
  for (; time_ns / step_ns_ >= kMostPoints; step_ns_ *= 2) {
    for (std::vector<uint64_t>* most : {&heap_.most, &resident_.most}) {
      for (size_t i = 0; i < most->size(); ++i)
        (*most)[i / 2] = i % 2 == 0 ? (*most)[i] : std::max((*most)[i / 2], (*most)[i]);
      most->resize((most->size() + 1) / 2);
    }
  }
  const size_t step = time_ns / step_ns_;
  if (step >= series.most.size()) series.most.resize(step + 1, series.latest);
  series.most[step] = std::max(series.most[step], bytes);
  series.latest = bytes;
}

std::vector<HeapPoint> SizeOverTime::Points() const {
  std::vector<HeapPoint> points;
  for (size_t step = 0; step < std::max(heap_.most.size(), resident_.most.size()); ++step) {
    const auto of = [step](const Series& series) {
      return step < series.most.size() ? series.most[step] : series.latest;
    };
    points.push_back({step * step_ns_, of(heap_), of(resident_)});
  }
  return points;
}

}  // namespace tracer
