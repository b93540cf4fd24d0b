// Gives each host of a switchless cluster one IPv4 address of its own, and each cable a network.
// The plan depends only on its inputs, and not on their order, so every host computes the same.
#pragma once

#include <array>
#include <map>
#include <string>
#include <vector>

#include "fabric/fabric.hpp"

namespace weft::ipoib {

struct Ipv4Network {
  std::uint32_t base{};
  unsigned length{};

  bool operator==(const Ipv4Network&) const = default;
  [[nodiscard]] std::uint64_t size() const { return std::uint64_t{1} << (32 - length); }
  [[nodiscard]] bool contains(std::uint32_t address) const { return address - base < size(); }
};

std::string dotted(std::uint32_t address);
std::string to_string(const Ipv4Network& network);
// Throws Error, unless it is a network of a size that can be planned.
Ipv4Network parse_network(const std::string& text);

// The addresses that are set up already, by port GUID. A host's own address is listed under any of
// its ports.
using AddressesInUse = std::map<Guid, std::vector<std::uint32_t>>;

struct AddressPlan {
  static constexpr unsigned cable_length = 30;

  struct Host {
    std::string name;  // safe to print
    std::uint32_t address{};
  };
  struct End {
    std::size_t host{};  // an index in `hosts`
    PortId port{};
    std::uint32_t address{};
  };
  struct Cable {
    Ipv4Network network;
    std::array<End, 2> ends;
  };

  Ipv4Network network;
  Ipv4Network host_network;  // the part that has the hosts' own addresses
  std::vector<Host> hosts;   // in natural order of their names
  std::vector<Cable> cables;
};

// Plans the cables that join two hosts. Throws Error if there are none, or they do not fit.
AddressPlan plan_addresses(const Fabric& cabling, Ipv4Network network,
                           const AddressesInUse& in_use);

}  // namespace weft::ipoib
