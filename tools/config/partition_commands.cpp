#include "tools/config/partition_commands.hpp"

#include <algorithm>
#include <utility>

#include "base/text.hpp"
#include "config/load.hpp"
#include "fabric/draft.hpp"
#include "partitions/member_finder.hpp"
#include "partitions/opensm_export.hpp"
#include "tools/cli/ask_weftd.hpp"
#include "tools/cli/daemon_target.hpp"
#include "tools/cli/source.hpp"

namespace weft {
namespace {

std::vector<SeenSubnet> subnets_as_weftd_names_them(FabricSource source,
                                                    const config::Config& config,
                                                    Console& console) {
  source.takes_daemons_names = false;  // this config may not be the one in force
  std::vector<SeenSubnet> seen = source.subnets(console);
  for (SeenSubnet& subnet : seen) {
    console.warn(subnet.problems);
    if (source.name_map.empty()) subnet.fabric = renamed(subnet.fabric, config.subnet.node_names);
  }
  return seen;
}

bool names_any_port(const config::Access& access) {
  return partitions::needs_fabric(access) ||
         std::ranges::any_of(access.partitions, [](const config::Partition& partition) {
           return std::ranges::count(partition.members, config::Member::Kind::guid,
                                     &config::Member::kind) > 0;
         });
}

class CheckConfigCommand final : public Command {
 public:
  [[nodiscard]] About about() const override {
    return {.name = "check",
            .summary = "Check a config, and find the members that select no port",
            .details =
                "It reads the file and its conf.d as weftd would, and looks the members of the\n"
                "partitions up in the fabric, if it can reach one. It exits 1 for a warning.",
            .examples = "weft config check\nweft config check new.toml --from fabric.json"};
  }

  void declare(Options& options) override {
    options.custom(
        "FILE", "FILE", [this](const std::string& file) { sources_.file = file; },
        fmt::format("The config file (default: {})", config::default_file));
    source_.declare(options);
  }

  Exit run(Console& console) override {
    config::Loaded loaded = config::load(sources_);
    if (names_any_port(loaded.config.access)) check_members(loaded, console);
    const auto warnings = static_cast<std::size_t>(
        std::ranges::count(loaded.notes, Severity::warning, &Finding::severity));
    if (console.wants_json()) {
      console.print(
          Json{{"files", loaded.files}, {"notes", Json::array(loaded.notes, [](const auto& note) {
                                           return Json(note.what).set("severity", note.severity);
                                         })}});
    } else {
      for (const auto& [severity, what] : loaded.notes) {
        severity == Severity::info ? console.note(to_string(what)) : console.warn(what);
      }
      console.line(fmt::format("{} {} valid{}.",
                               loaded.files.empty() ? "The default config" : some_of(loaded.files),
                               loaded.files.size() > 1 ? "are" : "is",
                               warnings == 0 ? "" : ", with " + counted(warnings, "warning")));
    }
    return warnings == 0 ? Exit::fine : Exit::problems_found;
  }

 private:
  void check_members(config::Loaded& loaded, Console& console) {
    if (source_.m_key == 0) source_.m_key = loaded.config.keys.m_key;
    std::vector<SeenSubnet> seen;
    try {
      seen = subnets_as_weftd_names_them(source_, loaded.config, console);
    } catch (const Error& error) {
      if (!source_.is_live() || !source_.ca.empty() || source_.port) throw;
      Problem problem = error.problem();
      problem.fault += ", so the members were not looked up";
      problem.cure = "Run it on a host of the fabric, or give a dump with --from.";
      return loaded.notes.push_back({Severity::info, std::move(problem)});
    }
    std::vector<const Fabric*> fabrics;
    for (const SeenSubnet& subnet : seen) fabrics.push_back(&subnet.fabric);
    for (Problem& problem :
         partitions::unmatched_members(fabrics, loaded.config.access.partitions)) {
      loaded.notes.push_back({Severity::warning, std::move(problem)});
    }
  }

  config::Sources sources_;
  FabricSource source_;
};

class ExportConfigCommand final : public Command {
 public:
  [[nodiscard]] About about() const override {
    return {.name = "export",
            .summary = "Write the partitions as OpenSM's partitions.conf",
            .details =
                "It asks weftd for the partitions in force, with the edits of commands. Names and\n"
                "switch ports become GUIDs. With FILE it converts that config instead.",
            .examples =
                "weft config export -o /etc/opensm/partitions.conf\n"
                "weft config export /etc/weft/weft.toml --from fabric.json",
            .takes_json = false};
  }

  void declare(Options& options) override {
    options.text("FILE", "FILE", file_, "Convert this config, and do not ask weftd");
    options.text("-o,--output", "FILE", output_, "Write this file instead of printing");
    options.list("--from", "FILE", dumps_, "With FILE, look names up in this dump of the fabric");
    target_.declare(options);
  }

  Exit run(Console& console) override {
    if (file_.empty() && !dumps_.empty()) {
      refuse_usage("--from", "is for converting a config file",
                   "Name that file too, or leave out --from.");
    }
    const partitions::Export exported = file_.empty() ? from_daemon(console) : from_file(console);
    console.warn(exported.notes);
    output_.empty() ? console.write(exported.text) : save_file(output_, exported.text);
    return Exit::fine;
  }

 private:
  [[nodiscard]] partitions::Export from_daemon(Console& console) const {
    const control::Reply reply = ask_weftd(target_, {.command = "export-partitions"}, 60s, console);
    if (reply.subnets.empty()) {
      throw Error{
          {"not-ready", "weftd", "has no subnet that is up yet", "`weft status` says why."}};
    }
    const control::SubnetReport& first = reply.subnets.front();
    std::string choices;
    for (const control::SubnetReport& subnet : reply.subnets)
      control::add_port_flags(choices, subnet.ca, subnet.port);
    if (reply.subnets.size() > 1) {
      throw Error{{"ambiguous-subnet", "weftd",
                   "serves several subnets, and each needs a file of its own",
                   fmt::format("Pick one with {}.", choices)}};
    }
    if (first.refusal) throw Error{*first.refusal};
    partitions::Export exported{.notes = first.problems};
    for (const std::string& line : first.partitions_conf.value_or(std::vector<std::string>{})) {
      exported.text += printable(line) + '\n';
    }
    return exported;
  }

  partitions::Export from_file(Console& console) const {
    const config::Config config = config::load({.file = file_}).config;
    Fabric fabric;
    if (partitions::needs_fabric(config.access)) {
      const control::Request chosen = target_.narrowed({});
      FabricSource source{.files = dumps_,
                          .ca = chosen.ca.value_or(""),
                          .m_key = config.keys.m_key,
                          .takes_daemons_names = false};
      if (chosen.port) source.port = raw(*chosen.port);
      fabric = renamed(source.merged(console), config.subnet.node_names);
    }
    console.note("This has only the file's partitions, and none of the edits of commands.");
    return partitions::export_to_opensm(fabric, config.access);
  }

  std::string file_;
  std::string output_;
  std::vector<std::string> dumps_;
  DaemonTarget target_;
};

}  // namespace

std::unique_ptr<Command> check_config_command() { return std::make_unique<CheckConfigCommand>(); }
std::unique_ptr<Command> export_config_command() { return std::make_unique<ExportConfigCommand>(); }

}  // namespace weft
