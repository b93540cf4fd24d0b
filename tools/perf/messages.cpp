#include "tools/perf/messages.hpp"

#include <nlohmann/json.hpp>

// These are found by the namespace of the type, so the wire's names are the fields' names:
// renaming one needs a new protocol_version.
#define WEFT_PERF_FIELDS NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE

namespace weft {
WEFT_PERF_FIELDS(Gid, prefix, interface_id)
WEFT_PERF_FIELDS(Problem, code, place, fault, cure)
WEFT_PERF_FIELDS(PcieLink, generation, lanes)
WEFT_PERF_FIELDS(PcieSlot, running, supported)
}  // namespace weft

namespace weft::perf {

WEFT_PERF_FIELDS(Test, operation, measure, size, depth, queue_pairs, both_ways, milliseconds)
WEFT_PERF_FIELDS(Latency, least, median, p99, p999, most)
WEFT_PERF_FIELDS(Outcome, messages, seconds, latency)
WEFT_PERF_FIELDS(GidEntry, index, gid, roce_version)
WEFT_PERF_FIELDS(RdmaPort, adapter, number, transport, active, holds_address, needs_global_route,
                 atomics, reads, lid, sm_lid, mtu, rate, slot, gids, pkeys)
WEFT_PERF_FIELDS(HostPorts, name, address, ports)
WEFT_PERF_FIELDS(Wishes, method, pkey, roce_version, gid_index, mtu, sl, traffic_class)
WEFT_PERF_FIELDS(End, host, port, gid, pkey_index)
WEFT_PERF_FIELDS(Path, method, client, server, mtu, sl, traffic_class)
WEFT_PERF_FIELDS(Hello, host, challenge)
WEFT_PERF_FIELDS(Request, test, path)
WEFT_PERF_FIELDS(Offer, address, key, first_sequence, queue_pairs, cm_port)
WEFT_PERF_FIELDS(Ready, more)
WEFT_PERF_FIELDS(Order, target, test, wishes, proof)
WEFT_PERF_FIELDS(Result, test, path, forward, backward)

namespace {

constexpr std::array<std::string_view, std::variant_size_v<Message>> message_names{
    "hello", "request", "offer", "ready", "outcome", "order", "result", "problem"};

template <std::size_t Index = 0>
Message message_named(std::string_view name, const nlohmann::json& body) {
  if constexpr (Index == message_names.size()) {
    throw std::invalid_argument{"unknown message"};
  } else {
    if (name == message_names[Index]) return body.get<std::variant_alternative_t<Index, Message>>();
    return message_named<Index + 1>(name, body);
  }
}

bool refuse_deep_nesting(int depth, nlohmann::json::parse_event_t, nlohmann::json&) {
  if (depth > 16) throw std::invalid_argument{"nested too deeply"};
  return true;
}

}  // namespace

std::string encode(const Message& message) {
  nlohmann::json line{{"weft_perf", protocol_version}, {"type", message_names[message.index()]}};
  std::visit([&](const auto& body) { line["body"] = body; }, message);
  return line.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

Message decode(std::string_view line, const std::string& peer) {
  unsigned version{};
  try {
    const auto json = nlohmann::json::parse(line, refuse_deep_nesting);
    json.at("weft_perf").get_to(version);
    if (version == protocol_version) {
      return message_named(json.at("type").get<std::string>(), json.at("body"));
    }
  } catch (const std::exception&) {
    throw Error{{"not-weft-perf", peer, "does not speak weft perf's protocol",
                 "Check that `weft perf` is what runs there, on this TCP port."}};
  }
  throw Error{{"wrong-version", peer,
               fmt::format("speaks version {} of weft perf's protocol, not version {}", version,
                           protocol_version),
               "Install the same release of Weft on both hosts."}};
}

}  // namespace weft::perf

#undef WEFT_PERF_FIELDS
