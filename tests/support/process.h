// Running programs from tests and benchmarks.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "base/unique_fd.h"

namespace tracer::test {

using Words = std::vector<std::string>;

Words operator+(Words first, const Words& second);

// That of the usual build, unless TRACER_UNDER_TEST names another.
std::string TracerPath();

// A program built from tests/targets.
std::string TargetPath(const std::string& name);

struct Outcome {
  int exit_code = -1;  // 128 + N for signal N.
  std::string out;
  std::string err;
  uint64_t peak_memory_bytes = 0;
  double cpu_seconds = 0;  // With that of the children that it waited for.
};

// A running program. Its input is a pipe; it is killed if nobody waits for it.
class Process {
 public:
  explicit Process(Words command, const std::string& folder = ".");
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  pid_t pid() const { return pid_; }
  void Type(const std::string& text) const;
  std::string OutputSoFar() const;
  std::string ErrorsSoFar() const;
  // Whether that text comes to be in its standard error: see Eventually.
  bool Reports(const std::string& text) const;
  void CloseInput() { input_.Close(); }

  // Leaves its input open.
  Outcome Wait();

 private:
  pid_t pid_ = 0;
  UniqueFd input_;
  UniqueFd out_;
  UniqueFd err_;
};

// With no input.
Outcome RunProgram(Words command, const std::string& folder = ".");

// A command that spins on that CPU for ever.
inline Words RivalOn(int cpu) {
  return {"taskset", "-c", std::to_string(cpu), "sh", "-c", "while :; do :; done"};
}

// False if `condition` does not come true within a minute.
bool Eventually(const std::function<bool()>& condition);

// The first child of a process whose name starts so, once it has one.
pid_t ChildOf(pid_t parent, const std::string& name = "");

// How many bytes of a process's executable differ from its file.
int CountBreakpoints(pid_t pid);

// Of its main thread, and the BPF links of all its threads.
int CountDescriptors(pid_t pid);
bool HasOpen(pid_t pid, const std::string& path);

// A new folder that anyone may enter, removed with all in it.
class TempFolder {
 public:
  TempFolder();
  TempFolder(const TempFolder&) = delete;
  TempFolder& operator=(const TempFolder&) = delete;
  ~TempFolder();

  const std::string& path() const { return path_; }
  std::string operator/(const std::string& name) const { return path_ + "/" + name; }

  // Both return the new file's path.
  std::string Write(const std::string& name, const std::string& content) const;
  std::string Copy(const std::string& from, const std::string& name) const;

 private:
  std::string path_;
};

// Empty if it cannot be read.
std::string ContentOf(const std::string& path);
bool Exists(const std::string& path);

}  // namespace tracer::test
