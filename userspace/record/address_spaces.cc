#include "record/address_spaces.h"

#include <fcntl.h>

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "base/clock.h"
#include "base/files.h"
#include "target/jit_flags.h"
#include "unwind/python_layout.h"

namespace tracer {
namespace {

// No sample waits so long to be unwound.
constexpr uint64_t kLongestInRingNs = 2'000'000'000;
constexpr int kRoundsKept = 2;

// Each entry keeps its file open.
std::shared_ptr<const AddressSpace> WithoutLongGone(std::shared_ptr<const AddressSpace> space) {
  const auto is_long_gone = [now_ns = MonotonicNs()](const MappedCode& one) {
    return now_ns - one.gone_ns > kLongestInRingNs;
  };
  if (std::ranges::none_of(space->gone, is_long_gone)) return space;
  auto copy = std::make_shared<AddressSpace>(*space);
  std::erase_if(copy->gone, is_long_gone);
  return copy;
}

}  // namespace

UnwoundFile::UnwoundFile(const Module& module)
    : stamp_(module.file().stamp()),
      end_of_data_(module.file().EndOfData()),
      is_c_library_(module.IsCLibrary()),
      unread_(fcntl(module.file().fd(), F_DUPFD_CLOEXEC, 0)) {}

const FrameRule* UnwoundFile::RuleAt(uint64_t address) {
  if (unread_.valid()) {
    absl::StatusOr<ElfFile> file = ElfFile::Open(std::exchange(unread_, {}), "");
    if (file.ok() && file->stamp() == stamp_) rules_.emplace(*std::move(file));
  }
  return rules_ ? rules_->At(address) : nullptr;
}

const MappedCode* AddressSpace::Find(uint64_t address, uint64_t time_ns) const {
  for (const MappedCode& earlier : gone) {
    if (earlier.range.Contains(address) && time_ns < earlier.gone_ns) return &earlier;
  }
  const auto after = std::ranges::upper_bound(
      code, address, {}, [](const MappedCode& one) { return one.range.start; });
  return after != code.begin() && after[-1].range.Contains(address) ? &after[-1] : nullptr;
}

const MappedCode* AddressSpace::FindOwnerOfData(uint64_t address) const {
  const auto found = std::ranges::find_if(code, [address](const MappedCode& one) {
    return AddressRange{one.range.start, one.bias + one.file->end_of_data()}.Contains(address);
  });
  return found == code.end() ? nullptr : &*found;
}

std::optional<uint64_t> AddressSpace::AddressOf(uint32_t inode, uint64_t file_bytes,
                                                uint64_t offset) const {
  for (const MappedCode& one : code) {
    const FileStamp& stamp = one.file->stamp();
    if (stamp.MayHaveInode(inode) && static_cast<uint64_t>(stamp.size) == file_bytes &&
        offset - one.file_offset < one.range.size()) {
      return one.range.start + offset - one.file_offset;
    }
  }
  return std::nullopt;
}

std::shared_ptr<UnwoundFile> AddressSpaces::Open(const Module& module, KnownFile& known) {
  if (std::shared_ptr<UnwoundFile> open = known.file.lock()) return open;
  auto file = std::make_shared<UnwoundFile>(module);
  const absl::StatusOr<std::optional<python_layout>> python = FindPythonLayout(module);
  known = {.file = file,
           .python = python.value_or(std::nullopt),
           .is_java = IsJavaRuntime(module),
           .is_node = IsNodeRuntime(module)};
  const MutexLock lock(mutex_);
  if (!python.ok()) notes_.emplace(python.status().message());
  return file;
}

void AddressSpaces::Note(const TracedProcess& process, pid_t live_thread,
                         absl::Span<const MappedModule> mapped) {
  AddressSpace space;
  for (const auto& [module, located, placement] : mapped) {
    if (!placement) continue;
    const FileStamp& stamp = module->file().stamp();
    KnownFile& known = files_[FileKey(stamp.device, stamp.inode, stamp.modified_ns)];
    const std::shared_ptr<UnwoundFile> file = Open(*module, known);
    for (const ElfFile::LoadedPages& pages : module->file().Pages()) {
      if (!pages.is_code) continue;
      space.code.push_back(
          {pages.range.MovedBy(placement->bias), pages.file_offset, placement->bias, file});
    }
    if (std::optional<python_layout> layout = known.python) {
      layout->interpreters += placement->bias;
      python_layouts_.Assign(process.image_ns, *layout);
    }
    space.names_code_late |= known.is_java;
    if (known.is_java) space.missing_flags = NoteOnJavaFlags(live_thread);
    if (known.is_node) space.missing_flags = NoteOnNodeFlags(live_thread);
  }
  std::ranges::sort(space.code, {}, [](const MappedCode& one) { return one.range.start; });
  Keep(process, std::move(space));
}

void AddressSpaces::Keep(const TracedProcess& process, AddressSpace space) {
  const std::shared_ptr<const AddressSpace> before = Find(process.image_ns, process.pid);
  if (before != nullptr && before->code == space.code) return;
  if (before != nullptr) {
    const uint64_t now_ns = MonotonicNs();
    space.gone = before->gone;
    for (const MappedCode& one : before->code) {
      if (std::ranges::count(space.code, one) == 0) space.gone.emplace_back(one).gone_ns = now_ns;
    }
  }
  const MutexLock lock(mutex_);
  KnownSpace& first = spaces_[{process.image_ns, 0}];
  const bool is_first = first.space == nullptr || first.pid == process.pid;
  KnownSpace& known = is_first ? first : spaces_[{process.image_ns, process.pid}];
  known = {std::make_shared<AddressSpace>(std::move(space)), process.pid};
}

std::shared_ptr<const AddressSpace> AddressSpaces::Find(uint64_t image_ns, pid_t pid) const {
  const MutexLock lock(mutex_);
  auto found = spaces_.find({image_ns, pid});
  if (found == spaces_.end()) found = spaces_.find({image_ns, 0});
  return found == spaces_.end() ? nullptr : found->second.space;
}

void AddressSpaces::ForgetEnded(absl::Span<const TracedProcess> running) {
  absl::flat_hash_set<std::pair<uint64_t, pid_t>> in_use;
  for (const TracedProcess& process : running)
    in_use.insert({{process.image_ns, process.pid}, {process.image_ns, 0}});
  const MutexLock lock(mutex_);
  for (auto entry = spaces_.begin(); entry != spaces_.end();) {
    auto& [key, known] = *entry;
    known.space = WithoutLongGone(known.space);
    known.rounds_unused = in_use.contains(key) ? 0 : known.rounds_unused + 1;
    if (known.rounds_unused >= kRoundsKept && key.second == 0) python_layouts_.Erase(key.first);
    entry = known.rounds_unused >= kRoundsKept ? spaces_.erase(entry) : std::next(entry);
  }
  absl::erase_if(files_, [](const auto& entry) { return entry.second.file.expired(); });
}

std::set<std::string> AddressSpaces::TakeNotes() {
  const MutexLock lock(mutex_);
  return std::exchange(notes_, {});
}

}  // namespace tracer
