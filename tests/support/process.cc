#include "tests/support/process.h"

#include <fcntl.h>
#include <malloc.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/time/clock.h"
#include "base/files.h"
#include "base/status.h"

namespace tracer::test {
namespace {

// Tests and benchmarks may be started with sudo, but their folders are root's, so `tracer` must not
// act as the user behind it.
[[gnu::constructor]] void ForgetSudo() { unsetenv("SUDO_UID"); }

// Appending, so that two processes may share it.
UniqueFd Collector() {
  UniqueFd file(memfd_create("output", MFD_CLOEXEC));
  fcntl(file.get(), F_SETFL, O_APPEND);
  return file;
}

std::string Collected(const UniqueFd& file) {
  return ContentOf(absl::StrCat("/proc/self/fd/", file.get()));
}

}  // namespace

Words operator+(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

std::string TracerPath() {
  const char* other = std::getenv("TRACER_UNDER_TEST");
  return other != nullptr ? other : BUILD_FOLDER "/tracer";
}

std::string TargetPath(const std::string& name) { return BUILD_FOLDER "/tests/targets/" + name; }

Process::Process(Words command, const std::string& folder) : out_(Collector()), err_(Collector()) {
  Pipe input = MakePipe().value();
  input_ = std::move(input.write_end);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, input.read_end.get(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, out_.get(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, err_.get(), STDERR_FILENO);
  posix_spawn_file_actions_addchdir_np(&actions, folder.c_str());
  std::vector<char*> arguments;
  for (std::string& word : command) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  // The child's peak memory starts from ours, so that is first reset to the least it can be.
  malloc_trim(0);
  std::ofstream("/proc/self/clear_refs") << "5";
  if (posix_spawnp(&pid_, arguments[0], &actions, nullptr, arguments.data(), environ) != 0)
    pid_ = 0;
  posix_spawn_file_actions_destroy(&actions);
}

Process::~Process() {
  if (pid_ == 0) return;
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

void Process::Type(const std::string& text) const { WriteAll(input_.get(), text).IgnoreError(); }

std::string Process::OutputSoFar() const { return Collected(out_); }

std::string Process::ErrorsSoFar() const { return Collected(err_); }

bool Process::Reports(const std::string& text) const {
  return Eventually([&] { return absl::StrContains(ErrorsSoFar(), text); });
}

Outcome Process::Wait() {
  if (pid_ == 0) return {.err = "it could not be started"};
  int status = 0;
  rusage usage{};
  wait4(std::exchange(pid_, 0), &status, 0, &usage);
  return {WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status), OutputSoFar(),
          ErrorsSoFar(), static_cast<uint64_t>(usage.ru_maxrss) * 1024,
          absl::ToDoubleSeconds(absl::DurationFromTimeval(usage.ru_utime) +
                                absl::DurationFromTimeval(usage.ru_stime))};
}

Outcome RunProgram(Words command, const std::string& folder) {
  Process process(std::move(command), folder);
  process.CloseInput();
  return process.Wait();
}

bool Eventually(const std::function<bool()>& condition) {
  const absl::Time deadline = absl::Now() + absl::Minutes(1);
  while (!condition()) {
    if (absl::Now() > deadline) return false;
    absl::SleepFor(absl::Milliseconds(2));
  }
  return true;
}

pid_t ChildOf(pid_t parent, const std::string& name) {
  pid_t child = 0;
  Eventually([&] {
    for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
      const std::string status = ContentOf(entry.path() / "status");
      if (status.starts_with("Name:\t" + name) &&
          absl::StrContains(status, absl::StrCat("\nPPid:\t", parent, "\n"))) {
        return absl::SimpleAtoi(entry.path().filename().string(), &child);
      }
    }
    return false;
  });
  return child;
}

int CountBreakpoints(pid_t pid) {
  const std::string process = absl::StrCat("/proc/", pid);
  const std::string file = ContentOf(process + "/exe");
  const UniqueFd memory(open((process + "/mem").c_str(), O_RDONLY | O_CLOEXEC));
  const std::string executable = std::filesystem::read_symlink(process + "/exe");
  std::istringstream maps(ContentOf(process + "/maps"));
  int changed = 0;
  for (std::string line; std::getline(maps, line);) {
    uint64_t start = 0;
    uint64_t end = 0;
    uint64_t offset = 0;
    char dash = 0;
    std::string permissions;
    std::istringstream(line) >> std::hex >> start >> dash >> end >> permissions >> offset;
    if (permissions != "r-xp" || !line.ends_with(executable)) continue;
    std::string code(std::min(end - start, file.size() - offset), '\0');
    if (pread(memory.get(), code.data(), code.size(), static_cast<off_t>(start)) < 0) return -1;
    for (size_t i = 0; i < code.size(); ++i) changed += code[i] != file[offset + i] ? 1 : 0;
  }
  return changed;
}

bool HasOpen(pid_t pid, const std::string& path) {
  return RunProgram({"ls", "-l", absl::StrCat("/proc/", pid, "/fd")}).out.find(path) !=
         std::string::npos;
}

int CountDescriptors(pid_t pid) {
  namespace fs = std::filesystem;
  int count = 0;
  std::error_code gone;
  for (const auto& thread : fs::directory_iterator(absl::StrCat("/proc/", pid, "/task"))) {
    const bool is_main = thread.path().filename() == absl::StrCat(pid);
    for (fs::directory_iterator fd(thread.path() / "fd", gone); fd != end(fd); fd.increment(gone)) {
      if (is_main || fs::read_symlink(*fd, gone) == "anon_inode:bpf_link") ++count;
    }
  }
  return count;
}

TempFolder::TempFolder() : path_("/tmp/tracer-test-XXXXXX") {
  if (mkdtemp(path_.data()) != nullptr)
    std::filesystem::permissions(path_, std::filesystem::perms(0755));
}

TempFolder::~TempFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string TempFolder::Write(const std::string& name, const std::string& content) const {
  std::ofstream(*this / name, std::ios::binary) << content;
  return *this / name;
}

std::string TempFolder::Copy(const std::string& from, const std::string& name) const {
  std::filesystem::copy_file(from, *this / name);
  return *this / name;
}

std::string ContentOf(const std::string& path) { return ReadFile(path).value_or(""); }

bool Exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

}  // namespace tracer::test
