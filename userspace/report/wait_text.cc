#include "report/wait_text.h"

#include "absl/strings/str_cat.h"
#include "report/labels.h"

namespace tracer {
namespace {

Json WakerAsJson(const Profile& profile, const NamedCause& cause, uint32_t pid, uint32_t tid) {
  if (cause.waker == WakerKind::kUnknown) return nullptr;
  const char* kind = cause.waker == WakerKind::kTimer       ? "timer"
                     : cause.waker == WakerKind::kInterrupt ? "interrupt"
                                                            : nullptr;
  return {{"kind", kind == nullptr ? "thread" : kind},
          {"pid", pid == 0 ? Json() : Json(pid)},
          {"tid", tid == 0 ? Json() : Json(tid)},
          {"thread", kind == nullptr ? cause.waker_name : kind},
          {"traced", cause.waker == WakerKind::kTraced},
          {"stack", StackAsJson(profile, cause.waker_stack)}};
}

bool IsSystemCall(absl::string_view reason) {
  return reason != kWaitForCpu && reason != kWaitForPage && reason != kWaitWhileStopped;
}

}  // namespace

NamedCause NamedCause::Of(const WaitCause& cause, const StackTable& table, const Profile& profile) {
  return {cause.reason, cause.object,     profile.samples.FunctionsOn(table, cause.stack),
          cause.waker,  cause.waker_name, profile.samples.FunctionsOn(table, cause.waker_stack)};
}

Json StackAsJson(const Profile& profile, absl::Span<const FunctionId> stack) {
  Json names = Json::array();
  for (const FunctionId id : stack)
    names.push_back(id == kNoFunction ? std::string(kUnknownCode) : profile.functions[id].name);
  return names;
}

std::string DescribeStack(absl::Span<const FunctionId> stack,
                          const std::vector<std::string>& labels) {
  std::string text;
  for (size_t i = 0; i < std::min(stack.size(), kMostFramesForPeople); ++i)
    absl::StrAppend(&text, i == 0 ? "" : " < ", LabelOf(labels, stack[stack.size() - 1 - i]));
  return stack.size() > kMostFramesForPeople ? text + " < …" : text;
}

std::string DescribeWait(absl::string_view reason, absl::string_view object) {
  if (reason == kWaitForCpu) return "runnable, waiting for a CPU";
  return absl::StrCat(KindOfWait(reason), object.empty() ? "" : " on ", object);
}

std::string DescribeWaker(WakerKind kind, absl::string_view name, uint32_t pid, uint32_t tid) {
  switch (kind) {
    case WakerKind::kUnknown:
      return "";
    case WakerKind::kTimer:
      return "a timer";
    case WakerKind::kInterrupt:
      return "an interrupt";
    case WakerKind::kTraced:
    case WakerKind::kUntraced:
      break;
  }
  return absl::StrCat(tid == 0 ? absl::StrCat("a thread named ", name)
                               : absl::StrCat("thread ", tid, " (", name, ") of process ", pid),
                      kind == WakerKind::kTraced ? "" : ", which is not traced");
}

Json CauseAsJson(const Profile& profile, const NamedCause& cause, uint32_t waker_pid,
                 uint32_t waker_tid) {
  return {{"kind", std::string(KindOfWait(cause.reason))},
          {"system_call", IsSystemCall(cause.reason) ? Json(cause.reason) : Json()},
          {"object", cause.object.empty() ? Json() : Json(cause.object)},
          {"stack", StackAsJson(profile, cause.stack)},
          {"waker", WakerAsJson(profile, cause, waker_pid, waker_tid)}};
}

}  // namespace tracer
