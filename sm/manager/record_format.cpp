#include "sm/manager/record_format.hpp"

#include <utility>

#include "config/show.hpp"
#include "sm/manager/stored_parts.hpp"

namespace weft::sm {
namespace {

constexpr std::size_t longest_recorded_packet = 64 << 20;

template <typename T>
concept RecordedNumber = std::is_integral_v<T> || std::is_enum_v<T>;

struct RecordEndsEarly {};

// The writer and the reader take the same calls, so that each layout is given once, in layout().
class RecordWriter {
 public:
  static constexpr bool reads = false;

  // Numbers are written as LEB128.
  void number(RecordedNumber auto& value) {
    auto rest = static_cast<std::uint64_t>(value);
    for (; rest >= 0x80; rest >>= 7) bytes += static_cast<char>(rest | 0x80);
    bytes += static_cast<char>(rest);
  }
  void text(std::string& value) {
    std::size_t size = value.size();
    number(size);
    bytes += value;
  }

  std::string bytes;
};

class RecordReader {
 public:
  static constexpr bool reads = true;

  template <RecordedNumber T>
  void number(T& value) {
    std::uint64_t sum = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
      const auto byte = static_cast<std::uint8_t>(take(1).front());
      sum |= std::uint64_t{byte & 0x7FU} << shift;
      if (byte < 0x80) break;
    }
    value = static_cast<T>(sum);
  }
  void text(std::string& value) {
    std::size_t size{};
    number(size);
    value = take(size);
  }

  std::string_view bytes;

 private:
  std::string_view take(std::size_t size) {
    if (size > bytes.size()) throw RecordEndsEarly{};
    const std::string_view front = bytes.substr(0, size);
    bytes.remove_prefix(size);
    return front;
  }
};

template <typename Archive>
class RecordLayout {
 public:
  explicit RecordLayout(Archive& archive) : archive_{archive} {}

  void operator()(auto&... values) { (layout(values), ...); }

 private:
  void layout(RecordedNumber auto& value) { archive_.number(value); }
  void layout(std::string& value) { archive_.text(value); }
  void layout(Gid& gid) { (*this)(gid.prefix, gid.interface_id); }
  void layout(LidRange& lids) { (*this)(lids.base, lids.lmc); }
  void layout(PortKey& key) { (*this)(key.node, key.number); }
  void layout(StoredState& it) {
    std::string text = encode_state(it);
    layout(text);
    if (Archive::reads) it = decode_state(text, "record");
  }
  void layout(Problem& it) {
    std::string code = to_string(it.code);
    (*this)(code, it.place, it.fault, it.cure, it.ports);
    it.code = Code::received(code);
  }
  void layout(partitions::Order& it) {
    (*this)(it.action, it.name, it.members, it.limited, it.settings, it.dry_run);
  }
  void layout(DrainOrder& it) { (*this)(it.places, it.undrains, it.dry_run, it.with_hosts); }
  void layout(AdminCommand& command) {
    (*this)(command.partition, command.leases, command.wall_seconds);
    (*this)(command.force, command.event.severity, command.event.what, command.cleared);
    (*this)(command.kind, command.config, command.successor, command.place, command.asker,
            command.message);
    (*this)(command.drain_order, command.ticket, command.local_priorities);
    if (command.kind == AdminCommand::Kind::bad_link) layout(command.link);
  }
  void layout(BadLink& link) {
    auto ticks = link.first_hold.count();
    (*this)(link.end, link.reason, ticks);
    link.first_hold = Duration{ticks};
  }
  void layout(config::Member& it) { (*this)(it.kind, it.guid, it.pattern, it.membership); }
  void layout(config::Group& it) {
    (*this)(it.mgid, it.q_key, it.mtu, it.rate, it.sl, it.scope, it.traffic_class, it.flow_label);
  }
  void layout(config::Partition& it) {
    (*this)(it.name, it.key, it.sl, it.at_index0, it.members, it.groups);
  }
  void layout(config::QosPortGroup& it) {
    (*this)(it.guids, it.named_ports, it.partitions, it.hosts, it.switches, it.routers, it.self);
  }
  void layout(config::QosRule& it) {
    (*this)(it.sources, it.destinations, it.service_ids, it.qos_classes, it.pkeys, it.sl);
  }
  void layout(config::QosPolicy& it) { (*this)(it.groups, it.rules, it.default_sl); }
  void layout(mad::GlobalRoute& it) {
    (*this)(it.gid, it.flow_label, it.gid_index, it.hop_limit, it.traffic_class);
  }

  template <typename A, typename B>
  void layout(std::pair<A, B>& pair) {
    (*this)(pair.first, pair.second);
  }

  template <typename T>
  void layout(std::optional<T>& value) {
    bool present = value.has_value();
    layout(present);
    if (present) layout(value ? *value : value.emplace());
  }

  template <typename Item, typename Container>
  void layout_items(Container& items) {
    std::size_t count = items.size();
    layout(count);
    if (Archive::reads) items.clear();
    auto next = items.begin();
    for (std::size_t i = 0; i < count; ++i) {
      Item item = Archive::reads ? Item{} : Item{*next++};
      layout(item);
      if (Archive::reads) items.insert(items.end(), std::move(item));
    }
  }
  template <typename T>
  void layout(std::vector<T>& items) {
    layout_items<T>(items);
  }
  template <typename T>
  void layout(std::set<T>& items) {
    layout_items<T>(items);
  }
  template <typename Key, typename Value>
  void layout(std::map<Key, Value>& items) {
    layout_items<std::pair<Key, Value>>(items);
  }

  void layout(Time& time) {
    auto ticks = time.time_since_epoch().count();
    layout(ticks);
    time = Time{Duration{ticks}};
  }

  // Most packets end in a long run of zeros, which is left out.
  void layout(mad::Packet& packet) {
    mad::Address& from = packet.from;
    std::size_t size = packet.bytes.size();
    std::string used{packet.bytes.begin(), packet.bytes.end()};
    used.erase(used.find_last_not_of('\0') + 1);
    (*this)(from.lid, from.queue_pair, from.sl, from.path_bits, from.pkey_index, from.global,
            packet.undelivered, size, used);
    packet.bytes.assign(used.begin(), used.end());
    packet.bytes.resize(std::min(size, longest_recorded_packet));
  }

  // Settings that have a config key are stored as TOML, so that a new key needs no code here. The
  // TOML names no file.
  void layout(ConfigPointer& pointer) {
    config::Config config = pointer ? *pointer : config::Config{};
    config::Access access = std::exchange(config.access, {});
    config::Routing routing = std::exchange(config.routing, {});
    config.ports = {};
    config.daemon = {};
    config.subnet.guid2lid_file.clear();
    config.subnet.node_name_map.clear();
    config.qos.policy_file.clear();
    std::optional<config::QosPolicy> policy = std::exchange(config.qos.policy, {});
    NameMap names = std::exchange(config.subnet.node_names, {});
    std::string toml = to_toml(config, config::Secrets::written);
    (*this)(toml, access.configured, access.partitions, access.allow_both, access.enforce_inbound,
            access.enforce_outbound, routing.engine, routing.tables_file, routing.tables_text,
            routing.allow_credit_loops, names, policy);
    if (!Archive::reads) return;

    const config::Files only_this{.exists = [](const std::string&) { return true; },
                                  .read = [&](const std::string&, std::size_t) { return toml; }};
    config = config::load({.file = "record.toml"}, only_this).config;
    config.subnet.node_names = std::move(names);
    config.qos.policy = std::move(policy);
    config.access = std::move(access);
    config.routing = std::move(routing);
    pointer = std::make_shared<const config::Config>(std::move(config));
  }

  Archive& archive_;
};

template <typename Archive>
void transfer_entry(Archive& archive, RecordEntry& entry) {
  using enum RecordEntry::Kind;
  RecordLayout<Archive> fields{archive};
  fields(entry.kind, entry.manager, entry.time, entry.sent.count, entry.sent.hash);
  switch (entry.kind) {
    case begin: return fields(entry.number, entry.command.config, entry.stored);
    case packet: return fields(entry.packet);
    case command: return fields(entry.command);
    case task:
    case job:
    case send_failed: return fields(entry.number);
    case stored: return fields(entry.number, entry.failure);
    case end: return;
  }
  throw Error{{"record-damaged", "record", "has an entry of an unknown kind", ""}};
}

}  // namespace

// The hash is FNV-1a.
void SentDigest::add(const mad::Address& to, mad::Bytes message) {
  const auto mix = [this](std::uint32_t value) { hash = (hash ^ value) * 16777619; };
  ++count;
  mix(raw(to.lid));
  mix(to.queue_pair);
  mix(to.sl);
  for (const std::uint8_t byte : message) mix(byte);
}

std::string encode(const RecordEntry& entry) {
  RecordWriter writer;
  RecordEntry copy = entry;
  transfer_entry(writer, copy);
  return std::move(writer.bytes);
}

std::optional<RecordEntry> take_record_entry(std::string_view& bytes) {
  RecordReader reader;
  reader.bytes = bytes;
  RecordEntry entry;
  try {
    transfer_entry(reader, entry);
  } catch (const RecordEndsEarly&) {
    return std::nullopt;
  }
  bytes = reader.bytes;
  return entry;
}

}  // namespace weft::sm
