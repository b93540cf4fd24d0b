#include "config/show.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "base/text.hpp"
#include "config/keys.hpp"
#include "config/partitions.hpp"

namespace weft::config {
namespace {

constexpr std::string_view hidden_value = "(hidden)";

std::string origin_of(const Loaded& loaded, const std::string& key) {
  auto found = loaded.origins.find(key);
  // A QoS value may have come from the key for all kinds of port, or from those for each kind.
  if (key.starts_with("qos.") && found == loaded.origins.end()) {
    const std::string word = key.substr(key.rfind('.'));
    found = loaded.origins.find("qos" + word);
    if (found == loaded.origins.end() && key == "qos" + word) {
      found = loaded.origins.find("qos.hosts" + word);
    }
  }
  return found == loaded.origins.end() ? "default" : found->second;
}

// For one kind of port, a QoS table's default is that of the key for all kinds.
bool is_default_value(const Key& key, const std::string& value) {
  const Setting for_all_ports{.key = "qos" + key.name.substr(key.name.rfind('.'))};
  return value == (key.name.starts_with("qos.") ? key_of(for_all_ports) : key).show(Config{});
}

std::string override_summary(const PortOverride& entry) {
  std::string text = to_string(entry.port);
  if (entry.prefix) {
    text += entry.prefix->automatic ? ", prefix auto"
                                    : fmt::format(", prefix {:#018x}", entry.prefix->value);
  }
  if (entry.priority) text += fmt::format(", priority {}", *entry.priority);
  return text;
}

std::string partition_summary(const Partition& partition) {
  const Group* ipoib = broadcast_group(partition);
  std::string text = fmt::format("{} {}, SL {}, ", partition.name, partition.key, partition.sl);
  if (ipoib == nullptr) return text + "no IPoIB";
  return text + fmt::format("IPoIB at {} with MTU {} ({} in datagram mode)", ipoib->rate,
                            ipoib->mtu, bytes_of(ipoib->mtu) - ipoib_header_bytes);
}

}  // namespace

std::vector<ShownSetting> shown_settings(const Loaded& loaded) {
  std::vector<ShownSetting> rows;
  const auto add = [&](const std::string& key, std::string_view value, bool differs) {
    rows.push_back({key, printable(value), printable(origin_of(loaded, key)), differs});
  };
  for (const Key& key : all_keys()) {
    if (const auto value = key.show(loaded.config)) {
      add(key.name, key.kind == Key::Kind::secret ? hidden_value : *value,
          !is_default_value(key, *value));
    }
  }
  for (const PortOverride& entry : loaded.config.ports.overrides) {
    add("ports.override", override_summary(entry), true);
  }
  for (const Partition& partition : loaded.config.access.partitions) {
    add("partition", partition_summary(partition), loaded.config.access.configured);
    const auto own = loaded.origins.find(fmt::format("partition {}", partition.key));
    if (own != loaded.origins.end()) rows.back().origin = printable(own->second);
  }
  for (const auto& [place, text] : loaded.policy_rules) {
    rows.push_back({"qos.rule", printable(text), printable(place), true});
  }
  return rows;
}

std::string to_toml(const Config& config, Secrets secrets) {
  std::vector<std::pair<std::string, std::string>> tables;
  for (const Key& key : all_keys()) {
    auto value = key.show(config);
    if (!value || is_default_value(key, *value)) continue;
    const std::size_t dot = key.name.rfind('.');
    const std::string word = key.name.substr(dot + 1);
    if (key.kind == Key::Kind::secret && secrets == Secrets::hidden) {
      value = toml_string(hidden_value) + "  # copy it from the original";
    }

    const std::string table = key.name.substr(0, dot);
    auto found = std::ranges::find(tables, table, [](const auto& entry) { return entry.first; });
    if (found == tables.end()) found = tables.insert(found, {table, ""});
    found->second += fmt::format("{} = {}\n", word, *value);
  }

  std::string text;
  for (const auto& [table, lines] : tables) {
    text += fmt::format("{}[{}]\n{}", text.empty() ? "" : "\n", table, lines);
  }
  return text;
}

}  // namespace weft::config
