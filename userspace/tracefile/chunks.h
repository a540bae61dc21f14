// The container: a header, then compressed and checksummed chunks.
#pragma once

#include <zstd.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "base/unique_fd.h"

namespace tracer {

constexpr uint32_t kFormatVersion = 1;

enum class ChunkKind : uint32_t { kProfileUpdate = 1, kCalls = 2 };

std::string FileHeader();

class ChunkEncoder {
 public:
  ChunkEncoder();

  // The chunk as it goes into the file. The result lasts until the next call.
  absl::StatusOr<absl::string_view> Encode(ChunkKind kind, absl::string_view message);

 private:
  std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> compressor_;
  std::string chunk_;
};

struct ChunkLocation {
  ChunkKind kind{};
  uint64_t offset = 0;
  uint32_t stored_bytes = 0;

  uint64_t end() const;
};

class ChunkReader {
 public:
  // Checks the header. Errors name `path`.
  static absl::StatusOr<ChunkReader> Open(const std::string& path);

  // The first whole chunk, or the one after `previous`. Nothing at the end of the file, wherever
  // it was cut. DataLoss for damage.
  absl::StatusOr<std::optional<ChunkLocation>> Next(
      const std::optional<ChunkLocation>& previous) const;
  absl::StatusOr<std::string> Read(const ChunkLocation& chunk) const;

  absl::Status DamageAt(uint64_t offset, absl::string_view what) const;

 private:
  ChunkReader(std::string path, UniqueFd file, uint64_t size)
      : path_(std::move(path)), file_(std::move(file)), size_(size) {}

  std::string path_;
  UniqueFd file_;
  uint64_t size_;
};

}  // namespace tracer
