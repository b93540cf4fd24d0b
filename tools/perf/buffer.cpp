#include "tools/perf/buffer.hpp"

#include <algorithm>
#include <cstring>

namespace weft::perf {
namespace {

constexpr std::size_t cache_line = 64;

std::size_t round_up(std::size_t bytes, std::size_t unit) {
  return (bytes + unit - 1) / unit * unit;
}

std::size_t slots_of(const Test& test, std::size_t stride) {
  if (test.measure == Measure::integrity) return test.depth;
  if (test.measure == Measure::latency) return 1;
  // An adapter is slow to write one cache line over and over.
  return std::clamp<std::size_t>(BufferLayout::page / stride, 1, test.depth);
}

// SplitMix64.
std::uint64_t scrambled(std::uint64_t value) {
  value += 0x9E37'79B9'7F4A'7C15;
  value = (value ^ value >> 30) * 0xBF58'476D'1CE4'E5B9;
  value = (value ^ value >> 27) * 0x94D0'49BB'1331'11EB;
  return value ^ value >> 31;
}

std::uint64_t word_at(std::uint64_t seed, std::size_t offset) {
  return scrambled(scrambled(seed) + offset);
}

}  // namespace

BufferLayout::BufferLayout(const Test& test)
    : stride_{round_up(test.size, cache_line)},
      slots_{slots_of(test, stride_)},
      area_bytes_{round_up(stride_ * slots_ * test.queue_pairs, page)} {}

std::size_t memory_needed(const Test& test) {
  constexpr std::size_t queues_per_message = 2048;
  return BufferLayout{test}.bytes() + queues_per_message * test.depth * test.queue_pairs +
         (test.measure == Measure::latency ? most_latency_samples * sizeof(Duration) : 0);
}

void fill_pattern(std::span<std::uint8_t> bytes, std::uint64_t seed, bool inverted) {
  for (std::size_t at = 0; at < bytes.size(); at += 8) {
    const std::uint64_t word = inverted ? ~word_at(seed, at) : word_at(seed, at);
    std::memcpy(&bytes[at], &word, std::min(sizeof word, bytes.size() - at));
  }
}

std::size_t first_difference(std::span<const std::uint8_t> bytes, std::uint64_t seed) {
  for (std::size_t at = 0; at < bytes.size(); at += 8) {
    const std::uint64_t word = word_at(seed, at);
    const auto* expected = reinterpret_cast<const std::uint8_t*>(&word);
    for (std::size_t i = 0; i < std::min(sizeof word, bytes.size() - at); ++i) {
      if (bytes[at + i] != expected[i]) return at + i;
    }
  }
  return bytes.size();
}

std::uint64_t pattern_word(std::uint64_t seed) { return word_at(seed, 0); }

}  // namespace weft::perf
