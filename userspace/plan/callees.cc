#include "plan/callees.h"

#include <algorithm>
#include <array>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "base/files.h"
#include "base/text.h"
#include "code/split_stack.h"

namespace tracer {
namespace {

// Of untraced functions. What lies beyond either limit is unknown.
constexpr int kDeepestUntraced = 4;
constexpr size_t kMostUntraced = 32;

// clang-format off
constexpr auto kAllocators = std::to_array<absl::string_view>({
    "malloc", "calloc", "realloc", "free", "memalign", "aligned_alloc", "posix_memalign"});

// Functions of the C library and the unwinder that run code of the program before they return.
constexpr auto kCallBack = std::to_array<absl::string_view>({
    // Through an argument.
    "qsort", "qsort_r", "bsearch", "lfind", "lsearch", "tsearch", "tfind", "tdelete", "twalk",
    "twalk_r", "tdestroy", "ftw", "ftw64", "nftw", "nftw64", "glob", "glob64", "scandir",
    "scandir64", "scandirat", "scandirat64", "fts_open", "fts_read", "fts_children", "fts64_open",
    "fts64_read", "fts64_children", "pthread_once", "call_once", "dl_iterate_phdr", "argp_parse",
    "_obstack_begin", "_obstack_newchunk", "obstack_free", "_Unwind_Backtrace",
    "_Unwind_ForcedUnwind", "__libc_start_main",
    // Through handlers, constructors and destructors.
    "exit", "quick_exit", "err", "errx", "error", "pthread_exit", "thrd_exit", "fork", "daemon",
    "dlopen", "dlmopen", "dlclose", "__cxa_finalize", "__cxa_end_catch", "__cxa_vec_ctor",
    "__cxa_vec_dtor", "raise", "kill", "pthread_kill", "sigqueue", "sigsuspend", "pause",
    "swapcontext", "setcontext"});
// clang-format on

// Its functions run the program's code only in the ways that CallsBack knows.
bool IsLanguageRuntime(const Module& module) {
  return module.IsCLibrary() ||
         StartsWithAny(FileName(module.path()), {"libm.so", "libpthread", "libdl.so", "librt.so",
                                                 "libgcc_s.so", "libstdc++.so"});
}

bool IsNewOrDelete(absl::string_view name) {
  return StartsWithAny(name, {"_Znw", "_Zna", "_Zdl", "_Zda"});
}

// Streams and locales make virtual calls, so the C++ library calls back unless it is known not to.
bool CallsBack(absl::string_view import) {
  if (!absl::StartsWith(import, "_Z")) return std::ranges::count(kCallBack, import) > 0;
  return !IsNewOrDelete(import) &&
         !StartsWithAny(import, {"_ZNSt7__cxx1112basic_string", "_ZNKSt7__cxx1112basic_string",
                                 "_ZNSa", "_ZNSt8__detail", "_ZNKSt8__detail", "_ZNSt6chrono"}) &&
         !absl::StrContains(import, "_Rb_tree_") && !absl::StrContains(import, "__throw_");
}

template <typename Value>
void SortAndMakeUnique(std::vector<Value>& values) {
  std::ranges::sort(values);
  values.erase(std::unique(values.begin(), values.end()), values.end());
}

Callees CalleesInCode(const Module& module, const FunctionBody& body) {
  Callees callees;
  // Growing the stack is part of any call, and goes on with the function itself.
  if (absl::StartsWith(NameOf(module, {body.range().start}), "runtime.morestack")) return callees;
  const uint64_t after_morestack = FindStackCheck(body).value_or(StackCheck()).lone_ret;
  std::vector<const Instruction*> transfers = TailJumps(module, body);
  for (const Instruction& call : body.instructions()) {
    if (call.IsCall() && call.end() != after_morestack) transfers.push_back(&call);
  }
  for (const Instruction* transfer : transfers) {
    const Destination destination = DestinationOf(module, *transfer);
    if (destination.address) {
      callees.addresses.push_back(*destination.address);
    } else if (!destination.import.empty()) {
      callees.imports.push_back(destination.import);
    } else if (!transfer->ReturnsIfTaken()) {
      callees.unknown = true;
    }
  }
  SortAndMakeUnique(callees.addresses);
  SortAndMakeUnique(callees.imports);
  return callees;
}

}  // namespace

bool IsCalledByRuntime(const SelectedFunction& function) {
  return IsLanguageRuntime(*function.module) ||
         std::ranges::any_of(function.symbol->names, [](absl::string_view name) {
           return IsNewOrDelete(name) || std::ranges::count(kAllocators, name) > 0;
         });
}

void CalleeFinder::Read(const Module& module, const FunctionBody& body) {
  facts_.Of(module).direct_callees[body.range().start] = CalleesInCode(module, body);
}

const Callees& CalleeFinder::DirectCallees(const Module& module, uint64_t start) {
  const auto [entry, is_new] = facts_.Of(module).direct_callees.try_emplace(start);
  if (is_new) {
    const absl::StatusOr<FunctionBody> body = FunctionBody::Decode(module, start);
    entry->second = body.ok() ? CalleesInCode(module, *body) : Callees{.unknown = true};
  }
  return entry->second;
}

// Also if no module defines it yet.
bool CalleeFinder::MayReachProgram(absl::string_view import) {
  const auto [entry, is_new] = reaches_program_.try_emplace(import);
  if (!is_new) return entry->second;
  bool is_defined = false;
  for (const Module* module : modules_) {
    if (module->symbols().FindFunction(import) == nullptr) continue;
    if (!IsLanguageRuntime(*module)) return entry->second = true;
    is_defined = true;
  }
  return entry->second = !is_defined || CallsBack(import);
}

Callees CalleeFinder::Find(const PlannedFunction& function, const TracedFunctions& traced) {
  const Module& module = *function.selected.module;
  Callees found;
  // Breadth first, each with its distance from the function.
  std::vector<std::pair<uint64_t, int>> queue = {{function.range.start, 0}};
  for (size_t next = 0; next < queue.size(); ++next) {
    const auto [start, depth] = queue[next];
    const Callees& direct = DirectCallees(module, start);
    found.unknown |= direct.unknown;
    for (const absl::string_view import : direct.imports) {
      // A module that is armed earlier or later may have it, so it is listed in any case.
      found.imports.push_back(import);
      if (traced.Find(module, {.import = import}) != nullptr) continue;
      (MayReachProgram(import) ? found.unknown : found.untraced_runtime) = true;
    }
    for (const uint64_t address : direct.addresses) {
      if (traced.Find(module, {address}) != nullptr) {
        found.addresses.push_back(address);
      } else if (std::ranges::count(queue, address, &std::pair<uint64_t, int>::first) == 0) {
        const bool fits = depth < kDeepestUntraced && queue.size() <= kMostUntraced;
        if (fits) queue.emplace_back(address, depth + 1);
        found.unknown |= !fits;
      }
    }
  }
  SortAndMakeUnique(found.addresses);
  SortAndMakeUnique(found.imports);
  return found;
}

}  // namespace tracer
