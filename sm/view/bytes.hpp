// Writes and reads the fields of a view message, with the lowest byte of each first.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "ib/attributes.hpp"

namespace weft::view {

class ByteWriter {
 public:
  explicit ByteWriter(std::string& to) : to_{to} {}

  template <typename... Fields>
  void operator()(const Fields&... fields) {
    (put(fields), ...);
  }

  void bytes(std::span<const std::uint8_t> data) {
    to_.append(reinterpret_cast<const char*>(data.data()), data.size());
  }
  void count(std::size_t items) { put(static_cast<std::uint32_t>(items)); }

 private:
  template <typename Number>
  void put(Number number) {
    const auto value = static_cast<std::uint64_t>(number);
    for (unsigned at = 0; at < sizeof(Number); ++at) to_ += static_cast<char>(value >> (8 * at));
  }
  void put(const Block& block) { bytes(block); }
  void put(const PortKey& port) { (*this)(port.node, port.number); }
  void put(const Gid& gid) { (*this)(gid.prefix, gid.interface_id); }

  std::string& to_;
};

// After a failure every field reads as 0, so that a caller need check only at the end.
class ByteReader {
 public:
  explicit ByteReader(std::string_view from) : rest_{from} {}

  template <typename... Fields>
  void operator()(Fields&... fields) {
    (take(fields), ...);
  }

  template <typename Field>
  Field next() {
    Field field{};
    take(field);
    return field;
  }

  std::span<const std::uint8_t> bytes(std::size_t size) {
    if (!require(size <= rest_.size())) return {};
    const std::span data{reinterpret_cast<const std::uint8_t*>(rest_.data()), size};
    rest_.remove_prefix(size);
    return data;
  }

  // A count of items, each of which takes at least so many of the bytes that are left.
  std::size_t count(std::size_t item_size) {
    const std::size_t items = next<std::uint32_t>();
    return require(items <= rest_.size() / item_size) ? items : 0;
  }

  bool require(bool holds) {
    if (!holds) rest_ = {};
    has_failed_ |= !holds;
    return holds;
  }

  [[nodiscard]] bool is_at_end() const { return rest_.empty(); }
  [[nodiscard]] bool has_failed() const { return has_failed_; }

 private:
  template <typename Number>
  void take(Number& number) {
    std::uint64_t value = 0;
    for (unsigned at = 0; const std::uint8_t byte : bytes(sizeof(Number))) {
      value |= std::uint64_t{byte} << (8 * at++);
    }
    number = static_cast<Number>(value);
  }
  void take(Block& block) { std::ranges::copy(bytes(block.size()), block.begin()); }
  void take(PortKey& port) { (*this)(port.node, port.number); }
  void take(Gid& gid) { (*this)(gid.prefix, gid.interface_id); }

  std::string_view rest_;
  bool has_failed_{};
};

}  // namespace weft::view
