#include "tools/cli/cluster_source.hpp"

#include <algorithm>

#include "tools/cli/daemon_target.hpp"

namespace weft {
namespace {

std::vector<cluster::AgedRecord> records_in_reply(const std::string& line) {
  const control::Reply reply = control::decode_reply(line);
  if (reply.error && reply.error->code != "bad-message") throw Error{*reply.error};
  const Json document = Json::parse(line);
  const auto part = JsonReader{document}.find("cluster");
  auto records = part ? cluster::read_records(*part) : std::nullopt;
  if (records) return std::move(records->records);
  throw Error{{"bad-message", "weftd", "is of a version that cannot tell this weft of the cluster",
               "If Weft has been upgraded, restart weftd."}};
}

// A host may run a weftd for each port, and each knows its own side of the cluster.
std::vector<cluster::AgedRecord> ask_for_records(const std::string& socket, Duration timeout) {
  std::vector<cluster::AgedRecord> all;
  for (const std::string& line : control::ask_each(
           socket.empty() ? default_daemon_socket() : socket, {.command = "cluster"}, timeout)) {
    for (cluster::AgedRecord& record : records_in_reply(line)) {
      const auto known = std::ranges::find(
          all, record.host.id, [](const cluster::AgedRecord& one) { return one.host.id; });
      if (known == all.end()) {
        all.push_back(std::move(record));
      } else if (record.local || (!known->local && record.host.sequence > known->host.sequence)) {
        *known = std::move(record);
      }
    }
  }
  if (all.empty()) {
    throw Error{{"no-cluster", "this host", "has no cable that leads straight to another host",
                 "On a switched fabric every host sees the whole subnet, so leave out --cluster."}};
  }
  return all;
}

}  // namespace

cluster::Cluster read_cluster(const std::string& socket, const NameMap& names) {
  std::vector<cluster::AgedRecord> records = ask_for_records(socket, 10s);
  const auto rename = [&](cluster::End& end) {
    const auto name = names.find(end.node.node_guid);
    if (name != names.end()) end.description = end.given_name = name->second;
  };
  for (cluster::AgedRecord& record : records) {
    for (cluster::PortRecord& port : record.host.ports) {
      rename(port.near);
      if (port.far) rename(*port.far);
    }
  }
  return cluster::assemble(records);
}

std::optional<cluster::Cluster> cluster_if_any(const std::string& socket) try {
  return cluster::assemble(ask_for_records(socket, 3s));
} catch (const Error&) {
  return std::nullopt;
}

}  // namespace weft
