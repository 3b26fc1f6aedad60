#include "module/containers.hpp"

#include <lz4.h>
#include <zlib.h>
#include <zstd.h>

#include <algorithm>
#include <charconv>
#include <new>

#include "module/bytes.hpp"
#include "module/code_object.hpp"

namespace reprise {
namespace {

using Bytes = std::span<const std::byte>;

constexpr std::string_view kBundleMagic = "__CLANG_OFFLOAD_BUNDLE__";
constexpr std::string_view kCompressedBundleMagic = "CCOB";
constexpr std::string_view kFatbinMagic = "\x50\xed\x55\xba";
constexpr std::uint64_t kMaxUnpackedBytes = 0x7fff'ffff;
constexpr std::uint64_t kMaxBundleParts = 4096;
constexpr std::size_t kLongestPartName = 1024;

enum class Compression { zlib, zstd, lz4 };

/// The limit on a file's total unpacked size. Code compresses far less than this, but a table of mostly zeros can
/// compress more.
std::uint64_t allowance_for(Bytes file) { return (std::uint64_t{256} << 20) + 1000 * file.size(); }

SharedBytes unpack(Compression method, Bytes packed, std::uint64_t size, std::uint64_t& allowance) {
  if (size > kMaxUnpackedBytes || packed.size() > kMaxUnpackedBytes) {
    fail(ErrorCode::invalid_argument, "the compressed code is damaged, or unpacks to 2 GiB or more");
  }
  if (size > allowance) {
    fail(ErrorCode::invalid_argument,
         "the compressed code is damaged, or unpacks to more than 256 MiB plus 1,000 times its size; build it without "
         "compression");
  }
  allowance -= size;
  // Not zero-filled, so that a corrupt, huge size costs no time.
  const std::shared_ptr<std::byte[]> buffer{new (std::nothrow) std::byte[size]};
  if (!buffer) fail(ErrorCode::out_of_memory, "no host memory to unpack {} bytes of code", size);
  bool is_whole = false;
  if (method == Compression::zstd) {
    is_whole = ZSTD_decompress(buffer.get(), size, packed.data(), packed.size()) == size;
  } else if (method == Compression::lz4) {
    is_whole = LZ4_decompress_safe(text_of(packed).data(), reinterpret_cast<char*>(buffer.get()),
                                   static_cast<int>(packed.size()), static_cast<int>(size)) == static_cast<int>(size);
  } else {
    uLongf written = size;
    is_whole = uncompress(reinterpret_cast<Bytef*>(buffer.get()), &written,
                          reinterpret_cast<const Bytef*>(packed.data()), packed.size()) == Z_OK &&
               written == size;
  }
  if (!is_whole) fail(ErrorCode::invalid_argument, "the compressed code is truncated or damaged");
  return {{buffer.get(), size}, buffer};
}

/// From "hipv4-amdgcn-amd-amdhsa--gfx90a:xnack+". Older tools leave out the triple's empty fourth part.
std::string target_in(std::string_view id) {
  if (const std::size_t at = id.find("--"); at != std::string_view::npos && at + 2 < id.size()) {
    id.remove_prefix(at + 2);
  }
  const std::size_t processor = id.find("-gfx");
  return std::string{processor != std::string_view::npos ? id.substr(processor + 1) : id};
}

std::vector<Variant> read_bundle(const SharedBytes& bundle) {
  const ByteReader whole{bundle.bytes, "offload bundle"};
  if (!text_of(bundle.bytes).starts_with(kBundleMagic)) whole.fail_damaged();
  ByteReader reader = whole.at(kBundleMagic.size());
  std::vector<Variant> variants;
  auto count = reader.take<std::uint64_t>();
  if (count > kMaxBundleParts) {
    fail(ErrorCode::invalid_argument, "the offload bundle is damaged, or has more than {} parts", kMaxBundleParts);
  }
  // Parts that overlap would have the same bytes read many times.
  ByteReader unclaimed = whole;
  for (; count > 0; --count) {
    const auto offset = reader.take<std::uint64_t>();
    const auto size = reader.take<std::uint64_t>();
    const std::string_view id = text_of(reader.take(reader.take<std::uint64_t>()));
    if (id.empty() || id.size() > kLongestPartName) whole.fail_damaged();
    if (id.starts_with("host-")) continue;
    unclaimed.take(size);
    variants.push_back({target_in(id), {whole.at(offset).take(size), bundle.owner}});
  }
  return variants;
}

std::vector<Variant> read_compressed_bundle(Bytes image) {
  ByteReader reader = ByteReader{image, "compressed offload bundle"}.at(kCompressedBundleMagic.size());
  const auto version = reader.take<std::uint16_t>();
  const auto method = reader.take<std::uint16_t>();
  if (version < 1 || version > 3 || method > 1) {
    fail(ErrorCode::unsupported,
         "the offload bundle has compression format {} and method {}; Reprise reads formats 1 to 3, with zlib or zstd. "
         "Build it with --no-offload-compress",
         version, method);
  }
  const auto take_size = [&]() -> std::uint64_t {
    return version == 3 ? reader.take<std::uint64_t>() : reader.take<std::uint32_t>();
  };
  const std::uint64_t total = version == 1 ? image.size() : take_size();
  const std::uint64_t size = take_size();
  reader.take<std::uint64_t>();  // a hash, which names the bundle
  const Bytes packed = reader.take(total - (image.size() - reader.left()));
  std::uint64_t allowance = allowance_for(image);
  return read_bundle(unpack(method == 0 ? Compression::zlib : Compression::zstd, packed, size, allowance));
}

// NVIDIA does not document a fatbin's entries. The tests check this against the output of its own tool.
struct FatbinEntry {
  static constexpr std::uint16_t kPtx = 1, kCubin = 2;
  static constexpr std::uint64_t kLz4 = 0x2000, kZstd = 0x8000, kOneChip = 0x10'0000, kOneFamily = 0x20'0000;

  std::uint16_t kind, version;
  std::uint32_t header_size;
  std::uint64_t padded_size;
  std::uint32_t packed_size, options_offset, code_version, architecture, name_offset, name_size;
  std::uint64_t flags, reserved, unpacked_size;
};

std::vector<Variant> read_fatbin(Bytes image) {
  const ByteReader whole{image, "fatbin"};
  ByteReader reader{whole.at(whole.at(6).take<std::uint16_t>()).take(whole.at(8).take<std::uint64_t>()), "fatbin"};
  std::vector<Variant> variants;
  std::uint64_t allowance = allowance_for(image);
  while (reader.left() > 0) {
    const auto entry = reader.take<FatbinEntry>();
    reader.take(entry.header_size - sizeof entry);
    const auto has = [&](std::uint64_t flag) { return (entry.flags & flag) != 0; };
    SharedBytes code{reader.take(entry.padded_size)};
    if (entry.kind != FatbinEntry::kPtx && entry.kind != FatbinEntry::kCubin) continue;
    if (has(FatbinEntry::kLz4 | FatbinEntry::kZstd)) {
      code = unpack(has(FatbinEntry::kZstd) ? Compression::zstd : Compression::lz4,
                    ByteReader{code.bytes, "fatbin"}.take(entry.packed_size), entry.unpacked_size, allowance);
    }
    const char* suffix = has(FatbinEntry::kOneChip) ? "a" : has(FatbinEntry::kOneFamily) ? "f" : "";
    variants.push_back(
        {fmt::format("{}_{}{}", entry.kind == FatbinEntry::kPtx ? "compute" : "sm", entry.architecture, suffix), code});
  }
  return variants;
}

/// 90 for "sm_90a".
int number_in(std::string_view target) {
  target.remove_prefix(target.find('_') + 1);
  std::uint16_t number = 0;
  std::from_chars(target.data(), target.data() + target.size(), number);
  return number;
}

/// A score: higher is better, and 0 means that the code cannot run. A cubin runs on later chips of its generation, and
/// PTX on any later chip.
int nvidia_fitness(std::string_view target, int chip) {
  const bool is_cubin = target.starts_with("sm_");
  const int built = number_in(target);
  if ((!is_cubin && !target.starts_with("compute_")) || built > chip) return 0;
  if (target.ends_with('a') && built != chip) return 0;
  if ((is_cubin || target.ends_with('f')) && built / 10 != chip / 10) return 0;
  return (is_cubin ? 1'000'000 : 0) + 2 * built + (target.ends_with('a') ? 1 : 0);
}

int amd_fitness(std::string_view target, std::string_view chip) {
  // Each generic target, and how the names of its processors begin.
  constexpr std::pair<std::string_view, std::string_view> kFamilies[] = {
      {"gfx9-generic", "gfx900"},    {"gfx9-generic", "gfx902"},  {"gfx9-generic", "gfx904"},
      {"gfx9-generic", "gfx906"},    {"gfx9-generic", "gfx909"},  {"gfx9-generic", "gfx90c"},
      {"gfx9-4-generic", "gfx94"},   {"gfx9-4-generic", "gfx95"}, {"gfx10-1-generic", "gfx101"},
      {"gfx10-3-generic", "gfx103"}, {"gfx11-generic", "gfx110"}, {"gfx11-generic", "gfx115"},
      {"gfx11-7-generic", "gfx117"}, {"gfx12-generic", "gfx120"}, {"gfx12-5-generic", "gfx125"},
      {"gfx13-generic", "gfx13"}};
  const std::string_view processor = target.substr(0, target.find(':'));
  if (processor == chip) return 2;
  const auto covers = [&](const auto& family) { return family.first == processor && chip.starts_with(family.second); };
  return std::ranges::any_of(kFamilies, covers) ? 1 : 0;
}

}  // namespace

std::vector<Variant> variants_of(Bytes image) {
  if (image.empty()) fail(ErrorCode::invalid_argument, "the code object is empty");
  const std::string_view text = text_of(image);
  if (text.starts_with(kBundleMagic)) return read_bundle({image});
  if (text.starts_with(kCompressedBundleMagic)) return read_compressed_bundle(image);
  if (text.starts_with(kFatbinMagic)) return read_fatbin(image);
  if (text.starts_with(kByteOrderMark)) image = image.subspan(kByteOrderMark.size());
  return {{target_of(image), {image}}};
}

std::vector<Variant> variants_for(std::string_view architecture, std::vector<Variant> variants) {
  const auto fitness = [&](const Variant& variant) {
    if (variant.target.empty()) return 1;
    return architecture.starts_with("sm_") ? nvidia_fitness(variant.target, number_in(architecture))
                                           : amd_fitness(variant.target, architecture);
  };
  std::erase_if(variants, [&](const Variant& variant) { return fitness(variant) <= 0; });
  std::ranges::stable_sort(variants, std::greater{}, fitness);
  return variants;
}

}  // namespace reprise
