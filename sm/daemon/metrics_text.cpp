#include "sm/daemon/metrics_text.hpp"

#include <new>

#include <zlib.h>

#include "discovery/metrics.hpp"

namespace weft::weftd {
namespace {

constexpr std::size_t piece_bytes = 96 << 10;
constexpr int raw_deflate = -MAX_WBITS;

// zlib does not write to its input, but says so only with a macro that a unity build would share.
z_stream stream_between(std::string_view in, std::string& out) {
  return {.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(in.data())),
          .avail_in = static_cast<uInt>(in.size()),
          .next_out = reinterpret_cast<Bytef*>(out.data()),
          .avail_out = static_cast<uInt>(out.size())};
}

using AddPort = std::function<void(discovery::Metrics&, PortId, const discovery::Labels&)>;

PortMetrics metrics_in_pieces(std::string_view subnet, const Fabric& fabric, const AddPort& add) {
  PortMetrics all;
  discovery::Metrics metrics;
  const auto take_lines = [&](std::size_t least_bytes) {
    for (auto& [name, family] : metrics.families()) {
      if (family.lines.size() < least_bytes) continue;
      std::vector<TextPiece>& pieces = all[name];
      if (pieces.empty()) pieces.push_back(deflate_piece(family.heading));
      pieces.push_back(deflate_piece(family.lines));
      family.lines.clear();
    }
  };
  discovery::for_each_labelled_port(subnet, fabric,
                                    [&](PortId port, const discovery::Labels& labels) {
                                      add(metrics, port, labels);
                                      take_lines(piece_bytes);
                                    });
  take_lines(1);
  return all;
}

}  // namespace

TextPiece deflate_piece(std::string_view text) {
  constexpr int default_memory_level = 8;
  // Deflate never adds this much, even with the empty block that ends the piece on a whole byte.
  std::string out(text.size() + text.size() / 4 + 64, '\0');
  z_stream stream = stream_between(text, out);
  const auto crc = static_cast<std::uint32_t>(::crc32(0, stream.next_in, stream.avail_in));
  if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, raw_deflate, default_memory_level,
                   Z_DEFAULT_STRATEGY) != Z_OK) {
    throw std::bad_alloc{};
  }
  ::deflate(&stream, Z_SYNC_FLUSH);
  ::deflateEnd(&stream);
  return {std::make_shared<const std::string>(out, 0, stream.total_out), text.size(), crc};
}

std::string inflate_piece(const TextPiece& piece) {
  std::string text(piece.size, '\0');
  z_stream stream = stream_between(*piece.deflated, text);
  if (inflateInit2(&stream, raw_deflate) != Z_OK) throw std::bad_alloc{};
  ::inflate(&stream, Z_SYNC_FLUSH);
  ::inflateEnd(&stream);
  return text;
}

// RFC 1952: deflate, no flags, no time, made on Unix.
std::string gzip_header() { return {'\x1f', '\x8b', 8, 0, 0, 0, 0, 0, 0, 3}; }

std::string gzip_trailer(const std::vector<TextPiece>& pieces) {
  uLong crc = 0;
  uLong size = 0;
  for (const TextPiece& piece : pieces) {
    crc = ::crc32_combine(crc, piece.crc, static_cast<z_off_t>(piece.size));
    size += piece.size;
  }
  std::string trailer{3, 0};  // the last block, which is empty
  for (const uLong word : {crc, size}) {
    for (const int shift : {0, 8, 16, 24}) trailer += static_cast<char>(word >> shift);
  }
  return trailer;
}

PortMetrics link_metrics(std::string_view subnet, const Fabric& fabric) {
  return metrics_in_pieces(subnet, fabric, [&](auto& metrics, PortId port, const auto& labels) {
    discovery::add_link_metrics(metrics, labels, fabric, port);
  });
}

PortMetrics counter_metrics(std::string_view subnet, const discovery::CounterSample& sample) {
  return metrics_in_pieces(subnet, *sample.fabric,
                           [&](auto& metrics, PortId port, const auto& labels) {
                             const discovery::PortSample* read = sample.find(port);
                             if (read == nullptr) return;
                             discovery::add_counter_metrics(metrics, labels, read->counters());
                           });
}

}  // namespace weft::weftd
