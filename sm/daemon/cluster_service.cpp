#include "sm/daemon/cluster_service.hpp"

#include <algorithm>
#include <array>
#include <filesystem>

#include <unistd.h>

#include "base/process.hpp"
#include "base/text.hpp"
#include "cluster/cluster.hpp"
#include "cluster/own_ports.hpp"
#include "control/request_kinds.hpp"
#include "fabric/names.hpp"
#include "health/daemon_verdict.hpp"
#include "host/host_addresses.hpp"
#include "sm/daemon/file_writes.hpp"
#include "sm/daemon/subnet_reports.hpp"
#include "sm/peers/peer_channel.hpp"

namespace weft::weftd {
namespace {

constexpr Duration cluster_tick = 200ms;
constexpr Duration between_cluster_saves = 1s;
constexpr Duration between_address_reads = 2s;
constexpr Duration cluster_save_retry = 30s;
constexpr std::size_t max_cluster_file_bytes = cluster::most_hosts * cluster::max_message_bytes;

WallTime cluster_wall_time() {
  return std::chrono::floor<WallTime::duration>(std::chrono::system_clock::now());
}

// Empty in the lab, whose hosts would all have this machine's name.
std::string kernel_host_name() {
  if (!environment_value("WEFT_LAB").empty()) return "";
  std::array<char, 256> name{};
  ::gethostname(name.data(), name.size() - 1);
  return name.data();
}

cluster::Contact contact_after(std::optional<sm::PeerFailure> failure) {
  if (!failure) return cluster::Contact::answers;
  if (failure == sm::PeerFailure::silent) return cluster::Contact::silent;
  return failure == sm::PeerFailure::untrusted ? cluster::Contact::untrusted
                                               : cluster::Contact::unsupported;
}

bool is_one_cable_between_hosts(const Fabric& fabric) {
  return fabric.switches().empty() && !fabric.cables().empty();
}

struct StoredCluster {
  cluster::Records records;
  WallTime saved;
};

std::optional<StoredCluster> read_cluster_file(const std::string& path) try {
  // Opening a FIFO would block.
  if (std::error_code ignored; !std::filesystem::is_regular_file(path, ignored)) return {};
  const Json document = Json::parse(read_text_file(path, max_cluster_file_bytes));
  const JsonReader file{document};
  auto records = cluster::read_records(file);
  if (!records) return {};
  return StoredCluster{std::move(*records), file["saved"].as<WallTime>()};
} catch (const JsonError&) {
  return {};
} catch (const Error&) {
  return {};
}

}  // namespace

ClusterService::ClusterService(const DaemonContext& context, const ServedPorts& ports)
    : context_{context},
      ports_{ports},
      directory_{ports.loaded()->config.daemon.state_directory},
      exchange_{kernel_host_name(), cluster_wall_time()},
      is_stopped_{ports.loaded()->config.daemon.monitor},
      next_tick_{context.loop},
      next_send_{context.loop} {
  if (!is_stopped_) tick();
}

// Each port has a file, so that its memory follows it whichever daemon serves it, and whenever its
// driver is loaded.
std::string ClusterService::path_for(Guid port) const {
  return fmt::format("{}/cluster/{}.json", directory_, port);
}

void ClusterService::tick() {
  observe();
  if (is_watching_ && context_.loop.now() >= next_addresses_) read_addresses();
  send_due();
  if (exchange_.revision() != saved_revision_ && context_.loop.now() >= next_save_) save();
  next_tick_.set(cluster_tick, [this] { tick(); });
}

// Off the loop, because the kernel's network lock may be held by IPoIB while it waits for this SM.
void ClusterService::read_addresses() {
  next_addresses_ = Time::max();
  const auto found = std::make_shared<Addresses>();
  address_reader_.run([found] { *found = ipoib::addresses_by_port(); },
                      lifetime_.guard([this, found] {
                        addresses_ = std::move(*found);
                        next_addresses_ = context_.loop.now() + between_address_reads;
                      }));
}

void ClusterService::adopt(ServedPort& served) {
  const Guid port = served.local_port().guid;
  served.on_neighbour = lifetime_.guard([this, port](Guid from, const std::string& body) {
    if (is_stopped_) return;
    exchange_.on_message(port, from, body, context_.loop.now());
    next_send_.set({}, [this] { send_due(); });
  });
  const std::string path = path_for(port);
  if (::access(path.c_str(), F_OK) != 0) return;
  const std::optional<StoredCluster> stored = read_cluster_file(path);
  if (!stored) {
    return context_.events.report(
        served.label(), {Severity::warning,
                         {"state-damaged", path, "is damaged, or of a later version of Weft",
                          "The cluster is learnt again from the neighbours." + set_aside(path)}});
  }
  constexpr WallTime::duration longest = std::chrono::years{50};
  exchange_.restore(port, stored->records,
                    std::clamp(cluster_wall_time() - stored->saved, {}, longest),
                    context_.loop.now());
  is_watching_ = true;
}

void ClusterService::observe() {
  const std::vector<ServedPort*> all = ports_.all();
  for (ServedPort* served : all) {
    if (!served->on_neighbour) adopt(*served);
    is_watching_ = is_watching_ || is_one_cable_between_hosts(*served->manager().fabric());
  }
  if (!is_watching_) return;

  std::vector<cluster::PortRecord> seen;
  for (ServedPort* served : all) {
    const Guid guid = served->local_port().guid;
    const cluster::PortRecord* known = exchange_.own_port(guid);
    const sm::Status status = served->manager().status();
    const PortId origin = status.fabric->origin();
    if (origin == no_port || status.fabric->node_of(origin).is_switch()) {
      if (known != nullptr) seen.push_back(*known);
      continue;
    }
    cluster::PortRecord& port =
        seen.emplace_back(cluster::port_as_seen(*status.fabric, status.managers));
    port.adapter = served->local_port().device.adapter;
    if (addresses_) port.addresses = (*addresses_)[guid];
    if (!addresses_ && known != nullptr) port.addresses = known->addresses;
    if (port.switched || served->is_spare()) continue;
    port.health = to_string(status.health);
    port.problems = status.problems;
    std::erase_if(port.problems, health::is_only_a_note);
  }
  exchange_.observe(std::move(seen), context_.loop.now(), cluster_wall_time());
  for (ServedPort* served : all)
    served->set_retired(exchange_.is_retired(served->local_port().guid));
}

void ClusterService::send_due() {
  for (cluster::Exchange::Message& message : exchange_.take_due(context_.loop.now())) {
    const std::vector<ServedPort*> all = ports_.all();
    const auto served = std::ranges::find(
        all, message.from, [](const ServedPort* one) { return one->local_port().guid; });
    sm::AdminCommand command{.kind = sm::AdminCommand::Kind::tell_neighbour,
                             .successor = message.to,
                             .message = std::exchange(message.body, {})};
    const auto on_sent = lifetime_.guard([this, message](const sm::Outcome& outcome) {
      if (is_stopped_) return;
      exchange_.on_sent(message,
                        outcome.refusal ? cluster::Contact::none : contact_after(outcome.unsent),
                        context_.loop.now());
      next_send_.set({}, [this] { send_due(); });
    });
    if (served == all.end()) {
      on_sent(sm::Outcome{.unsent = sm::PeerFailure::silent});
    } else {
      (*served)->execute(std::move(command), on_sent);
    }
  }
}

void ClusterService::save(Stored done) {
  const Time now = context_.loop.now();
  saved_revision_ = exchange_.revision();
  next_save_ = now + between_cluster_saves;
  const cluster::Records records = exchange_.records(now);
  std::vector<std::string> paths;
  for (const ServedPort* served : ports_.all()) {
    const Guid port = served->local_port().guid;
    if (exchange_.own_port(port) != nullptr) paths.push_back(path_for(port));
  }
  // A host that has left the cluster, as by being cabled to a switch, keeps nothing.
  const std::string text = records.records.empty()
                               ? ""
                               : to_json(records).set("saved", cluster_wall_time()).on_one_line();
  const auto failure = std::make_shared<std::optional<Problem>>();
  const auto write = [paths, text, failure] {
    for (const std::string& path : paths) {
      if (text.empty()) {
        ::unlink(path.c_str());
      } else if (const std::error_code error = replace_file(path, text + '\n')) {
        *failure = {"state-not-saved", path, "cannot be written: " + error.message(),
                    "After a restart, weftd may not know what the cluster has lost or forgotten. "
                    "Free space in the state directory, or make it writable."};
      }
    }
  };
  context_.disk.run(write, lifetime_.guard([this, failure, done = std::move(done)] {
    if (*failure) {
      if (!cannot_save_) context_.events.report({Severity::warning, **failure});
      saved_revision_ = 0;
      next_save_ = context_.loop.now() + cluster_save_retry;
    }
    cannot_save_ = failure->has_value();
    if (done) done(*failure);
  }));
}

void ClusterService::stop() {
  if (std::exchange(is_stopped_, true)) return;
  next_tick_.cancel();
  next_send_.cancel();
  if (is_watching_) save();
}

void ClusterService::answer(const control::Request& request, const ClientPointer& client) {
  if (ports_.loaded()->config.daemon.monitor) {
    throw Error{{"no-cluster", "weftd", "is a monitor, which takes no part in a cluster",
                 "Ask on a host whose weftd is a subnet manager."}};
  }
  if (!is_stopped_) observe();
  if (request.command == "forget") return forget(request, client);
  const Json reply{{"version", WEFT_VERSION},
                   {"cluster", to_json(exchange_.records(context_.loop.now()))}};
  client->send(reply.on_one_line() + '\n');
}

void ClusterService::forget(const control::Request& request, const ClientPointer& client) {
  std::vector<Guid> ports;
  for (const std::string& word : request.nodes) {
    const std::optional<Guid> guid = parse_guid(word);
    if (!guid) throw Error{{"bad-message", request.command, "takes only port GUIDs", ""}};
    ports.push_back(*guid);
  }
  const cluster::Cluster before = cluster::assemble(exchange_.records(context_.loop.now()).records);
  if (is_stopped_ || !exchange_.forget(ports, context_.loop.now())) {
    throw Error{{"busy", "weftd", "cannot take another request to forget just now",
                 "Run the command on another host."}};
  }
  std::vector<PortId> named;
  for (const Guid port : ports) {
    if (const auto id = before.cabling.find_port(port)) named.push_back(*id);
  }
  if (!named.empty()) {
    const std::string asker = control::asker_of(request);
    context_.events.report(
        {Severity::info,
         {"forgotten", names_of(before.cabling, named),
          fmt::format("no longer {} what was lost there{}", named.size() == 1 ? "misses" : "miss",
                      asker.empty() ? "" : ", as " + asker + " asked"),
          "", before.cabling.keys(named)}});
  }
  observe();
  send_due();
  save([client](const std::optional<Problem>& failure) {
    client->send(encode(control::Reply{.error = failure, .version = WEFT_VERSION}));
  });
}

}  // namespace weft::weftd
