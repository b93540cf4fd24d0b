// The text of the metrics, kept in compressed pieces, as a large fabric's is bigger than all the
// rest of weftd. Each piece is whole deflate blocks that refer to no other, so any choice of them
// makes one gzip stream without being compressed again.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "discovery/counter_sample.hpp"

namespace weft::weftd {

struct TextPiece {
  std::shared_ptr<const std::string> deflated;
  std::size_t size{};  // and the CRC-32, of the text
  std::uint32_t crc{};
};

TextPiece deflate_piece(std::string_view text);
std::string inflate_piece(const TextPiece& piece);

// What goes before and after the pieces in a gzip stream.
std::string gzip_header();
std::string gzip_trailer(const std::vector<TextPiece>& pieces);

// One subnet's lines of each metric, by its name. The first piece is the metric's heading.
using PortMetrics = std::map<std::string, std::vector<TextPiece>>;

PortMetrics link_metrics(std::string_view subnet, const Fabric& fabric);
PortMetrics counter_metrics(std::string_view subnet, const discovery::CounterSample& sample);

}  // namespace weft::weftd
