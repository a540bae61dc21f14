#include "probes/notices.h"

#include "bpf/shared.h"

namespace tracer {

Notice DecodeNotice(const void* record) {
  const auto& in = *static_cast<const notice*>(record);
  const auto wait_at = [&in](GateWait::Place place, AddressRange range = {}) {
    return GateWait{.place = place,
                    .pid = static_cast<pid_t>(in.pid),
                    .tid = static_cast<pid_t>(in.tid),
                    .ticket = in.ticket,
                    .range = range};
  };
  switch (static_cast<notice_kind>(in.kind)) {
    case NOTICE_AT_LOADER:
      return wait_at(GateWait::Place::kLoader);
    case NOTICE_AT_SPAWN:
      return wait_at(GateWait::Place::kSpawn);
    case NOTICE_AT_CHILD:
      return wait_at(GateWait::Place::kChild);
    case NOTICE_AT_EXEC:
      return wait_at(GateWait::Place::kExec);
    case NOTICE_AT_TRAP:
      return wait_at(GateWait::Place::kTrap);
    case NOTICE_AT_REMAP: {
      const auto& remap = *static_cast<const remap_notice*>(record);
      return wait_at(GateWait::Place::kRemap, {remap.start, remap.end});
    }
    case NOTICE_LIMIT:
      return LimitReached{in.function};
    case NOTICE_NEW_PROCESS:
      return ProcessAppeared{static_cast<pid_t>(in.pid)};
    case NOTICE_CHANGE:
      break;
  }
  return ScopeChanged();
}

}  // namespace tracer
