#include "history/record.hpp"

#include <zlib.h>

namespace weft::history {
namespace {

constexpr std::size_t checksum_bytes = 4;

constexpr std::size_t plain_counts_in(Tier tier) {
  return holds_traffic(tier) ? std::size_t{bytes_milliseconds} : error_kinds;
}

std::string checksum_of(std::string_view bytes) {
  const uLong sum = crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
  std::string text;
  for (std::size_t i = 0; i < checksum_bytes; ++i) text += static_cast<char>(sum >> (8 * i));
  return text;
}

void put_varint(std::string& bytes, std::uint64_t value) {
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  bytes += static_cast<char>(value);
}

bool take_varint(const char*& next, const char* end, std::uint64_t& value) {
  value = 0;
  for (unsigned shift = 0; shift < 64 && next != end; shift += 7) {
    const auto byte = static_cast<std::uint8_t>(*next++);
    value |= std::uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return true;
  }
  return false;
}

// Makes a difference of either sign a small number.
constexpr std::uint64_t zigzag(std::uint64_t step) { return (step << 1) ^ (0 - (step >> 63)); }
constexpr std::uint64_t unzigzag(std::uint64_t coded) { return (coded >> 1) ^ (0 - (coded & 1)); }

}  // namespace

void RecordPacker::add(LinkId link, const Counts& counts) {
  const std::size_t width = counts_in(tier_);
  Counts coded = counts;
  std::uint64_t head = std::uint64_t{link - last_link_ - 1} << width;
  for (std::size_t i = 0; i < width; ++i) {
    if (i >= plain_counts_in(tier_)) coded[i] = zigzag(counts[i] - last_[i]);
    if (coded[i] != 0) head |= std::uint64_t{1} << i;
  }
  put_varint(bytes_, head);
  for (std::size_t i = 0; i < width; ++i) {
    if (coded[i] != 0) put_varint(bytes_, coded[i]);
  }
  last_link_ = link;
  last_ = counts;
}

std::string RecordPacker::finish() && {
  bytes_ += checksum_of(bytes_);
  return std::move(bytes_);
}

bool unpack_record(Tier tier, std::string_view bytes, LinkId last_link,
                   const std::function<void(LinkId, const Counts&)>& visit) {
  if (bytes.size() < checksum_bytes) return false;
  const std::string_view entries = bytes.substr(0, bytes.size() - checksum_bytes);
  if (!bytes.ends_with(checksum_of(entries))) return false;

  const std::size_t width = counts_in(tier);
  const std::size_t plain = plain_counts_in(tier);
  const char* const end = entries.data() + entries.size();
  std::uint64_t link = 0;
  Counts counts{};
  for (const char* next = entries.data(); next != end;) {
    std::uint64_t head = 0;
    if (!take_varint(next, end, head)) return false;
    link += (head >> width) + 1;
    if (link > last_link) return false;
    for (std::size_t i = 0; i < width; ++i) {
      std::uint64_t coded = 0;
      if ((head >> i & 1) != 0 && !take_varint(next, end, coded)) return false;
      counts[i] = i < plain ? coded : counts[i] + unzigzag(coded);
    }
    visit(static_cast<LinkId>(link), counts);
  }
  return true;
}

}  // namespace weft::history
