#include "sm/daemon/command_line.hpp"

#include <algorithm>

#include <CLI/CLI.hpp>

#include "base/text.hpp"
#include "config/values.hpp"

namespace weft::weftd {
namespace {

// A flag that sets one key of the config, and so passes the config's checks.
struct KeyFlag {
  const char* names;  // errors use the first
  const char* kind;   // null for a flag that takes no value
  const char* key;
  const char* help;
  const char* unit = "";  // of a bare number, as in OpenSM
};

constexpr std::array<KeyFlag, 24> key_flags{{
    {"--monitor", nullptr, "daemon.monitor", "Only watch the subnet, under another SM"},
    {"--exclude", "PORTS", "ports.exclude", "Local ports to leave alone, such as mlx5_1:1"},
    {"--priority,-p", "0-15", "election.priority", "SM priority; the highest becomes master"},
    {"--subnet-prefix,--subnet_prefix", "HEX", "subnet.prefix", "The GID prefix, or 'auto'"},
    {"--lmc,-l", "0-7", "subnet.lmc", "Each host port gets 2^lmc LIDs"},
    {"--reassign-lids,--reassign_lids,-r", nullptr, "subnet.reassign_lids",
     "Assign new LIDs; this breaks running connections"},
    {"--sm-sl,--sm_sl", "SL", "subnet.sm_sl", "The SL on which hosts reach the SM"},
    {"--sweep,-s", "SECONDS", "subnet.sweep_interval", "Time between light sweeps; 0 for none",
     "s"},
    {"--routing-engine,--routing_engine,-R", "NAME", "routing.engine", "auto, minhop or file"},
    {"--lfts,--lfts_file,-U", "FILE", "routing.tables_file", "The LFTs for the 'file' engine"},
    {"--node-name-map", "FILE", "subnet.node_name_map", "Names for nodes, by node GUID"},
    {"--partitions,--Pconfig,-P", "FILE", "access.partitions_file", "OpenSM's partitions.conf"},
    {"--qos,-Q", nullptr, "qos.enabled", "Program SL2VL and VL arbitration tables"},
    {"--qos-policy,--qos_policy_file,-Y", "FILE", "qos.policy_file",
     "OpenSM's QoS policy, for the SLs of paths; needs --qos"},
    {"--timeout,-t", "MS", "wire.timeout", "How long to wait for the reply to an SMP", "ms"},
    {"--retries", "N", "wire.retries", "How often to resend an unanswered SMP"},
    {"--state-dir", "DIR", "daemon.state_directory", "Where LIDs and events are kept"},
    {"--socket", "PATH", "daemon.socket", "The control socket"},
    {"--socket-group", "GROUP", "daemon.socket_group", "Who may use the socket besides root"},
    {"--socket-read-group", "GROUP", "daemon.socket_read_group", "Who may use it only to read"},
    {"--log-file,--log_file,-f", "FILE", "daemon.log_file", "Log here, not to standard error"},
    {"--log-level", "LEVEL", "daemon.log_level", "debug, info, warning or error"},
    {"--event-program", "FILE", "daemon.event_program", "Run for each event, with JSON as input"},
    {"--metrics", "ADDRESS:PORT", "daemon.metrics_listen", "Serve Prometheus metrics here"},
}};

constexpr const char* weftd_examples = R"(
Examples:
  weftd                        # serve every InfiniBand port of this host
  weftd --ca mlx5_0 --port 1 -p 10
  weftd --dry-run              # say what would be written, and write nothing
  weftd --monitor              # watch the links under another subnet manager

Exit codes: 0 fine, 1 the subnet is degraded, 2 weftd could not do its job.)";

[[noreturn]] void refuse_flag(std::string place, std::string fault, std::string cure) {
  throw Error{{"bad-usage", std::move(place), std::move(fault), std::move(cure)}};
}

void declare_key_flags(CLI::App& app, std::vector<config::Override>& overrides) {
  for (const KeyFlag& flag : key_flags) {
    const std::string origin{split(flag.names, ",").front()};
    if (flag.kind == nullptr) {
      app.add_flag_callback(
          flag.names, [&, origin] { overrides.push_back({flag.key, "true", origin}); }, flag.help);
      continue;
    }
    const auto take = [&, origin](const std::string& value) {
      const bool bare = !value.empty() && value.back() >= '0' && value.back() <= '9';
      overrides.push_back({flag.key, bare ? value + flag.unit : value, origin});
    };
    const bool is_list = origin == "--exclude";
    app.add_option_function<std::string>(flag.names, take, flag.help)
        ->type_name(flag.kind)
        ->multi_option_policy(is_list ? CLI::MultiOptionPolicy::Join
                                      : CLI::MultiOptionPolicy::TakeLast)
        ->delimiter(is_list ? ',' : '\0');
  }
}

struct PortFlags {
  std::optional<std::string> guid, adapter, number;
};

void declare_port_flags(CLI::App& app, PortFlags& port) {
  CLI::Option* guid =
      app.add_option("--guid,-g", port.guid, "Serve only this port")->type_name("GUID");
  app.add_option("--ca", port.adapter, "Serve only this adapter")
      ->type_name("NAME")
      ->excludes(guid);
  app.add_option("--port", port.number, "Serve only this port number")
      ->type_name("N")
      ->excludes(guid);
}

std::optional<config::Override> port_override(const PortFlags& port) {
  if (port.guid) {
    const auto guid = parse_guid(*port.guid);
    if (!guid || *guid == Guid{}) {
      refuse_flag("--guid", fmt::format("'{}' is not a port GUID", *port.guid),
                  "`weft devices` lists the ports of this host.");
    }
    return config::Override{"ports.serve", to_string(*guid), "--guid"};
  }
  if (!port.adapter && !port.number) return std::nullopt;
  return config::Override{"ports.serve",
                          port.adapter.value_or("") + (port.number ? ":" + *port.number : ""),
                          port.number ? "--port" : "--ca"};
}

void declare_modes(CLI::App& app, CommandLine& invocation) {
  const auto mode = [&](const char* names, Mode chosen, const char* help) {
    return app.add_flag_callback(names, [&invocation, chosen] { invocation.mode = chosen; }, help);
  };
  // Of several modes, the one that is declared last wins. It is the one that does least.
  mode("--once,-o", Mode::once, "Bring the subnet up, and exit");
  mode("--dry-run", Mode::dry_run, "Say what would be written, and change nothing");
  mode("--check-config", Mode::check_config, "Check the config and the flags, and exit");
  app.add_flag("--daemon,-B", invocation.background, "Go to the background");
  app.add_option("--pidfile,-J", invocation.pid_file, "Write the process id here")
      ->type_name("FILE");
  app.add_option("--record", invocation.record_file, "Record all inputs, for a bug report")
      ->type_name("FILE");
  app.add_option("--record-limit", invocation.record_mebibytes,
                 "The largest size of the record (256)")
      ->type_name("MIB")
      ->check(CLI::Range(1, 1 << 20).description(""));
}

void declare_opensm_flags(CLI::App& app, CommandLine& invocation) {
  std::vector<config::Override>& overrides = invocation.sources.overrides;
  app.add_flag_callback(
      "--verbose,-v", [&] { overrides.push_back({"daemon.log_level", "debug", "--verbose"}); },
      "The same as --log-level debug");
  app.add_option_function<std::string>(
         "--maxsmps,-n",
         [&](const std::string& value) {
           // In OpenSM 0 means no limit. That would drop SMPs, so the default stays.
           if (value != "0") overrides.push_back({"wire.in_flight", value, "--maxsmps"});
         },
         "The most SMPs that may be outstanding")
      ->type_name("N");
  app.add_option_function<std::string>(
         "--root_guid_file,-a",
         [&](const std::string& file) {
           invocation.notes.push_back(
               {Severity::info,
                {"setting-not-needed", "--root_guid_file",
                 fmt::format("{} is not read, as Weft finds a tree's roots itself", file), ""}});
         },
         "Ignored: Weft finds the root switches itself")
      ->type_name("FILE");
}

[[noreturn]] void refuse_unknown(const CLI::App& app, const std::string& word) {
  std::vector<std::string> known;
  for (const CLI::Option* option : app.get_options()) {
    for (const std::string& name : option->get_lnames()) known.push_back("--" + name);
  }
  refuse_flag(word, "is not a flag of weftd",
              config::suggestion(word.substr(0, word.find('=')), known, "See `weftd --help`."));
}

}  // namespace

CommandLine parse_command_line(std::vector<std::string> words) {
  CommandLine invocation;
  PortFlags port;
  CLI::App app{"The InfiniBand subnet manager. Its defaults suit a small cluster.", "weftd"};
  app.footer(weftd_examples);
  app.allow_extras();
  app.set_version_flag("--version", "weftd " WEFT_VERSION);
  app.add_option("--config,-F", invocation.sources.file, "Weft's TOML, or an opensm.conf")
      ->type_name("FILE");
  declare_port_flags(app, port);
  declare_modes(app, invocation);
  declare_key_flags(app, invocation.sources.overrides);
  declare_opensm_flags(app, invocation);

  std::ranges::reverse(words);  // as CLI11 wants them
  try {
    app.parse(words);
  } catch (const CLI::CallForHelp&) {
    return {.mode = Mode::print, .text = app.help()};
  } catch (const CLI::CallForVersion& version) {
    return {.mode = Mode::print, .text = std::string{version.what()} + '\n'};
  } catch (const CLI::ParseError& error) {
    refuse_flag("command line", error.what(), "See `weftd --help`.");
  }
  if (app.remaining_size() > 0) refuse_unknown(app, app.remaining().front());
  if (auto chosen = port_override(port)) invocation.sources.overrides.push_back(*chosen);
  return invocation;
}

}  // namespace weft::weftd
