// Asking a server for a test. Each test has a connection, and queue pairs, of its own.
#pragma once

#include <functional>

#include "mad/local_ports.hpp"
#include "tools/perf/messages.hpp"

namespace weft::perf {

// How this host takes part, as a client or as a server.
struct LocalSettings {
  mad::PortChoice ports;
  std::string address;  // empty for any
  Duration patience = 10s;
  std::string token;
};

// These throw Error.
Result run_test(const LocalSettings& local, const std::string& target, const Test& test,
                const Wishes& wishes);
// Has the server at `source` run the test as a client.
Result order_test(const LocalSettings& local, const std::string& source, Order order);
Hello greet_server(const LocalSettings& local, const std::string& target);

// Whether a failure is a finding about the network, as against being unable to look.
bool is_finding(const Problem& problem);

// The smallest size that is lost, given one that passes (or 0) and one that is lost.
std::uint32_t smallest_lost_size(std::uint32_t passing, std::uint32_t lost,
                                 const std::function<bool(std::uint32_t)>& passes);

}  // namespace weft::perf
