// An IPv4 or IPv6 socket address, for IPoIB interfaces, RoCE GIDs and rdma_cm.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <netinet/in.h>

#include "ib/ids.hpp"

namespace weft {

class IpAddress {
 public:
  // An IPv4 address in IPv6 form becomes plain IPv4.
  explicit IpAddress(const sockaddr& address);

  // Only "10.0.0.1" and "fd00::1": no name is looked up.
  static std::optional<IpAddress> parse(const std::string& text);
  // Throws Error if the name has no address.
  static std::vector<IpAddress> look_up(const std::string& name);

  [[nodiscard]] int family() const { return storage_.any.sa_family; }
  [[nodiscard]] const sockaddr* get() const { return &storage_.any; }
  [[nodiscard]] sockaddr* get() { return &storage_.any; }
  [[nodiscard]] socklen_t size() const;
  [[nodiscard]] std::uint16_t port() const;
  [[nodiscard]] IpAddress with_port(std::uint16_t port) const;

  // As RoCE makes a GID of it: IPv4 is ::ffff:a.b.c.d.
  [[nodiscard]] Gid as_gid() const;
  // An IPv4 address as a number.
  [[nodiscard]] std::uint32_t ipv4() const { return ntohl(storage_.v4.sin_addr.s_addr); }
  [[nodiscard]] bool is_loopback() const;
  // The address with its host bits cleared.
  [[nodiscard]] IpAddress network(unsigned prefix_length) const;
  [[nodiscard]] std::string text() const;  // without the port

 private:
  union {
    sockaddr_in6 v6;
    sockaddr_in v4;
    sockaddr any;
  } storage_{};
};

}  // namespace weft
