// Having a held thread make system calls for us, in a way that it survives our death.
#pragma once

#include <sys/types.h>

#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "base/unique_fd.h"
#include "patch/borrowed_thread.h"
#include "target/module_biases.h"
#include "target/process_memory.h"

namespace tracer {

// The only thread of a process, stopped through ptrace by some thread of ours.
struct HeldThread {
  pid_t pid = 0;
  // Runs the task on that thread of ours, and waits for it. Fails if the hold allows no errand.
  std::function<absl::Status(const std::function<absl::Status()>& task)> run;
};

// Only for a task of HeldThread::run. When it goes, the thread is as it was, and has no new
// descriptor.
class RemoteCalls {
 public:
  // The code for the calls goes into unused bytes at the end of one of the modules' code.
  static absl::StatusOr<std::unique_ptr<RemoteCalls>> Begin(pid_t pid, const ModuleBiases& modules,
                                                            absl::string_view file_name);

  RemoteCalls(const RemoteCalls&) = delete;
  RemoteCalls& operator=(const RemoteCalls&) = delete;
  ~RemoteCalls();

  // Once. Returns a duplicate of the descriptor that the process has made.
  absl::StatusOr<UniqueFd> CreateMemoryFile();

  // Never over anything.
  absl::Status MapFile(AddressRange range, uint64_t offset, int protection, int sharing);
  // Anywhere.
  absl::StatusOr<uint64_t> MapZeros(uint64_t bytes);
  absl::Status Unmap(AddressRange range);

 private:
  RemoteCalls(pid_t pid, absl::string_view file_name);
  absl::Status WriteCode();
  absl::StatusOr<uint64_t> Call(const SystemCall& call);

  const pid_t pid_;
  const std::string file_name_;
  const ProcessMemory memory_;
  SavedThread saved_;
  uint64_t address_ = 0;
  std::string overwritten_;
  Errand errand_;
  int fd_ = -1;
  bool is_borrowed_ = false;
  bool was_told_to_stop_ = false;
};

}  // namespace tracer
