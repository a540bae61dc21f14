#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "absl/status/statusor.h"
#include "base/files.h"

namespace tracer {

// Reads the standard error that a `tracer record` shares with its command. The command may write
// any amount, so this keeps only the few lines that matter.
class RunMessages {
 public:
  struct Lines {
    std::vector<std::string> warnings;
    std::string our_error;
    std::string last_words;  // The command's last line.
  };

  static absl::StatusOr<std::unique_ptr<RunMessages>> Start();

  RunMessages(Pipe stream, Pipe stop);
  RunMessages(const RunMessages&) = delete;
  RunMessages& operator=(const RunMessages&) = delete;
  ~RunMessages() { stop_.write_end.Close(); }

  // To write to. It serves run after run, so a daemon that one left behind gets no SIGPIPE.
  int fd() const { return stream_.write_end.get(); }

  // Of all that was written since the last time.
  Lines Take();

 private:
  void ReadUntilStopped();
  void ReadWhatIsThere();
  void EndLine();

  Pipe stream_;
  Pipe stop_;
  std::mutex mutex_;
  std::string line_;
  Lines lines_;
  std::jthread reader_;  // Last, since it uses the rest.
};

}  // namespace tracer
