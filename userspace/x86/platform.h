// What ELF files, Linux and language runtimes do in their own way on x86-64.
#pragma once

#include <elf.h>

#include <cstdint>

namespace tracer {

constexpr uint16_t kElfMachine = EM_X86_64;
constexpr uint64_t kPageBytes = 4096;

// The relocation that adds the load address to a pointer.
constexpr uint32_t kRelativeRelocation = R_X86_64_RELATIVE;

// Whether a relocation puts a symbol's address into a slot of the GOT.
constexpr bool FillsGotSlot(uint32_t relocation) {
  return relocation == R_X86_64_JUMP_SLOT || relocation == R_X86_64_GLOB_DAT;
}

constexpr const char* kGlibcLoaderPath = "/lib64/ld-linux-x86-64.so.2";
constexpr const char* kMuslLoaderPath = "/lib/ld-musl-x86_64.so.1";

// The kernel's O_LARGEFILE, which glibc's headers define as 0.
constexpr uint32_t kKernelLargeFileFlag = 0100000;

// The symbols behind libunwind's unw_step.
constexpr const char* kLibunwindLocalStep = "_ULx86_64_step";
constexpr const char* kLibunwindGenericStep = "_Ux86_64_step";

// Every Go program has this function since the register ABI, which keeps the goroutine in r14.
constexpr const char* kMarkOfGoRegisterAbi = "runtime.debugCallV2";

}  // namespace tracer
