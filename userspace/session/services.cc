#include "session/services.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "base/files.h"
#include "base/limits.h"
#include "base/status.h"
#include "os/user_files.h"
#include "plan/selection.h"
#include "target/proc.h"

namespace tracer {
namespace {

constexpr uint64_t kUsualPatienceNs = 30'000'000'000;

template <typename Address>
bool Accepts(int family, const Address& address) {
  const UniqueFd client(socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  // A listener with a full backlog would keep us waiting.
  const timeval patience{.tv_usec = 100'000};
  setsockopt(client.get(), SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
  return connect(client.get(), reinterpret_cast<const sockaddr*>(&address), sizeof(address)) == 0;
}

bool IsListening(uint16_t port) {
  return Accepts(AF_INET, sockaddr_in{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}}) ||
         Accepts(AF_INET6, sockaddr_in6{AF_INET6, htons(port), 0, in6addr_loopback});
}

// A log may have any size, so it is read in parts, and each only once.
bool LogShows(const UniqueFd& log, const std::string& text, uint64_t& searched_bytes) {
  const UniqueFd file(open(PathOfDescriptor(log.get()).c_str(), O_RDONLY | O_CLOEXEC));
  for (const int64_t size = FileStamp::Of(file.get()).size;
       static_cast<int64_t>(searched_bytes + text.size()) <= size;) {
    const std::string part = ReadAt(file.get(), searched_bytes, kMebibyte + text.size());
    if (absl::StrContains(part, text)) return true;
    if (part.size() < text.size()) break;
    searched_bytes += part.size() - text.size() + 1;
  }
  return false;
}

std::string EndOf(const UniqueFd& log) {
  constexpr int64_t kBytes = 4096;
  const UniqueFd file(open(PathOfDescriptor(log.get()).c_str(), O_RDONLY | O_CLOEXEC));
  return ReadAt(file.get(), std::max(FileStamp::Of(file.get()).size, kBytes) - kBytes, kBytes);
}

bool IsWorthTracing(pid_t pid) {
  const std::string link = ProcPath(pid, "exe");
  std::error_code ignored;
  const auto program = Module::Open(link, std::filesystem::read_symlink(link, ignored));
  return program.ok() && !Selection().PassesOver(**program);
}

}  // namespace

absl::Status Services::Start(const Step& step) {
  const Readiness& readiness = step.readiness;
  // The session would go on to put its load on somebody else's server.
  if (readiness.port && IsListening(*readiness.port)) {
    return absl::FailedPreconditionError(absl::StrCat("something listens on port ", *readiness.port,
                                                      " already; stop it, or use another port"));
  }
  if (!readiness.file.empty() && access(readiness.file.c_str(), F_OK) == 0) {
    return absl::FailedPreconditionError(
        absl::StrCat(readiness.file,
                     " exists already, so it cannot show readiness; remove it in an earlier step"));
  }
  Service service{.log_path = step.output};
  RETURN_IF_ERROR(UserFiles().CreateOutput(step.output, [&service](UniqueFd file) {
    service.log = std::move(file);
    return absl::OkStatus();
  }));
  ASSIGN_OR_RETURN(service.child, supervisor_.Start({.command = step.command,
                                                     .environment = step.environment,
                                                     .output = service.log.get(),
                                                     .errors = service.log.get()}));
  running_[step.name] = std::move(service);
  const Deadline deadline(step.timeout_ns.value_or(kUsualPatienceNs));
  absl::Status status = supervisor_.WaitUntil([&] { return IsReady(step, deadline); }, deadline);
  if (!absl::IsDeadlineExceeded(status)) return status;
  return WithRemedy(WithContext(status, "it did not become ready"), "its output is in ",
                    step.output);
}

absl::StatusOr<bool> Services::IsReady(const Step& step, const Deadline& deadline) {
  RETURN_IF_ERROR(CheckAllRun());
  Service& service = running_[step.name];
  const auto& [port, file, output, command] = step.readiness;
  if ((port && !IsListening(*port)) || (!file.empty() && access(file.c_str(), F_OK) != 0) ||
      (!output.empty() && !LogShows(service.log, output, service.searched_bytes))) {
    return false;
  }
  if (command.empty()) return true;
  ASSIGN_OR_RETURN(
      const int exit_code,
      supervisor_.Run({.command = command, .environment = step.environment}, deadline));
  return exit_code == 0;
}

void Services::Stop(const std::string& name) {
  if (const auto service = running_.extract(name)) supervisor_.Stop(*service.mapped().child);
}

absl::Status Services::CheckAllRun() const {
  for (const auto& [name, service] : running_) {
    const std::optional<int> exit_code = service.child->PollExitCode();
    if (!exit_code) continue;
    const std::string log(absl::StripTrailingAsciiWhitespace(EndOf(service.log)));
    return absl::AbortedError(absl::StrCat(
        "the service '", name, "' ended with status ", *exit_code,
        log.empty() ? "" : absl::StrCat(" (", log.substr(log.rfind('\n') + 1, 200), ")"),
        *exit_code == 0 ? "; it must stay in the foreground" : "; see " + service.log_path));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<pid_t>> Services::ProcessesOf(const std::string& name,
                                                         const Deadline& deadline) {
  // With no test of readiness, its shell may have yet to start it.
  const Deadline start(1'000'000'000);
  const pid_t leader = running_.at(name).child->pid();
  std::vector<pid_t> pids;
  const auto has_begun = [&] {
    pids = {leader};
    for (size_t next = 0; next < pids.size(); ++next) {
      std::ranges::copy(ChildrenOf(pids[next]), std::back_inserter(pids));
    }
    std::erase_if(pids, std::not_fn(IsWorthTracing));
    return !pids.empty() || !start.Check().ok();
  };
  RETURN_IF_ERROR(supervisor_.WaitUntil(has_begun, deadline));
  return pids.empty() ? std::vector{leader} : pids;
}

}  // namespace tracer
