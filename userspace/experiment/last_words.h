#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <thread>

#include "absl/status/statusor.h"
#include "base/files.h"

namespace tracer {

// Reads a command's standard error. It may write any amount, so this keeps only the last line that
// is not blank.
class LastWords {
 public:
  static absl::StatusOr<std::unique_ptr<LastWords>> Start();

  LastWords(Pipe stream, Pipe stop);
  LastWords(const LastWords&) = delete;
  LastWords& operator=(const LastWords&) = delete;
  ~LastWords() { stop_.write_end.Close(); }

  // To write to. It serves run after run, so a daemon that one left behind gets no SIGPIPE.
  int fd() const { return stream_.write_end.get(); }

  // Of all that was written since the last time.
  std::string Take();

 private:
  void ReadUntilStopped();
  void ReadWhatIsThere();
  void EndLine();

  Pipe stream_;
  Pipe stop_;
  std::mutex mutex_;
  std::string line_;
  std::string last_line_;
  std::jthread reader_;  // Last, since it uses the rest.
};

}  // namespace tracer
