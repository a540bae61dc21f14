// Puts patches into held processes, and takes them out again.
//
// The stubs for some modules are in a memory file that the process makes and maps, and that its
// children inherit. One link with no pid probes the traps in that file.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "patch/stub_image.h"
#include "probes/stub_table.h"
#include "probes/uprobes.h"
#include "target/mappings.h"
#include "target/remote_calls.h"

namespace tracer {

// The hooks have their functions' ids, and their sites.
struct ModuleStubs {
  const Module* module = nullptr;
  StubImage image;
};

// Why no patches may go into that process, whatever its code is.
std::optional<std::string> WhyProcessCannotBePatched(pid_t pid);

// For one thread at a time. Files are known by their inodes.
class Stubs {
 public:
  // All arguments must outlive it.
  Stubs(Uprobes& uprobes, StubTable& table, const Accounts& accounts);
  Stubs(const Stubs&) = delete;
  Stubs& operator=(const Stubs&) = delete;
  ~Stubs();

  // `biases` are of all its modules. After a failure its code is as it was, unless that is
  // DataLoss.
  absl::StatusOr<uint64_t> Install(const HeldThread& thread, absl::Span<const ModuleStubs> modules,
                                   const ModuleBiases& biases);

  // Does nothing while a patch still leads into that file, as from code that the program has moved.
  void Unmap(const HeldThread& thread, uint64_t file, const ModuleBiases& biases) const;

  // Whether the process, which maps that file, still has the module's patches that lead there.
  bool AreInPlace(pid_t pid, uint64_t file, const Module& module) const;

  // The private memory of that file's stubs.
  AddressRange MarksOf(uint64_t file) const;

  // Takes out those that only throttled functions need. None of its code may be running.
  void Unpatch(pid_t pid) const;

  // To be called at intervals. Returns the files that no process has mapped for a while.
  std::vector<uint64_t> CloseUnused();

 private:
  struct File;

  absl::Status Map(pid_t pid, absl::Span<const ModuleStubs> modules, const ModuleBiases& biases,
                   absl::Span<const Mapping> mappings, File& file) const;
  absl::Status Fill(absl::Span<const ModuleStubs> modules, const ModuleBiases& biases, File& file);
  bool IsWanted(const CodeChange& change) const;
  void Close(const File& file);

  Uprobes& uprobes_;
  StubTable& table_;
  const Accounts& accounts_;
  std::map<uint64_t, std::unique_ptr<File>> files_;
};

}  // namespace tracer
