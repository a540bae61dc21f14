#include "code/allocators.h"

#include <algorithm>
#include <array>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/text.h"
#include "code/call_graph.h"

namespace tracer {
namespace {

std::optional<AllocatorRole> RoleOfCFunction(absl::string_view name) {
  using enum AllocatorRole;
  static const absl::flat_hash_map<absl::string_view, AllocatorRole> kRoles = {
      {"malloc", kMalloc},
      {"valloc", kMalloc},
      {"pvalloc", kMalloc},
      {"mallocx", kMalloc},
      {"calloc", kCalloc},
      {"memalign", kMemalign},
      {"aligned_alloc", kMemalign},
      {"posix_memalign", kPosixMemalign},
      {"realloc", kRealloc},
      {"rallocx", kRealloc},
      {"free", kFree},
      {"dallocx", kFree},
      {"sdallocx", kFree},
      {"free_sized", kFree},
      {"free_aligned_sized", kFree},
      {"malloc_usable_size", kUsableSize},
      {"sallocx", kUsableSize},
      {"mmap", kMmap},
      {"exit", kExitHandlers},
      {"_Exit", kExit},
      {"_exit", kExit}};
  // jemalloc, as redis and Rust's crate rename it.
  if (!absl::ConsumePrefix(&name, "_rjem_")) absl::ConsumePrefix(&name, "je_");
  const auto found = kRoles.find(name);
  return found == kRoles.end() ? std::nullopt : std::optional(found->second);
}

// These may do the work themselves, or leave it to a C function.
std::optional<AllocatorFunction> AsFunctionOfLanguage(absl::string_view name) {
  using enum AllocatorRole;
  const auto of_rust = [](AllocatorRole role) {
    return AllocatorFunction{.role = role, .family = AllocatorFamily::kRust};
  };
  if (absl::EndsWith(name, "__rust_alloc") || absl::EndsWith(name, "__rust_alloc_zeroed"))
    return of_rust(kMalloc);
  if (absl::EndsWith(name, "__rust_realloc")) return of_rust(kRustRealloc);
  if (absl::EndsWith(name, "__rust_dealloc")) return of_rust(kFree);

  const bool is_array = absl::StartsWith(name, "_Zna") || absl::StartsWith(name, "_Zda");
  const bool is_new = absl::ConsumePrefix(&name, is_array ? "_Znam" : "_Znwm");
  if (!is_new && !absl::ConsumePrefix(&name, is_array ? "_ZdaPv" : "_ZdlPv")) return std::nullopt;
  if (!is_new) absl::ConsumePrefix(&name, "m");
  absl::ConsumePrefix(&name, "St11align_val_t");
  const bool is_nothrow = absl::ConsumePrefix(&name, "RKSt9nothrow_t");
  // Any other is a placement form.
  if (!name.empty()) return std::nullopt;
  return AllocatorFunction{.role = is_new ? kMalloc : kFree,
                           .family = is_array ? AllocatorFamily::kNewArray : AllocatorFamily::kNew,
                           .may_throw = is_new && !is_nothrow};
}

bool IsAllocatorName(absl::string_view symbol) {
  const absl::string_view name = WithoutVersion(symbol);
  const std::optional<AllocatorRole> role = RoleOfCFunction(name);
  return role ? role <= AllocatorRole::kFree : AsFunctionOfLanguage(name).has_value();
}

// Whether it calls another allocator function, itself or through a few helpers.
bool ForwardsToAllocator(const Module& module, uint64_t start, int helpers_left) {
  const absl::StatusOr<FunctionBody> body = FunctionBody::Decode(module, start);
  if (!body.ok()) return false;
  return std::ranges::any_of(body->instructions(), [&](const Instruction& transfer) {
    if (transfer.flow == Flow::kNext || transfer.flow == Flow::kReturn ||
        transfer.flow == Flow::kStop || body->Contains(transfer.target))
      return false;
    const auto [address, import] = DestinationOf(module, transfer);
    const FunctionSymbol* callee = module.symbols().FunctionAt(address.value_or(0));
    if (callee == nullptr) return IsAllocatorName(import);
    return std::ranges::any_of(callee->names, IsAllocatorName) ||
           (helpers_left > 0 && !transfer.IsCall() &&
            ForwardsToAllocator(module, callee->range.start, helpers_left - 1));
  });
}

std::optional<AllocatorFunction> AsAllocatorFunction(const Module& module,
                                                     const FunctionSymbol& symbol,
                                                     absl::string_view name, bool is_static) {
  if (const std::optional<AllocatorRole> role = RoleOfCFunction(name)) {
    // Elsewhere, a private function may have such a name by chance.
    const bool is_renamed = absl::StartsWith(name, "je_") || absl::StartsWith(name, "_rjem_");
    if (symbol.local && !is_static && !is_renamed) return std::nullopt;
    if (role == AllocatorRole::kMmap && module.unwind_table().RangeContaining(symbol.range.start))
      return std::nullopt;
    return AllocatorFunction{&symbol, *role};
  }
  std::optional<AllocatorFunction> function = AsFunctionOfLanguage(name);
  if (!function) return std::nullopt;
  function->symbol = &symbol;
  constexpr int kMostHelpers = 2;
  if (ForwardsToAllocator(module, symbol.range.start, kMostHelpers)) {
    if (function->family == AllocatorFamily::kRust) return std::nullopt;
    function->role =
        function->allocates() ? AllocatorRole::kForwardsNew : AllocatorRole::kForwardsDelete;
  } else if (const FunctionSymbol* twin =
                 module.symbols().FindFunction(absl::StrCat(name, "RKSt9nothrow_t"))) {
    if (function->may_throw) function->nothrow_twin = twin->range.start;
  }
  return function;
}

// Allocators leave for these by a jump, or run them as a thread ends.
bool IsInnerFunction(const FunctionSymbol& symbol) {
  constexpr auto kNames = std::to_array<absl::string_view>(
      {"malloc_default", "free_default", "pages_map", "__libc_malloc_impl", "__libc_malloc2",
       "__libc_free", "_mid_memalign", "_int_free", "sysmalloc", "__malloc_alloc_meta",
       "__malloc_arena_thread_freeres"});
  return std::ranges::any_of(symbol.names, [&](absl::string_view name) {
    name = name.substr(0, name.find('.'));
    absl::ConsumePrefix(&name, "_rjem_");
    absl::ConsumePrefix(&name, "je_");
    // musl's, which has a name that any program might use.
    return std::ranges::count(kNames, name) > 0 ||
           (name == "alloc_slot" && absl::StartsWith(symbol.source_file, "malloc."));
  });
}

// In a static program, where nothing else tells the C library's code.
bool IsStringFunction(absl::string_view name) {
  constexpr auto kPrefixes =
      std::to_array<absl::string_view>({"str", "stp", "mem", "rawmem", "wcs", "wcp", "wmem"});
  absl::ConsumePrefix(&name, "__");
  return StartsWithAny(name, kPrefixes);
}

}  // namespace

ModuleAllocators FindAllocators(const Module& module) {
  ModuleAllocators found;
  // glibc's loader has a small allocator for its own start.
  if (module.IsLoader() && !module.IsCLibrary()) return found;
  const bool is_static = module.IsProgram() && module.file().Interpreter().empty();
  for (const FunctionSymbol& symbol : module.symbols().functions()) {
    if (symbol.cold_part || symbol.resolver) continue;
    std::optional<AllocatorFunction> function;
    for (const absl::string_view name : symbol.names) {
      if (!function)
        function = AsAllocatorFunction(module, symbol, WithoutVersion(name), is_static);
    }
    if (function) found.functions.push_back(*function);
    if (function ? function->is_part_of_allocator() : IsInnerFunction(symbol))
      found.inner_code.push_back(symbol.range);
    if (is_static && IsStringFunction(symbol.names[0])) found.string_code.push_back(symbol.range);
  }
  if (std::ranges::none_of(found.functions, &AllocatorFunction::allocates))
    found.inner_code.clear();
  found.is_allocator_library =
      !module.IsProgram() && !module.IsCLibrary() && module.file().Exports("malloc");
  return found;
}

}  // namespace tracer
