// SRP storage targets, found through the SA and device management.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "mad/field.hpp"
#include "mad/local_ports.hpp"

namespace weft::srp {

struct Controller {
  Guid guid{};
  std::uint16_t io_class{};
  std::uint32_t largest_send{};
  unsigned service_count{};
  std::string name;  // made up by the target
};

struct Service {
  std::string id_extension;  // hex digits, as the target wrote them
  std::uint64_t id{};
};

// One way to log in: a service of a controller, through one port and partition.
struct Target {
  std::string node;  // its description, made up by the target
  Lid lid{};
  Gid gid;
  PKey pkey{};
  Controller controller;
  Service service;
};

struct Findings {
  std::vector<Target> targets;
  std::vector<Problem> problems;  // of ports that promise device management and fail to give it
};

// Throws Error if the port or the SA cannot be used.
Findings find_targets(const mad::LocalPort& port);

// These take an attribute's bytes.
std::vector<unsigned> present_slots(mad::Bytes unit_info);
Controller decode_controller(mad::Bytes profile);
// Leaves out what is not SRP, and names that are more than hex digits: they go to the kernel.
std::vector<Service> decode_services(mad::Bytes entries, unsigned count);

// What ib_srp's add_target file takes. `immediate_bytes` is the most data that this host's ib_srp
// puts into a command.
std::string connection_string(const Target& target, std::uint64_t immediate_bytes);

}  // namespace weft::srp
