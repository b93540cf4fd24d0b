#include "config/load.hpp"

#include <algorithm>

#include "base/spaces.hpp"
#include "base/text.hpp"
#include "config/directory.hpp"
#include "config/keys.hpp"
#include "config/opensm_conf.hpp"
#include "config/partitions.hpp"
#include "config/qos_policy.hpp"
#include "config/toml_file.hpp"

namespace weft::config {
namespace {

constexpr std::size_t most_config_bytes = 4 << 20;
constexpr std::size_t most_tables_bytes = 1 << 30;

PortOverride read_port_override(const Section& table) {
  table.expect({"port", "prefix", "priority"}, "port");
  PortOverride entry{.port = table.find("port")->as_port()};
  if (const Setting* prefix = table.find("prefix")) entry.prefix = prefix->as_prefix();
  if (const Setting* priority = table.find("priority")) {
    entry.priority = static_cast<std::uint8_t>(priority->as_number(0, 15));
  }
  return entry;
}

Section read_config_toml(std::string_view text, const std::string& file) {
  try {
    return read_toml(text, file);
  } catch (const Error&) {
    refuse_companion_file(text, file);
    throw;
  }
}

Error conflict(const std::string& place, std::string fault, std::string cure) {
  return Error{{"config-conflict", place, std::move(fault), std::move(cure)}};
}

class Loader {
 public:
  explicit Loader(const Files& files) : files_{files} {}

  Loaded run(const Sources& sources) && {
    if (sources.file || files_.exists(std::string{default_file})) {
      read_file(sources.file.value_or(std::string{default_file}));
    }
    if (!loaded_.from_opensm) read_directory(sources.file.value_or(std::string{default_file}));
    for (const auto& [key, value, origin] : sources.overrides) {
      add({key, std::string{trimmed(value)}, origin}, "");
      if (key == "qos.policy_file") policy_is_opensms_ = false;
    }
    apply_settings();
    check_election();
    read_partitions();
    read_lfts();
    read_guid2lid_file();
    read_names();
    read_policy();
    report_unused_settings();
    abridge_notes();
    return std::move(loaded_);
  }

 private:
  void read_file(const std::string& file) {
    loaded_.file = file;
    loaded_.files.push_back(file);
    const std::string text = files_.read(file, most_config_bytes);
    const std::string words = with_plain_spaces(text);
    loaded_.from_opensm = is_opensm_conf(words);
    policy_is_opensms_ = loaded_.from_opensm;
    if (loaded_.from_opensm) {
      for (const Setting& setting : read_opensm_conf(words, file, files_, loaded_.notes)) {
        add(setting, file);
      }
      return;
    }
    take_toml(text, file);
  }

  void read_directory(const std::string& beside) {
    for (const std::string& file : files_beside(beside, files_, loaded_.notes)) {
      loaded_.files.push_back(file);
      const std::size_t earlier = settings_.size();
      take_toml(files_.read(file, most_config_bytes), file);
      for (std::size_t i = earlier; i < settings_.size(); ++i) note_override(i, earlier);
    }
  }

  void note_override(std::size_t index, std::size_t earlier) {
    const auto& [key, setting] = settings_[index];
    while (earlier > 0 && settings_[earlier - 1].first != key) --earlier;
    if (earlier == 0 || settings_[earlier - 1].second.value == setting.value) return;
    note(Severity::info, {"config-no-effect", settings_[earlier - 1].second.place,
                          fmt::format("{} is overridden by {}", key->name, setting.place)});
  }

  void take_toml(std::string_view text, const std::string& file) {
    Section whole = read_config_toml(text, file);
    for (const Setting& setting : whole.settings) {
      if (setting.key.starts_with("partition.") || setting.key.starts_with("ports.override.")) {
        throw conflict(setting.place, "is in a table of which there can be several",
                       "Give its heading two brackets: [[partition]] or [[ports.override]].");
      }
      add(setting, file);
    }
    for (Section& table : whole.sections) take_table(std::move(table));
  }

  [[nodiscard]] std::string read_words(const std::string& file) const {
    return with_plain_spaces(files_.read(file, most_config_bytes));
  }

  void take_table(Section table) {
    const std::vector<std::string> names{"partition", "ports.override"};
    if (table.name == names[0]) {
      partition_tables_.push_back(std::move(table));
    } else if (table.name == names[1]) {
      loaded_.config.ports.overrides.push_back(read_port_override(table));
      loaded_.origins.try_emplace(table.name, table.place);
    } else {
      throw Error{{.code = "config-unknown-key",
                   .place = table.place,
                   .fault = fmt::format("has the unknown list of tables {}", excerpt(table.name)),
                   .cure = suggestion(table.name, names, "Give its heading single brackets.")}};
    }
  }

  // `file` is empty for a flag.
  void add(Setting setting, const std::string& file) {
    const Key& key = key_of(setting);
    setting.secret = key.kind == Key::Kind::secret;
    if (setting.value.find('\0') != std::string::npos)
      throw setting.refusal("Remove the NUL character.");
    if (key.kind == Key::Kind::path && !file.empty())
      setting.value = path_from(file, setting.value);
    settings_.emplace_back(&key, std::move(setting));
  }

  // In the order of all_keys(), so that the order of a file's lines does not matter.
  void apply_settings() {
    std::ranges::stable_sort(settings_, {}, [](const auto& entry) { return entry.first; });
    std::optional<Finding> engine;
    for (const auto& [key, setting] : settings_) {
      key->set(loaded_.config, setting);
      loaded_.origins[key->name] = setting.place;
      if (key->name == "routing.engine") engine = engine_note(setting);
    }
    if (!engine) return;
    loaded_.notes.push_back(*engine);
    loaded_.replaced_engine = engine->what;
  }

  void check_election() {
    const Election& election = loaded_.config.election;
    for (const auto& [key, patience] :
         {std::pair{"election.patience", election.patience},
          std::pair{"election.foreign_patience", election.foreign_patience}}) {
      if (patience >= 2 * election.poll_interval) continue;
      throw conflict(
          loaded_.origins.at(loaded_.origins.contains(key) ? key : "election.poll_interval"),
          fmt::format("{} is less than twice election.poll_interval", key),
          "One lost packet would start a takeover. Poll more often, or raise the patience.");
    }
  }

  void read_partitions() {
    Access& access = loaded_.config.access;
    if (!access.partitions_file.empty() && !partition_tables_.empty()) {
      throw conflict(loaded_.origins.at("access.partitions_file"),
                     fmt::format("names a partition file, though {} has a [[partition]]",
                                 partition_tables_.front().place),
                     "Keep the partitions in one place.");
    }
    if (!access.partitions_file.empty()) {
      access.partitions =
          read_partitions_conf(read_words(access.partitions_file), access.partitions_file,
                               loaded_.config, loaded_.notes);
      loaded_.origins["partition"] = access.partitions_file;
    } else if (!partition_tables_.empty()) {
      access.partitions = read_partition_tables(partition_tables_);
      const std::string& first = partition_tables_.front().place;
      loaded_.origins["partition"] = first.substr(0, first.rfind(':'));
      for (const Section& table : partition_tables_) {
        const PKey key =
            partition_of(static_cast<PKey>(table.find("pkey")->as_number(1, UINT16_MAX)));
        loaded_.origins[fmt::format("partition {}", key)] =
            table.place.substr(0, table.place.rfind(':'));
      }
    } else {
      return;
    }
    access.configured = true;
    if (broadcast_group(access.partitions.front()) == nullptr) {
      loaded_.notes.push_back(
          {Severity::info,
           {"default-without-ipoib", loaded_.origins["partition"],
            "gives the default partition no IPoIB, so ib0 gets no carrier there",
            "If it should, set ipoib for the partition 0x7fff."}});
    }
  }

  void read_lfts() {
    Routing& routing = loaded_.config.routing;
    if (routing.engine != Engine::file) return;
    if (routing.tables_file.empty()) {
      throw conflict(loaded_.origins.at("routing.engine"),
                     "the routing engine 'file' has no LFTs to load",
                     "Name them with routing.tables_file, or lfts_file in opensm.conf.");
    }
    routing.tables_text = files_.read(routing.tables_file, most_tables_bytes);
  }

  // Removing OpenSM may take these files away, which must not keep Weft from starting.
  bool optional_file_exists(const std::string& file, const std::string& key, Code code,
                            std::string_view contents) {
    if (file.empty()) return false;
    if (files_.exists(file)) return true;
    loaded_.notes.push_back({Severity::warning,
                             {code, loaded_.origins.at(key),
                              fmt::format("{} does not exist, so it gives no {}", file, contents),
                              "Correct the path, or remove the key."}});
    return false;
  }

  void read_guid2lid_file() {
    const std::string& file = loaded_.config.subnet.guid2lid_file;
    if (!optional_file_exists(file, "subnet.guid2lid_file", "guid2lid-missing", "LID leases"))
      return;
    loaded_.leases = read_guid2lid(read_words(file), file, loaded_.notes);
  }

  void read_names() {
    const std::string& file = loaded_.config.subnet.node_name_map;
    if (!optional_file_exists(file, "subnet.node_name_map", "name-map-missing", "names")) return;
    // A fault in the names must not keep the subnet down.
    std::vector<Problem> skipped;
    try {
      loaded_.config.subnet.node_names =
          parse_name_map(files_.read(file, most_name_map_bytes), file, &skipped);
    } catch (const Error& error) {
      skipped.push_back(error.problem());
    }
    for (Problem& problem : skipped) note(Severity::warning, std::move(problem));
  }

  // OpenSM runs without a policy that it cannot use, so its opensm.conf must not stop Weft either.
  void read_policy() {
    Qos& qos = loaded_.config.qos;
    if (qos.policy_file.empty()) return;
    const std::string place = loaded_.origins.at("qos.policy_file");
    if (!policy_is_opensms_) {
      if (qos.enabled) read_policy_file();
      return;
    }
    if (qos.enabled && files_.exists(qos.policy_file)) {
      try {
        read_policy_file();
        if (place != loaded_.file) return;
        return note(Severity::info,
                    {"opensm-found-file", place,
                     fmt::format("is used together with the QoS policy in {}", qos.policy_file)});
      } catch (const Error& error) {
        Problem problem = error.problem();
        problem.fault += ", so no QoS policy is applied";
        note(Severity::warning, std::move(problem));
      }
    } else if (qos.enabled) {
      const bool is_stock = is_stock_opensm_file(qos.policy_file, "qos-policy.conf");
      note(is_stock ? Severity::info : Severity::warning,
           {"opensm-no-file", place,
            fmt::format("{} does not exist, so no QoS policy is applied", qos.policy_file),
            is_stock ? "" : "Correct the path, or remove the option."});
    } else if (place != loaded_.file && files_.exists(qos.policy_file)) {
      return;  // report_unused_settings() speaks of it
    }
    qos.policy_file.clear();
    loaded_.origins.erase("qos.policy_file");
  }

  void read_policy_file() {
    const std::string& file = loaded_.config.qos.policy_file;
    read_qos_policy(read_words(file), file, loaded_);
  }

  // Only values that differ from the defaults, as a generated opensm.conf spells those out.
  void report_unused_settings() {
    const Config& config = loaded_.config;
    for (const auto& [key, setting] : settings_) {
      const bool lacks_qos =
          !config.qos.enabled && key->name.starts_with("qos.") && key->name != "qos.enabled";
      const bool lacks_engine =
          config.routing.engine != Engine::file && key->name == "routing.tables_file";
      if ((!lacks_qos && !lacks_engine) || !loaded_.origins.contains(key->name)) continue;
      Config alone;
      key->set(alone, setting);
      if (alone == Config{}) continue;
      note(Severity::warning,
           {"config-no-effect", setting.place,
            fmt::format("{} has no effect, because {}",
                        setting.label.empty() ? key->name : setting.label,
                        lacks_qos ? "QoS is off" : "the routing engine is not file"),
            lacks_qos ? "Turn QoS on to use it." : "Choose that engine to use it."});
    }
  }

  void abridge_notes() {
    constexpr std::size_t most_notes = 250;
    if (loaded_.notes.size() <= most_notes) return;
    const std::size_t rest = loaded_.notes.size() - most_notes;
    const std::string place = loaded_.notes[most_notes].what.place;
    loaded_.notes.resize(most_notes);
    note(Severity::warning,
         {"config-more-notes", place,
          fmt::format("has the first of {} not listed", counted(rest, "warning")),
          "Correct those that are, and check again."});
  }

  void note(Severity severity, Problem problem) {
    loaded_.notes.push_back({severity, std::move(problem)});
  }

  const Files& files_;
  bool policy_is_opensms_{};  // an opensm.conf chose the QoS policy, and no flag
  std::vector<std::pair<const Key*, Setting>> settings_;
  std::vector<Section> partition_tables_;
  Loaded loaded_;
};

}  // namespace

Loaded load(const Sources& sources, const Files& files) { return Loader{files}.run(sources); }

}  // namespace weft::config
