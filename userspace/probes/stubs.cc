#include "probes/stubs.h"

#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <algorithm>

#include "base/clock.h"
#include "target/code_changes.h"
#include "target/stub_mappings.h"
#include "x86/platform.h"

namespace tracer {
namespace {

// Stubs cannot always be unmapped, and a loop of dlopen must not use up the process's mappings.
constexpr size_t kMostStubMappings = 2048;
// The kernel's usual vm.mmap_min_addr.
constexpr uint64_t kLowestAddress = 1 << 16;
// For its last samples to be drained.
constexpr uint64_t kLingerNs = 250'000'000;

}  // namespace

struct Stubs::File {
  struct Image {
    const Module* module = nullptr;
    uint64_t address = 0;
    uint64_t offset = 0;
    std::vector<CodeChange> changes;
  };

  File() = default;
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File() {
    if (memory != MAP_FAILED) munmap(memory, stamp.size);
  }

  UniqueFd fd;
  FileStamp stamp;
  void* memory = MAP_FAILED;
  AddressRange marks;
  std::vector<Image> images;
  std::optional<LinkId> link;
  std::optional<uint64_t> unused_since_ns;
};

std::optional<std::string> WhyProcessCannotBePatched(pid_t pid) {
  if (HasSeccompFilter(pid)) return "its seccomp filter might kill it for mapping the stubs";
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    rlimit limit{RLIM_INFINITY};
    prlimit(pid, resource, nullptr, &limit);
    if (limit.rlim_cur != RLIM_INFINITY) return "the stubs would count against its limit on memory";
  }
  return std::nullopt;
}

Stubs::Stubs(Uprobes& uprobes, StubTable& table, const Accounts& accounts)
    : uprobes_(uprobes), table_(table), accounts_(accounts) {}

Stubs::~Stubs() {
  table_.SwitchOff();
  for (const auto& [inode, file] : files_) table_.Remove(file->stamp);
}

bool Stubs::IsWanted(const CodeChange& change) const {
  return change.functions.empty() || !std::ranges::all_of(change.functions, [this](FunctionId id) {
           return accounts_.IsThrottled(id);
         });
}

// On the thread that holds the process.
absl::Status Stubs::Map(pid_t pid, absl::Span<const ModuleStubs> modules,
                        const ModuleBiases& biases, absl::Span<const Mapping> mappings,
                        File& file) const {
  std::vector<AddressRange> taken;
  taken.reserve(mappings.size());
  for (const Mapping& mapping : mappings) {
    taken.push_back(mapping.range);
    if (const auto earlier = files_.find(mapping.inode);
        mapping.HasStubs() && earlier != files_.end())
      file.marks = earlier->second->marks;
  }
  uint64_t bytes = 0;
  for (const auto& [module, image] : modules) {
    const AddressRange code = module->file().SpanOfCode().MovedBy(biases.at(module));
    // Above a module, they could be in the way of the heap or the stack.
    const uint64_t lowest = std::max(code.end, kReachOfStubs + kLowestAddress) - kReachOfStubs;
    const uint64_t needed = image.counters_bytes() + image.code_bytes();
    std::optional<AddressRange> room = FindRoomBelow(taken, code.start, lowest, needed);
    // Little lies below a fixed address. Nothing ever uses the random gap before the heap.
    if (!room && module->file().HasFixedAddresses()) {
      const uint64_t heap = StartOfHeap(pid) / kPageBytes * kPageBytes;
      room = FindRoomBelow(taken, std::min(heap, code.start + kReachOfStubs), code.end, needed);
    }
    if (!room)
      return absl::ResourceExhaustedError(
          absl::StrCat("there is no room for stubs near ", FileName(module->path())));
    taken.push_back(*room);
    file.images.push_back({module, room->start, std::exchange(bytes, bytes + room->size())});
  }

  ASSIGN_OR_RETURN(const std::unique_ptr<RemoteCalls> calls,
                   RemoteCalls::Begin(pid, biases, kStubFileName));
  ASSIGN_OR_RETURN(const UniqueFd theirs, calls->CreateMemoryFile());
  // The lock lasts until their last mapping is gone. The seal keeps ours whole.
  file.fd = UniqueFd(open(PathOfDescriptor(theirs.get()).c_str(), O_RDWR | O_CLOEXEC));
  if (!file.fd.valid() || flock(theirs.get(), LOCK_EX) != 0 ||
      ftruncate(file.fd.get(), static_cast<off_t>(bytes)) != 0 ||
      fcntl(file.fd.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0) {
    return ErrnoError("cannot make a file for the stubs");
  }
  for (size_t i = 0; i < modules.size(); ++i) {
    const File::Image& at = file.images[i];
    const uint64_t counters = modules[i].image.counters_bytes();
    const AddressRange code =
        AddressRange{0, modules[i].image.code_bytes()}.MovedBy(at.address + counters);
    RETURN_IF_ERROR(
        calls->MapFile({at.address, code.start}, at.offset, PROT_READ | PROT_WRITE, MAP_SHARED));
    RETURN_IF_ERROR(calls->MapFile(code, at.offset + counters, PROT_READ | PROT_EXEC, MAP_PRIVATE));
  }
  if (file.marks.size() > 0) return absl::OkStatus();
  const uint64_t marks_bytes = modules[0].image.marks_bytes();
  ASSIGN_OR_RETURN(const uint64_t marks, calls->MapZeros(marks_bytes));
  file.marks = {marks, marks + marks_bytes};
  return absl::OkStatus();
}

absl::Status Stubs::Fill(absl::Span<const ModuleStubs> modules, const ModuleBiases& biases,
                         File& file) {
  file.stamp = FileStamp::Of(file.fd.get());
  file.memory =
      mmap(nullptr, file.stamp.size, PROT_READ | PROT_WRITE, MAP_SHARED, file.fd.get(), 0);
  if (file.memory == MAP_FAILED) return ErrnoError("cannot map the stubs");
  std::vector<StubTable::Block> blocks;
  std::vector<Uprobes::Trap> traps;
  for (size_t i = 0; i < modules.size(); ++i) {
    const auto& [module, image] = modules[i];
    File::Image& at = file.images[i];
    ASSIGN_OR_RETURN(BuiltStubs built,
                     image.Build({at.address, file.marks.start, biases.at(module)}));
    char* const start = static_cast<char*>(file.memory) + at.offset;
    const uint64_t code_offset = at.offset + image.counters_bytes();
    std::ranges::copy(built.code, start + image.counters_bytes());
    if (built.heap_traps.empty()) traps.push_back({code_offset + built.trap_offset});
    for (const auto& [offset, function, is_after_call] : built.heap_traps) {
      const auto moment = is_after_call ? HeapMoment::kAfterInStub : HeapMoment::kBeforeInStub;
      traps.push_back({code_offset + offset, HeapCookie(function, moment, 0)});
    }
    at.changes = std::move(built.changes);
    const size_t slots = image.functions().size();
    StubTable::Block& block = blocks.emplace_back(StubTable::Block{
        .periods = {reinterpret_cast<StubPeriod*>(start), slots},
        .cells = {reinterpret_cast<StubCell*>(start + image.cells_offset()), slots},
        .functions = image.functions(),
        .module = module->file().stamp(),
        .code = AddressRange{0, image.code_bytes()}.MovedBy(at.address + image.counters_bytes()),
        .code_offset = code_offset});
    for (const auto& [offset, address] : built.origins)
      block.origins.emplace_back(code_offset + offset,
                                 module->file().CodeOffset(address).value_or(0));
  }
  ASSIGN_OR_RETURN(file.link, uprobes_.AttachTraps(file.fd.get(), traps));
  table_.Add(file.stamp, std::move(blocks));
  return absl::OkStatus();
}

absl::StatusOr<uint64_t> Stubs::Install(const HeldThread& thread,
                                        absl::Span<const ModuleStubs> modules,
                                        const ModuleBiases& biases) {
  ASSIGN_OR_RETURN(const std::vector<Mapping> mappings, MappingsOf(thread.pid));
  if (std::ranges::count_if(mappings, &Mapping::HasStubs) >= std::ptrdiff_t{kMostStubMappings})
    return absl::ResourceExhaustedError("it has loaded libraries too often");
  const ProcessMemory memory(thread.pid, O_RDWR);
  for (const ModuleStubs& stubs : modules) {
    if (!biases.contains(stubs.module) ||
        !HasOriginalCode(memory, stubs.image.patches(), biases.at(stubs.module))) {
      return absl::FailedPreconditionError(absl::StrCat(
          FileName(stubs.module->path()), " has been changed in memory, as by another tool"));
    }
  }
  auto made = std::make_unique<File>();
  RETURN_IF_ERROR(thread.run([&] { return Map(thread.pid, modules, biases, mappings, *made); }));
  RETURN_IF_ERROR(Fill(modules, biases, *made));
  const uint64_t inode = made->stamp.inode;
  const File& file = *(files_[inode] = std::move(made));

  std::vector<const CodeChange*> changes;
  for (const File::Image& image : file.images) {
    for (const CodeChange& change : image.changes) {
      if (IsWanted(change)) changes.push_back(&change);
    }
  }
  // There, so that the hold cannot end meanwhile.
  RETURN_IF_ERROR(thread.run([&] { return MakeChanges(memory, changes); }));
  return inode;
}

void Stubs::Unmap(const HeldThread& thread, uint64_t inode, const ModuleBiases& biases) const {
  if (WhyProcessCannotBePatched(thread.pid)) return;
  const ProcessMemory memory(thread.pid, O_RDONLY);
  for (const File::Image& image : files_.at(inode)->images) {
    if (std::ranges::any_of(image.changes, [&](const auto& one) { return HasChange(memory, one); }))
      return;
  }
  const auto unmap = [&]() -> absl::Status {
    ASSIGN_OR_RETURN(const std::vector<Mapping> mappings, MappingsOf(thread.pid));
    ASSIGN_OR_RETURN(const std::unique_ptr<RemoteCalls> calls,
                     RemoteCalls::Begin(thread.pid, biases, kStubFileName));
    for (const Mapping& mapping : mappings) {
      if (mapping.HasStubs() && mapping.inode == inode)
        RETURN_IF_ERROR(calls->Unmap(mapping.range));
    }
    if (StubFilesIn(mappings).size() > 1) return absl::OkStatus();
    return calls->Unmap(files_.at(inode)->marks);
  };
  // It would only waste some memory.
  thread.run(unmap).IgnoreError();
}

bool Stubs::AreInPlace(pid_t pid, uint64_t inode, const Module& module) const {
  const File::Image& image =
      *std::ranges::find(files_.at(inode)->images, &module, &File::Image::module);
  const auto change = std::ranges::find_if(
      image.changes, [this](const auto& one) { return !one.functions.empty() && IsWanted(one); });
  return change == image.changes.end() || HasChange(ProcessMemory(pid, O_RDONLY), *change);
}

AddressRange Stubs::MarksOf(uint64_t inode) const { return files_.at(inode)->marks; }

void Stubs::Unpatch(pid_t pid) const {
  const ProcessMemory memory(pid, O_RDWR);
  for (const uint64_t inode : StubFilesIn(MappingsOrNone(pid))) {
    const auto file = files_.find(inode);
    if (file == files_.end()) continue;
    for (const File::Image& image : file->second->images) {
      for (const CodeChange& change : image.changes) {
        if (!IsWanted(change)) UndoChange(memory, change);
      }
    }
  }
}

void Stubs::Close(const File& file) {
  table_.Remove(file.stamp);
  if (file.link) uprobes_.Detach(*file.link, Urgency::kLeisurely, nullptr);
}

std::vector<uint64_t> Stubs::CloseUnused() {
  const uint64_t now_ns = MonotonicNs();
  std::vector<uint64_t> unused;
  for (const auto& [inode, file] : files_) {
    if (!file->unused_since_ns && flock(file->fd.get(), LOCK_EX | LOCK_NB) == 0)
      file->unused_since_ns = now_ns;
    if (now_ns - file->unused_since_ns.value_or(now_ns) > kLingerNs) unused.push_back(inode);
  }
  for (const uint64_t inode : unused) Close(*files_.extract(inode).mapped());
  return unused;
}

}  // namespace tracer
