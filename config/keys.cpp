#include "config/keys.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <iterator>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/text.hpp"
#include "config/link_settings.hpp"

namespace weft::config {
namespace {

// How one type of value is read from a Setting and written as TOML.
template <typename Value>
struct Form {
  std::function<Value(const Setting&)> read;
  std::function<std::string(const Value&)> write;
  Key::Kind kind{};
};

template <typename Part, typename Value, typename Formed>
Key key(std::string name, Part Config::* part, Value Part::* field, const Form<Formed>& form) {
  return {std::move(name),
          [=](Config& config, const Setting& setting) {
            config.*part.*field = static_cast<Value>(form.read(setting));
          },
          [=](const Config& config) { return form.write(config.*part.*field); }, form.kind};
}

Form<bool> boolean() {
  return {&Setting::as_boolean, [](bool value) { return value ? "true" : "false"; }};
}

Form<std::uint64_t> number(std::uint64_t least, std::uint64_t most) {
  return {[=](const Setting& setting) { return setting.as_number(least, most); },
          [](std::uint64_t value) { return std::to_string(value); }};
}

Form<std::uint64_t> time_code() { return number(0, 31); }

Form<std::uint64_t> vl_count() {
  constexpr std::uint64_t most = 15;
  return {[](const Setting& setting) {
            const std::uint64_t count = setting.as_number(1, most);
            return count == most ? count : std::bit_floor(count);
          },
          number(1, most).write};
}

std::string hex_string(std::uint64_t value) { return fmt::format("\"{:#018x}\"", value); }

Form<std::uint64_t> secret() { return {number(0, UINT64_MAX).read, hex_string, Key::Kind::secret}; }

// Whoever starts an SM gets a sealed packet, and can try guesses on it at leisure.
Form<std::string> passphrase() {
  constexpr std::size_t shortest = 16, longest = 1024;
  return {[](const Setting& setting) {
            const std::size_t size = setting.value.size();
            if (size != 0 && (size < shortest || size > longest)) {
              throw setting.refusal(
                  "Give 16 to 1,024 random characters, such as `openssl rand -base64 24` prints.");
            }
            return setting.value;
          },
          toml_string, Key::Kind::secret};
}

Form<Duration> duration(Duration least, Duration most) {
  return {[=](const Setting& setting) { return setting.as_duration(least, most); },
          [](Duration value) { return toml_string(duration_text(value)); }};
}

Form<std::string> text(Key::Kind kind = Key::Kind::plain) {
  return {[](const Setting& setting) { return setting.value; }, toml_string, kind};
}

Form<std::string> path() { return text(Key::Kind::path); }

Form<std::string> required_path() {
  return {[](const Setting& setting) {
            if (setting.value.empty()) throw setting.refusal("Give a path.");
            return setting.value;
          },
          toml_string, Key::Kind::path};
}

Form<std::string> log_level() {
  return {[](const Setting& setting) {
            std::ignore = setting.as_choice({"debug", "info", "warning", "error"});
            return lower_case(setting.value);
          },
          toml_string};
}

Form<std::string> listen_address() {
  return {[](const Setting& setting) {
            const std::size_t colon = setting.value.rfind(':');
            const auto port = parse_number(std::string_view{setting.value}.substr(colon + 1));
            if (!setting.value.empty() && (!port || *port > UINT16_MAX)) {
              throw setting.refusal("Give an address and a port, such as 127.0.0.1:9315.");
            }
            return setting.value;
          },
          toml_string};
}

template <typename Item>
Form<std::vector<Item>> list_of(const Form<Item>& form, std::size_t most_items) {
  return {[=](const Setting& setting) {
            std::vector<Item> items;
            for (const Setting& item : setting.as_list(most_items))
              items.push_back(form.read(item));
            return items;
          },
          [=](const std::vector<Item>& items) {
            std::vector<std::string> texts(items.size());
            std::ranges::transform(items, texts.begin(), form.write);
            return fmt::format("[{}]", fmt::join(texts, ", "));
          }};
}

constexpr std::size_t most_listed_ports = 256;

Form<std::vector<PortSelector>> port_list() {
  return list_of<PortSelector>(
      {&Setting::as_port, [](const PortSelector& port) { return toml_string(to_string(port)); }},
      most_listed_ports);
}

Form<std::vector<Guid>> guid_list() {
  return list_of<Guid>({&Setting::as_guid, [](Guid guid) { return hex_string(raw(guid)); }},
                       most_listed_ports);
}

Form<LinkModes> link_modes(LinkModes (*read)(const Setting&)) {
  return {read, [](LinkModes modes) { return list_of(text(), 0).write(modes.words()); }};
}

Form<std::vector<LinkLimit>> link_limits() {
  constexpr std::size_t most_limits = 4096;
  return list_of<LinkLimit>(
      {read_link_limit, [](const LinkLimit& limit) { return toml_string(to_string(limit)); }},
      most_limits);
}

Form<Prefix> prefix() {
  return {&Setting::as_prefix, [](const Prefix& value) {
            return value.automatic ? "\"auto\"" : hex_string(value.value);
          }};
}

// OpenSM takes a list of engines to try in turn. Weft has its own fallback, so the first counts.
std::string first_engine(const Setting& setting) {
  const std::vector<std::string_view> names = split(setting.value, ", ");
  return names.empty() ? "" : lower_case(names.front());
}

constexpr std::array<std::string_view, 3> engine_names{"auto", "minhop", "file"};
constexpr std::array<std::string_view, 12> static_opensm_engines{
    "updn", "dnup",   "ftree", "lash", "dor",   "torus-2qos",
    "nue",  "dfsssp", "sssp",  "pqft", "chain", "kdor-hc"};
constexpr std::array<std::string_view, 7> adaptive_opensm_engines{
    "ar_updn", "ar_ftree", "ar_dor", "ar_torus", "ar_minhop", "dfp", "dfp2"};

bool is_among(std::span<const std::string_view> names, std::string_view name) {
  return std::ranges::find(names, name) != names.end();
}

Form<Engine> engine() {
  return {[](const Setting& setting) {
            if (engine_note(setting)) return Engine::automatic;
            const auto* found = std::ranges::find(engine_names, first_engine(setting));
            if (found != engine_names.end())
              return static_cast<Engine>(found - engine_names.begin());
            throw setting.refusal("Give auto, minhop, file, or the name of an OpenSM engine.");
          },
          [](Engine value) { return toml_string(engine_names.at(raw(value))); }};
}

Key enforce_key() {
  return {"access.enforce",
          [](Config& config, const Setting& setting) {
            const std::size_t directions = setting.as_choice({"off", "in", "out", "both"});
            config.access.enforce_inbound = (directions & 1) != 0;
            config.access.enforce_outbound = (directions & 2) != 0;
          },
          [](const Config& config) {
            const Access& access = config.access;
            if (access.enforce_inbound) return toml_string(access.enforce_outbound ? "both" : "in");
            return toml_string(access.enforce_outbound ? "out" : "off");
          }};
}

using Sl2vlTable = decltype(QosTables::sl_to_vl);

Form<Sl2vlTable> sl2vl_table() {
  const auto vls = list_of(number(0, 15), Sl2vlTable{}.size());
  return {[=](const Setting& setting) {
            Sl2vlTable map{};
            std::ranges::transform(vls.read(setting), map.begin(),
                                   [](std::uint64_t vl) { return static_cast<std::uint8_t>(vl); });
            return map;
          },
          [=](const Sl2vlTable& map) { return vls.write({map.begin(), map.end()}); }};
}

ArbitrationEntry arbitration_entry(const Setting& setting) {
  constexpr std::uint64_t last_data_vl = 14;
  const std::vector<std::string_view> halves = split(setting.value, ":");
  const auto vl = halves.size() == 2 ? parse_number(halves[0]) : std::nullopt;
  const auto weight = halves.size() == 2 ? parse_number(halves[1]) : std::nullopt;
  if (!vl || !weight || *vl > last_data_vl || *weight > UINT8_MAX) {
    throw setting.refusal("Give entries VL:WEIGHT, with a VL up to 14 and a weight up to 255.");
  }
  return {static_cast<std::uint8_t>(*vl), static_cast<std::uint8_t>(*weight)};
}

Form<std::vector<ArbitrationEntry>> arbitration() {
  constexpr std::size_t most_entries = 64;
  return list_of<ArbitrationEntry>(
      {arbitration_entry,
       [](ArbitrationEntry entry) { return fmt::format("\"{}:{}\"", entry.vl, entry.weight); }},
      most_entries);
}

constexpr std::array<std::pair<std::string_view, QosTables Qos::*>, 4> port_kinds{
    {{"hosts", &Qos::hosts},
     {"switches", &Qos::switches},
     {"switch_port0", &Qos::switch_port0},
     {"routers", &Qos::routers}}};

// One key for all kinds of port, and one for each kind. A value that all share is shown once.
template <typename Value, typename Formed>
void add_qos_keys(std::vector<Key>& keys, std::string_view name, Value QosTables::* field,
                  const Form<Formed>& form) {
  const auto shown_if = [=](bool shared, QosTables Qos::* kind) {
    return [=](const Config& config) {
      const bool alike = std::ranges::all_of(port_kinds, [&](const auto& other) {
        return config.qos.*other.second.*field == config.qos.hosts.*field;
      });
      return alike == shared ? std::optional{form.write(config.qos.*kind.*field)} : std::nullopt;
    };
  };
  const auto set = [=](std::optional<QosTables Qos::*> only) {
    return [=](Config& config, const Setting& setting) {
      for (const auto& [kind_name, kind] : port_kinds) {
        if (only.value_or(kind) != kind) continue;
        config.qos.*kind.*field = static_cast<Value>(form.read(setting));
      }
    };
  };
  keys.push_back({fmt::format("qos.{}", name), set(std::nullopt), shown_if(true, &Qos::hosts)});
  for (const auto& [kind_name, kind] : port_kinds) {
    keys.push_back({fmt::format("qos.{}.{}", kind_name, name), set(kind), shown_if(false, kind)});
  }
}

std::vector<Key> keys_of_the_sm() {
  using C = Config;
  constexpr unsigned most_per_port = 65'535;
  return {
      key("ports.serve", &C::ports, &Ports::serve, port_list()),
      key("ports.exclude", &C::ports, &Ports::exclude, port_list()),

      key("subnet.prefix", &C::subnet, &SubnetSettings::prefix, prefix()),
      key("subnet.lmc", &C::subnet, &SubnetSettings::lmc, number(0, 7)),
      key("subnet.reassign_lids", &C::subnet, &SubnetSettings::reassign_lids, boolean()),
      key("subnet.guid2lid_file", &C::subnet, &SubnetSettings::guid2lid_file, path()),
      key("subnet.lease_expiry", &C::subnet, &SubnetSettings::lease_expiry,
          duration(0s, 3650 * 24h)),
      key("subnet.node_name_map", &C::subnet, &SubnetSettings::node_name_map, path()),
      key("subnet.sm_sl", &C::subnet, &SubnetSettings::sm_sl, number(0, 15)),
      key("subnet.subnet_timeout", &C::subnet, &SubnetSettings::subnet_timeout, time_code()),
      key("subnet.packet_life", &C::subnet, &SubnetSettings::packet_life, time_code()),
      key("subnet.head_of_queue_life", &C::subnet, &SubnetSettings::head_of_queue_life,
          time_code()),
      key("subnet.leaf_head_of_queue_life", &C::subnet, &SubnetSettings::leaf_head_of_queue_life,
          time_code()),
      key("subnet.vl_stall_count", &C::subnet, &SubnetSettings::vl_stall_count, number(1, 7)),
      key("subnet.max_vls", &C::subnet, &SubnetSettings::max_vls, vl_count()),
      key("subnet.sweep_interval", &C::subnet, &SubnetSettings::sweep_interval, duration(0s, 24h)),

      key("links.disable", &C::links, &Links::disable, link_modes(read_disabled_link_modes)),
      key("links.keep", &C::links, &Links::keep, link_modes(read_link_modes)),
      key("links.limits", &C::links, &Links::limits, link_limits()),

      key("election.priority", &C::election, &Election::priority, number(0, 15)),
      key("election.poll_interval", &C::election, &Election::poll_interval, duration(10ms, 1min)),
      key("election.patience", &C::election, &Election::patience, duration(20ms, 1h)),
      key("election.foreign_patience", &C::election, &Election::foreign_patience,
          duration(20ms, 1h)),
      key("election.allowed_masters", &C::election, &Election::allowed_masters, guid_list()),

      key("keys.sm_key", &C::keys, &Keys::sm_key, secret()),
      key("keys.sa_key", &C::keys, &Keys::sa_key, secret()),
      key("keys.m_key", &C::keys, &Keys::m_key, secret()),
      key("keys.m_key_protection", &C::keys, &Keys::m_key_protection, number(0, 3)),
      key("keys.m_key_lease", &C::keys, &Keys::m_key_lease, number(0, UINT16_MAX)),
      key("keys.secret", &C::keys, &Keys::secret, passphrase()),

      key("wire.in_flight", &C::wire, &Wire::in_flight, number(1, 4096)),
      key("wire.per_target", &C::wire, &Wire::per_target, number(1, 64)),
      key("wire.timeout", &C::wire, &Wire::timeout, duration(1ms, 1min)),
      key("wire.retries", &C::wire, &Wire::retries, number(0, 100)),

      key("routing.engine", &C::routing, &Routing::engine, engine()),
      key("routing.tables_file", &C::routing, &Routing::tables_file, path()),
      key("routing.allow_credit_loops", &C::routing, &Routing::allow_credit_loops, boolean()),

      key("sa.groups_per_port", &C::sa, &SaLimits::groups_per_port, number(1, most_per_port)),
      key("sa.services_per_port", &C::sa, &SaLimits::services_per_port, number(0, most_per_port)),
      key("sa.subscriptions_per_port", &C::sa, &SaLimits::subscriptions_per_port,
          number(0, most_per_port)),
      key("sa.max_rate_code", &C::sa, &SaLimits::max_rate_code, number(2, 63))};
}

std::vector<Key> keys_of_the_daemon() {
  using C = Config;
  return {
      key("monitoring.interval", &C::monitoring, &Monitoring::interval, duration(0s, 1h)),
      key("monitoring.avoid_bad_links", &C::monitoring, &Monitoring::avoid_bad_links, boolean()),
      key("monitoring.bad_link_errors", &C::monitoring, &Monitoring::bad_link_errors,
          number(1, 1'000'000'000)),
      key("monitoring.max_avoided_percent", &C::monitoring, &Monitoring::max_avoided_percent,
          number(0, 100)),

      key("daemon.monitor", &C::daemon, &Daemon::monitor, boolean()),
      key("daemon.state_directory", &C::daemon, &Daemon::state_directory, required_path()),
      key("daemon.socket", &C::daemon, &Daemon::socket, required_path()),
      key("daemon.socket_group", &C::daemon, &Daemon::socket_group, text()),
      key("daemon.socket_read_group", &C::daemon, &Daemon::socket_read_group, text()),
      key("daemon.log_file", &C::daemon, &Daemon::log_file, path()),
      key("daemon.log_level", &C::daemon, &Daemon::log_level, log_level()),
      key("daemon.event_program", &C::daemon, &Daemon::event_program, path()),
      key("daemon.metrics_listen", &C::daemon, &Daemon::metrics_listen, listen_address()),

      key("history.days", &C::daemon, &Daemon::history_days, number(0, 3650)),
      key("history.max_mib", &C::daemon, &Daemon::history_mib, number(4, 1 << 20))};
}

std::vector<Key> keys_of_access_and_qos() {
  using C = Config;
  std::vector<Key> keys{
      key("access.partitions_file", &C::access, &Access::partitions_file, required_path()),
      key("access.allow_both", &C::access, &Access::allow_both, boolean()), enforce_key(),

      key("qos.enabled", &C::qos, &Qos::enabled, boolean()),
      key("qos.policy_file", &C::qos, &Qos::policy_file, path())};
  add_qos_keys(keys, "max_vls", &QosTables::max_vls, vl_count());
  add_qos_keys(keys, "high_limit", &QosTables::high_limit, number(0, UINT8_MAX));
  add_qos_keys(keys, "sl_to_vl", &QosTables::sl_to_vl, sl2vl_table());
  add_qos_keys(keys, "high_arbitration", &QosTables::high_arbitration, arbitration());
  add_qos_keys(keys, "low_arbitration", &QosTables::low_arbitration, arbitration());
  return keys;
}

std::vector<Key> make_keys() {
  std::vector<Key> keys = keys_of_the_sm();
  std::ranges::move(keys_of_the_daemon(), std::back_inserter(keys));
  std::ranges::move(keys_of_access_and_qos(), std::back_inserter(keys));
  return keys;
}

std::string_view last_word(std::string_view name) { return name.substr(name.rfind('.') + 1); }

}  // namespace

const std::vector<Key>& all_keys() {
  static const std::vector<Key> keys = make_keys();
  return keys;
}

const Key& key_of(const Setting& setting) {
  std::vector<std::string> names;
  std::vector<std::string> words;
  for (const Key& known : all_keys()) {
    if (equal_ignoring_case(known.name, setting.key)) return known;
    names.push_back(known.name);
    words.emplace_back(last_word(known.name));
  }
  // The right word in the wrong table is a more common mistake than a misspelling.
  const auto word = std::ranges::find(words, lower_case(last_word(setting.key)));
  const bool misplaced = word != words.end() && !setting.key.starts_with("qos.");
  const std::string& meant = misplaced ? names[word - words.begin()] : setting.key;
  throw Error{{.code = "config-unknown-key",
               .place = setting.place,
               .fault = fmt::format("has the unknown key {}", excerpt(setting.key)),
               .cure = suggestion(meant, names, "`weft config show` lists the keys.")}};
}

std::optional<Finding> engine_note(const Setting& engine) {
  const std::string name = first_engine(engine);
  if (is_among(static_opensm_engines, name)) {
    return Finding{Severity::info,
                   {"engine-replaced", engine.place,
                    fmt::format("OpenSM's engine {} is replaced by auto, which routes any topology "
                                "without credit loops",
                                name)}};
  }
  if (!is_among(adaptive_opensm_engines, name)) return std::nullopt;
  return Finding{Severity::warning,
                 {"opensm-unsupported", engine.place,
                  fmt::format("{} asks for adaptive routing and SHIELD, which Weft lacks", name),
                  "The engine auto gives static routes in its place, so congested traffic may be "
                  "slower. Stay with NVIDIA's SM if you need them."}};
}

std::string toml_string(std::string_view text) {
  std::string quoted = "\"";
  for (const char letter : text) {
    if (letter == '"' || letter == '\\') {
      quoted += {'\\', letter};
    } else if (static_cast<unsigned char>(letter) < ' ' || letter == '\x7F') {
      quoted += fmt::format("\\u{:04x}", static_cast<int>(letter));
    } else {
      quoted += letter;
    }
  }
  return quoted + '"';
}

}  // namespace weft::config
