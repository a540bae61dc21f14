#include "tracefile/chunks.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <array>
#include <bit>
#include <cstring>

#include "absl/strings/str_format.h"
#include "base/limits.h"
#include "base/status.h"
#include "base/units.h"

namespace tracer {
namespace {

static_assert(std::endian::native == std::endian::little,
              "headers are written as they are in memory");

constexpr std::array<char, 8> kMagic = {'\x89', 'T', 'R', 'A', 'C', 'E', 'R', '\n'};

// Level 1 keeps up with the kernel on one core. Higher levels gain little on timings.
constexpr int kCompressionLevel = 1;

struct Header {
  std::array<char, 8> magic = kMagic;
  uint32_t version = kFormatVersion;
};

struct ChunkHeader {
  uint32_t kind = 0;
  uint32_t stored_bytes = 0;
  uint32_t check = 0;  // Tells a damaged size from a file that was cut.

  uint32_t ExpectedCheck() const { return ~(kind ^ stored_bytes); }
};

// A frame that zstd skips. It keeps very regular data within what readers agree to unpack.
size_t WritePadding(uint32_t bytes, char* to) {
  const std::array<uint32_t, 2> header = {ZSTD_MAGIC_SKIPPABLE_START, bytes};
  std::memcpy(to, header.data(), sizeof(header));
  std::memset(to + sizeof(header), 0, bytes);
  return sizeof(header) + bytes;
}

bool ReadAt(int fd, uint64_t offset, void* to, size_t size) {
  return pread(fd, to, size, static_cast<off_t>(offset)) == static_cast<ssize_t>(size);
}

}  // namespace

std::string FileHeader() {
  const Header header;
  return {reinterpret_cast<const char*>(&header), sizeof(header)};
}

ChunkEncoder::ChunkEncoder() : compressor_(ZSTD_createCCtx(), ZSTD_freeCCtx) {
  ZSTD_CCtx_setParameter(compressor_.get(), ZSTD_c_compressionLevel, kCompressionLevel);
  ZSTD_CCtx_setParameter(compressor_.get(), ZSTD_c_checksumFlag, 1);
}

absl::StatusOr<absl::string_view> ChunkEncoder::Encode(ChunkKind kind, absl::string_view message) {
  if (message.size() > kMostUnpackedBytes) {
    return absl::ResourceExhaustedError("the profile is too large for a trace file; select less");
  }
  const size_t bound = ZSTD_compressBound(message.size());
  chunk_.resize(std::max(chunk_.size(), sizeof(ChunkHeader) + bound));
  size_t stored = ZSTD_compress2(compressor_.get(), &chunk_[sizeof(ChunkHeader)], bound,
                                 message.data(), message.size());
  if (ZSTD_isError(stored) != 0) return absl::InternalError(ZSTD_getErrorName(stored));
  if (const size_t least = message.size() / kMostExpansion + 1; stored < least) {
    stored += WritePadding(least - stored, &chunk_[sizeof(ChunkHeader) + stored]);
  }
  ChunkHeader header{.kind = static_cast<uint32_t>(kind),
                     .stored_bytes = static_cast<uint32_t>(stored)};
  header.check = header.ExpectedCheck();
  std::memcpy(chunk_.data(), &header, sizeof(header));
  return absl::string_view(chunk_.data(), sizeof(header) + stored);
}

uint64_t ChunkLocation::end() const { return offset + sizeof(ChunkHeader) + stored_bytes; }

absl::StatusOr<ChunkReader> ChunkReader::Open(const std::string& path) {
  UniqueFd file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status {};
  if (!file.valid() || fstat(file.get(), &status) != 0) {
    return WithRemedy(ErrnoError("cannot read ", path),
                      "name a trace file, or record one with 'sudo tracer ./app'");
  }
  if (S_ISDIR(status.st_mode)) {
    return absl::InvalidArgumentError(absl::StrCat(
        path, " is a folder; name one trace in it, or join them all with 'tracer merge'"));
  }
  Header header;
  if (!ReadAt(file.get(), 0, &header, sizeof(header)) || header.magic != kMagic ||
      header.version == 0) {
    return absl::InvalidArgumentError(
        absl::StrCat(path, " is not a trace file; name one that 'tracer record' wrote"));
  }
  if (header.version > kFormatVersion) {
    return absl::FailedPreconditionError(absl::StrFormat(
        "%s has format version %d, and this tracer reads up to %d; use a newer tracer", path,
        header.version, kFormatVersion));
  }
  return ChunkReader(path, std::move(file), status.st_size);
}

absl::StatusOr<std::optional<ChunkLocation>> ChunkReader::Next(
    const std::optional<ChunkLocation>& previous) const {
  const uint64_t offset = previous ? previous->end() : sizeof(Header);
  ChunkHeader header;
  if (!ReadAt(file_.get(), offset, &header, sizeof(header))) return std::nullopt;
  if (header.check != header.ExpectedCheck()) return DamageAt(offset, "a bad chunk header");
  const ChunkLocation chunk{.kind = static_cast<ChunkKind>(header.kind),
                            .offset = offset,
                            .stored_bytes = header.stored_bytes};
  if (chunk.end() > size_) return std::nullopt;
  return chunk;
}

absl::StatusOr<std::string> ChunkReader::Read(const ChunkLocation& chunk) const {
  if (chunk.stored_bytes > ZSTD_COMPRESSBOUND(kMostUnpackedBytes))
    return DamageAt(chunk.offset, "a bad chunk size");
  std::string stored(chunk.stored_bytes, '\0');
  if (!ReadAt(file_.get(), chunk.offset + sizeof(ChunkHeader), stored.data(), stored.size())) {
    return DamageAt(chunk.offset, "an unreadable chunk");
  }
  const uint64_t size = ZSTD_getFrameContentSize(stored.data(), stored.size());
  if (size >= ZSTD_CONTENTSIZE_ERROR) return DamageAt(chunk.offset, "a chunk of no known size");
  if (size > std::min(kMostUnpackedBytes, kMostExpansion * stored.size())) {
    return DamageAt(chunk.offset,
                    absl::StrCat("a chunk past the limit of ", kMostExpansion,
                                 " times its size or ", FormatBytes(kMostUnpackedBytes)));
  }
  std::string message(size, '\0');
  if (ZSTD_decompress(message.data(), message.size(), stored.data(), stored.size()) != size) {
    return DamageAt(chunk.offset, "a wrong checksum");
  }
  return message;
}

absl::Status ChunkReader::DamageAt(uint64_t offset, absl::string_view what) const {
  return absl::DataLossError(absl::StrFormat(
      "%s is damaged (%s at byte %d), so nothing after that is read; copy or record it again",
      path_, what, offset));
}

}  // namespace tracer
