#include "record/value_reader.h"

#include "probes/value_layouts.h"

namespace tracer {

void ValueReader::Add(const ValuesRecord& record) {
  const Signature* signature = catalog_.SignatureOf(record.subject);
  if (signature == nullptr) return;
  const std::pair key(record.tid, record.time_ns);
  if (record.kind == ValuesRecord::Kind::kResult) {
    const auto call = waiting_.find(key);
    if (call != waiting_.end())
      call->second.result = ReadValues({&signature->result, 1}, record)[0];
    return;
  }
  // Beyond what can be in progress, they are of calls whose own records were lost.
  if (waiting_.size() > kMostOpenCalls) waiting_.clear();
  waiting_[key].arguments = ReadValues(signature->parameters, record);
}

std::optional<CallValues> ValueReader::Take(const CallRecord& call) {
  auto entry = waiting_.extract(std::pair(call.tid, call.start_ns));
  return entry ? std::optional(std::move(entry.mapped())) : std::nullopt;
}

}  // namespace tracer
