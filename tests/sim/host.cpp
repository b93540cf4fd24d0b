#include "tests/sim/host.hpp"

#include <algorithm>

namespace weft::sim {
namespace {

constexpr Duration join_timeout = 3s, path_timeout = 1s, first_backoff = 1s, longest_backoff = 16s;
constexpr std::uint64_t broadcast_join_mask = 0x1'0083, group_join_mask = 0x1'73F7,
                        leave_mask = 0x1'0003;

Gid ip_group(std::uint64_t signature, PKey partition, std::uint64_t low) {
  const std::uint64_t key = raw(as_full_member(partition));
  return {0xFF12ULL << 48 | signature << 32 | key << 16, low};
}

Message sa_request(std::uint8_t method, std::uint16_t attribute, std::uint64_t mask) {
  Message request = Message::request(classes::administration, method, attribute);
  store(request.bytes, 48, 8, mask);
  return request;
}

PathAnswer path_answer(Message* reply) {
  if (reply == nullptr) return {.done = true};
  reply->bytes.resize(mad_bytes);
  const View record = reply->records();
  return {.done = true,
          .answered = true,
          .status = reply->status(),
          .source = Lid{load16(record, 42)},
          .destination = Lid{load16(record, 40)},
          .pkey = PKey{load16(record, 50)},
          .sl = static_cast<std::uint8_t>(record[53] & 15),
          .hop_limit = record[47],
          .mtu = mtu_of_code(record[54] & 63),
          .rate_code = static_cast<std::uint8_t>(record[55] & 63),
          .reversible = (record[49] & 0x80) != 0};
}

}  // namespace

Gid broadcast_group(PKey partition) { return ip_group(0x401B, partition, 0xFFFF'FFFF); }

Gid ipv4_group(std::uint32_t address, PKey partition) {
  return ip_group(0x401B, partition, address & 0x0FFF'FFFF);
}

Host::Host(Network& network, Port& port, HostOptions options)
    : network_{network},
      port_{port},
      options_{std::move(options)},
      file_{network, port},
      agent_{file_.register_agent({classes::administration, 2})} {
  for (const PKey partition : options_.interfaces) {
    groups_[broadcast_group(partition)].partition = partition;
    if (!options_.ip_groups) continue;
    const std::uint64_t solicited_node = 0x1'FF00'0000 | (raw(port.guid) & 0xFF'FFFF);
    for (const Gid& group : {ipv4_group(1, partition), ip_group(0x601B, partition, 1),
                             ip_group(0x601B, partition, solicited_node)}) {
      groups_[group].partition = partition;
    }
  }
  file_.on_event = [this](PortEvent event) { on_event(event); };
  file_.on_delivery = [this](Delivery delivery) {
    auto handler = handlers_.extract(static_cast<std::uint32_t>(delivery.message.transaction()));
    if (handler) handler.mapped()(delivery.timed_out ? nullptr : &delivery.message);
    if (on_reply) on_reply();
  };
  restart();
}

std::vector<std::optional<std::uint16_t>> Host::pkey_indexes() const {
  std::vector<std::optional<std::uint16_t>> indexes;
  for (const PKey partition : options_.interfaces) indexes.push_back(port_.pkey_index(partition));
  return indexes;
}

void Host::on_event(PortEvent event) {
  if (event != PortEvent::pkey_change || indexes_ != pkey_indexes()) restart();
}

void Host::restart() {
  round_ = std::make_shared<bool>();
  indexes_ = pkey_indexes();
  for (auto& [gid, membership] : groups_) membership.joined = false;
  if (port_.state != PortState::active) return;
  // One Set may raise several events; they make one round of joins.
  network_.clock.after(0s, [this, round = std::weak_ptr{round_}] {
    if (round.expired()) return;
    ask(sa_request(methods::get, attributes::class_port_info, 0), path_timeout, [](Message*) {});
    for (const PKey key : options_.interfaces) send_join(broadcast_group(key), first_backoff);
  });
}

Message Host::member_request(std::uint8_t method, const Gid& group) const {
  const Membership& membership = groups_.at(group);
  const Gid broadcast = broadcast_group(membership.partition);
  const bool inherits = method == methods::set && group != broadcast;
  const std::uint64_t join_mask = inherits ? group_join_mask : broadcast_join_mask;
  Message request = sa_request(method, attributes::member_record,
                               method == methods::set ? join_mask : leave_mask);
  const Span record = request.records();
  if (inherits) {
    std::copy_n(groups_.at(broadcast).record.begin() + 32, 16, record.begin() + 32);
    store(record, 36, 2, 0);  // the MLID
    record[43] = 0;           // the packet lifetime
  }
  store_gid(record, 0, group);
  store_gid(record, 16, port_.gid());
  store(record, 40, 2, as_full_member(membership.partition));
  record[48] = membership.join_state;
  return request;
}

void Host::send_join(const Gid& group, Duration backoff) {
  const auto found = groups_.find(group);
  if (found == groups_.end() || !port_.pkey_index(found->second.partition)) return;
  ++found->second.requests;
  ask(member_request(methods::set, group), join_timeout,
      [=, this, round = std::weak_ptr{round_}](Message* reply) {
        if (!round.expired() && groups_.contains(group)) on_join_reply(group, backoff, reply);
      });
}

void Host::on_join_reply(const Gid& group, Duration backoff, Message* reply) {
  constexpr std::size_t record_bytes = 56;
  Membership& membership = groups_.at(group);
  if (reply == nullptr) ++membership.timeouts;
  if (reply != nullptr) membership.status = reply->status();
  if (reply == nullptr || reply->status() != 0) {
    network_.clock.after(backoff, [=, this, round = std::weak_ptr{round_}] {
      if (!round.expired()) send_join(group, std::min(2 * backoff, longest_backoff));
    });
    return;
  }
  membership.record.assign(reply->records().begin(), reply->records().begin() + record_bytes);
  membership.mlid = Lid{load16(membership.record, 36)};
  membership.joined = true;
  if (group != broadcast_group(membership.partition)) return;
  for (const auto& [other, wanted] : groups_) {
    if (!wanted.joined && partition_of(wanted.partition) == partition_of(membership.partition)) {
      send_join(other, first_backoff);
    }
  }
}

void Host::join(const Gid& group, PKey partition, std::uint8_t join_state) {
  groups_[group] = {.partition = partition, .join_state = join_state};
  const auto broadcast = groups_.find(broadcast_group(partition));
  if (broadcast != groups_.end() && (broadcast->second.joined || broadcast->first == group)) {
    send_join(group, first_backoff);
  }
}

void Host::leave(const Gid& group) {
  if (!groups_.contains(group)) return;
  ask(member_request(methods::remove, group), join_timeout, [](Message*) {});
  // An interface that leaves its broadcast group is down, and forgets its other groups.
  const PKey partition = partition_of(groups_.at(group).partition);
  std::erase_if(groups_, [&](const auto& entry) {
    return entry.first == group || (group == broadcast_group(partition) &&
                                    partition_of(entry.second.partition) == partition);
  });
}

std::shared_ptr<const PathAnswer> Host::query_path(const Gid& to, PKey partition,
                                                   PathClient client) {
  Message request = sa_request(methods::get, attributes::path_record, raw(client));
  const Span record = request.records();
  if (client != PathClient::ipoib) store(record, 0, 8, 0x0106'4E21);  // a service id
  store_gid(record, 8, to);
  store_gid(record, 24, port_.gid());
  record[49] = client == PathClient::rdma_cm ? 0x81 : 0x01;
  store(record, 50, 2, as_full_member(partition));
  auto answer = std::make_shared<PathAnswer>();
  ask(std::move(request), path_timeout, [answer](Message* reply) { *answer = path_answer(reply); });
  return answer;
}

bool Host::has_joined_all() const {
  return port_.state == PortState::active && std::ranges::all_of(groups_, [&](const auto& entry) {
           return entry.second.joined || !port_.pkey_index(entry.second.partition);
         });
}

void Host::ask(Message request, Duration timeout, Handler handler) {
  request.set_transaction(++last_transaction_);
  handlers_.emplace(last_transaction_, std::move(handler));
  const Envelope sa{.lid = port_.settings.sm_lid,
                    .qp = 1,
                    .qkey = gsi_qkey,
                    .sl = port_.settings.sm_sl,
                    .pkey_index = port_.pkey_index(default_partition).value_or(0)};
  file_.send(agent_, sa, std::move(request), timeout, 0);
}

std::deque<Host> start_hosts(Network& network, const HostOptions& options) {
  std::deque<Host> hosts;
  for (Port* port : network.host_ports()) hosts.emplace_back(network, *port, options);
  return hosts;
}

}  // namespace weft::sim
