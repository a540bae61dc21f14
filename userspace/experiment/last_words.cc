#include "experiment/last_words.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>

#include <array>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/limits.h"
#include "base/status.h"

namespace tracer {
namespace {

constexpr size_t kMostLineBytes = 4096;

}  // namespace

absl::StatusOr<std::unique_ptr<LastWords>> LastWords::Start() {
  ASSIGN_OR_RETURN(Pipe stream, MakePipe());
  ASSIGN_OR_RETURN(Pipe stop, MakePipe());
  // A command that had to wait for room would be measured as slower than it is.
  fcntl(stream.read_end.get(), F_SETPIPE_SZ, kMebibyte);
  return std::make_unique<LastWords>(std::move(stream), std::move(stop));
}

LastWords::LastWords(Pipe stream, Pipe stop)
    : stream_(std::move(stream)), stop_(std::move(stop)), reader_([this] { ReadUntilStopped(); }) {}

void LastWords::ReadUntilStopped() {
  std::array<pollfd, 2> events = {
      {{stream_.read_end.get(), POLLIN}, {stop_.read_end.get(), POLLIN}}};
  while (events[1].revents == 0) {
    poll(events.data(), events.size(), -1);
    {
      const std::lock_guard lock(mutex_);
      ReadWhatIsThere();
    }
    // Else each line that the command writes would have to wake this thread.
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

void LastWords::ReadWhatIsThere() {
  int bytes = 0;
  if (ioctl(stream_.read_end.get(), FIONREAD, &bytes) != 0 || bytes == 0) return;
  std::string buffer(bytes, '\0');
  buffer.resize(std::max<ssize_t>(read(stream_.read_end.get(), buffer.data(), buffer.size()), 0));
  for (absl::string_view text = buffer;;) {
    const size_t end = text.find('\n');
    absl::StrAppend(&line_, text.substr(0, std::min(end, kMostLineBytes - line_.size())));
    if (end == absl::string_view::npos) return;
    EndLine();
    text.remove_prefix(end + 1);
  }
}

void LastWords::EndLine() {
  if (!absl::StripAsciiWhitespace(line_).empty()) last_line_ = line_;
  line_.clear();
}

std::string LastWords::Take() {
  const std::lock_guard lock(mutex_);
  ReadWhatIsThere();
  EndLine();
  return std::exchange(last_line_, {});
}

}  // namespace tracer
