// weft doctor: gathers the evidence, runs the health checks, and reports what is not silenced.
#include "tools/cli/command.hpp"

#include <algorithm>

#include "config/show.hpp"
#include "control/local_subnets.hpp"
#include "fabric/compare/difference.hpp"
#include "fabric/formats/dump.hpp"
#include "health/daemon_verdict.hpp"
#include "health/silence_file.hpp"
#include "host/ipoib.hpp"
#include "ib/problem.hpp"
#include "tools/cli/cluster_source.hpp"
#include "tools/cli/daemon_target.hpp"
#include "tools/cli/extensions.hpp"
#include "tools/diagnosis/cable_names.hpp"
#include "tools/diagnosis/cluster_report.hpp"
#include "tools/diagnosis/gather.hpp"
#include "tools/doctor/bundle.hpp"
#include "tools/doctor/past_report.hpp"

namespace weft::doctor {

using namespace diagnosis;
using namespace health;

namespace {

// The doctor may have passed over a problem of the daemon's, or not seen that subnet at all.
void agree_with_status(const Evidence& evidence, std::span<const Silence> silences,
                       std::vector<Finding>& findings, std::vector<Finding>& silenced) {
  const auto is_note = [](const Finding& one) { return one.severity == Severity::info; };
  if (!evidence.daemon || !std::ranges::all_of(findings, is_note)) return;
  std::vector<Finding> more;
  for (Problem& problem : problems_in(*evidence.daemon)) {
    // The counter has been cleared since weftd last read it.
    const bool is_outdated = problem.code == "counter-saturated" && !evidence.subnets.empty();
    if (!is_outdated) more.push_back({Severity::warning, std::move(problem)});
  }
  std::vector<Finding> hidden = take_silenced(more, evidence, silences, local_today());
  if (silenced.empty()) silenced = std::move(hidden);
  std::erase_if(findings, [&](const Finding& note) {
    return std::ranges::count(more, note.what, &Finding::what) > 0;
  });
  findings.insert(findings.begin(), more.begin(), more.end());
}

class DoctorCommand final : public Command {
 public:
  [[nodiscard]] About about() const override {
    return {.name = "doctor",
            .summary = "Check this host and the fabric, and say what is wrong and where",
            .details =
                "It works under any subnet manager or none, and writes nothing to the fabric.\n"
                "It exits with 1 on a warning or an error, but not on a note.",
            .examples =
                "weft doctor\nweft doctor --local --expect-ports 8 --expect-rate 400\n"
                "weft doctor --cluster\nweft doctor --expect cables.csv\nweft doctor --since 02:00 "
                "--until 03:00\n"
                "weft doctor --from fabric.net\nweft doctor --bundle report.tar"};
  }

  void declare(Options& options) override {
    options.flag("--local", local_, "Check only this host: quick, and needs no privilege");
    options.text("--expect", "FILE", expect_, "Compare with a dump, or a CSV of intended cables");
    declare_expectation(options);
    options.duration("-i,--interval", interval_, "How long to watch the counters; 1s if not given");
    options.text("--silences", "FILE", silences_,
                 fmt::format("Known faults to leave out; {} if not given", default_silences));
    options.text("--config", "FILE", config_,
                 "The SM's config, whose partitions' members to check");
    options.text("--partitions", "FILE", partitions_, "The same for OpenSM's partitions.conf");
    options.text("--bundle", "FILE", bundle_,
                 "Also save a tar file for a bug report, with no keys");
    when_.declare(options,
                  "Tell what went wrong from this time on, such as 2h, 02:00 or yesterday");
    source_.declare(options);
    source_.declare_cluster(options);
  }

  Exit run(Console& console) override {
    if (const std::string extension = extension_of(bundle_);
        !extension.empty() && extension != ".tar") {
      refuse_extension(bundle_,
                       "A bundle is a tar file that is not compressed, so end it in .tar.");
    }
    if (source_.whole_cluster &&
        (local_ || expected_.is_stated() || !config_.empty() || !partitions_.empty())) {
      refuse_usage("--cluster", "checks what the daemons report, and not this host or partitions",
                   "Leave out --local, --expect-ports, --expect-rate, --config and --partitions.");
    }
    if (local_ && (!source_.is_live() || !expect_.empty())) {
      refuse_usage("--local", "does not read the fabric", "Leave out --from and --expect.");
    }
    if (expected_.is_stated() && !source_.is_live()) {
      refuse_usage("--expect-ports and --expect-rate", "are about this host, and not about a dump",
                   "Leave out --from.");
    }
    if (source_.socket.empty() && !local_) source_.socket = default_daemon_socket();
    const std::vector<Silence> silences =
        silences_.empty() ? read_host_silences(is_in_lab()) : read_silences(silences_);
    if (when_.is_given()) return look_back(silences, console);
    const std::optional<config::Config> config = read_config();
    Evidence evidence;
    if (config) evidence.partitions = config->access.partitions;
    const Report report = source_.whole_cluster ? examine_cluster(evidence, silences, console)
                                                : examine(evidence, silences, console);
    if (console.wants_json()) {
      console.print(to_json(report, evidence));
    } else {
      print(report, console);
    }
    if (!bundle_.empty()) save_bundle(report, evidence, config, console);
    return report.is_healthy() ? Exit::fine : Exit::problems_found;
  }

 private:
  Exit look_back(std::span<const Silence> silences, Console& console) const {
    if (local_ || !source_.is_live() || expected_.is_stated() ||
        !(expect_ + config_ + partitions_ + bundle_).empty()) {
      refuse_usage("--since", "reads only weftd's history",
                   "Leave out --local, --from, --config, --partitions, --bundle and the flags "
                   "that start with --expect.");
    }
    return report_past(when_, source_.socket, source_, silences, console) ? Exit::fine
                                                                          : Exit::problems_found;
  }

  Report examine(Evidence& evidence, std::span<const Silence> silences, Console& console) const {
    std::vector<SeenSubnet> seen;
    gather(evidence, seen, console);
    std::vector<Finding> findings = diagnose(evidence);
    std::vector<Finding> silenced = take_silenced(findings, evidence, silences, local_today());
    agree_with_status(evidence, silences, findings, silenced);
    if (source_.is_live()) date_old_errors(findings, source_);
    Report report{what_was_seen(evidence), std::move(findings), std::move(silenced)};
    if (evidence.daemon && source_.ca.empty() && !source_.port) {
      if (const auto cluster = cluster_if_any(source_.socket))
        add_losses(*cluster, silences, report);
    }
    report.findings = with_cables_named(merge_alike(std::move(report.findings)), seen, console);
    return report;
  }

  Report examine_cluster(Evidence& evidence, std::span<const Silence> silences,
                         Console& console) const {
    const std::vector<SeenSubnet> seen = source_.subnets(console);
    evidence.subnets.push_back(topology_evidence(seen.front()));
    if (!expect_.empty()) compare_with_expected(seen, evidence);
    const cluster::Cluster& cluster = *seen.front().cluster;
    return cluster_report(cluster, diagnose_cluster(cluster, evidence.subnets.front().differences),
                          silences);
  }

  void declare_expectation(Options& options) {
    const auto take_ports = [this](const std::string& text) {
      if (add_expected_ports(text, expected_)) return;
      refuse_usage("--expect-ports", fmt::format("cannot be \"{}\"", text),
                   "Give a number such as 8, or names such as mlx5_0,mlx4_0:2=56.");
    };
    const auto take_rate = [this](const std::string& text) {
      expected_.rate = parse_expected_rate(text).value_or(Rate{});
      if (expected_.rate != Rate{}) return;
      refuse_usage("--expect-rate", fmt::format("cannot be \"{}\"", text),
                   "Give Gb/s, such as 400, or a width and a speed, such as 4xNDR.");
    };
    options
        .custom("--expect-ports", "PORTS", take_ports,
                "How many local ports must be Active, or their names")
        .repeats = true;
    options.custom("--expect-rate", "GBPS", take_rate, "The least rate of the local ports");
  }

  // This host's own config may be root's alone, and says nothing about a dump or a lab.
  [[nodiscard]] std::optional<config::Config> read_config() const {
    config::Sources sources;
    if (!config_.empty()) sources.file = config_;
    if (!partitions_.empty()) {
      sources.overrides.push_back({"access.partitions_file", partitions_, "--partitions"});
    }
    const bool asked = !config_.empty() || !partitions_.empty();
    if (!asked && (local_ || !source_.is_live() || is_in_lab())) return std::nullopt;
    try {
      return config::load(sources).config;
    } catch (const Error&) {
      if (asked) throw;
      return std::nullopt;
    }
  }

  // If this host cannot send SMPs, that becomes a finding, and the doctor goes on.
  std::vector<SeenSubnet> discover_from(HostEvidence& host, Console& console) const {
    try {
      return source_.subnets(console);
    } catch (const Error& error) {
      const Problem& why = error.problem();
      const bool is_of_host = why.code.text().starts_with("port-") || why.code == "class-refused" ||
                              why.code == "no-permission" || why.code == "no-driver" ||
                              why.code == "no-device";
      if (!is_of_host) throw;
      const bool is_reported =
          !host.obstacles.empty() || why.code == "port-ethernet" || why.code == "port-virtual";
      if (!is_reported) host.obstacles.push_back(why);
      return {};
    }
  }

  void gather(Evidence& evidence, std::vector<SeenSubnet>& seen, Console& console) const {
    if (source_.is_live()) {
      evidence.host = gather_host(source_.port_choice());
      evidence.host->expected = expected_;
    }
    if (local_) return;
    seen = evidence.host ? discover_from(*evidence.host, console) : source_.subnets(console);
    for (const SeenSubnet& subnet : seen) {
      evidence.subnets.push_back(gather_subnet(subnet, interval_, console));
    }
    if (evidence.host) {
      evidence.daemon = ask_daemon(source_.socket, "status");
      if (evidence.daemon && !source_.port_choice().is_any()) {
        std::erase_if(evidence.daemon->subnets, [&](const control::SubnetReport& subnet) {
          return std::ranges::none_of(evidence.host->ports, [&](const LocalPortEvidence& local) {
            return covers_port(subnet, local.port.guid);
          });
        });
      }
      // Checked again, now with the broadcast groups from the SA.
      if (!is_in_lab()) evidence.host->ipoib = ipoib::check_this_host();
    }
    if (!expect_.empty() && !seen.empty()) compare_with_expected(seen, evidence);
  }

  void compare_with_expected(std::span<const SeenSubnet> seen, Evidence& evidence) const {
    std::vector<const Fabric*> fabrics;
    for (const SubnetEvidence& subnet : evidence.subnets) fabrics.push_back(&subnet.fabric);
    const NameMap names = source_.name_map.empty() ? NameMap{} : read_name_map(source_.name_map);
    std::vector<Problem> problems;
    std::vector<Finding> all = difference_from_file(
        expect_, merge(fabrics), problems, names, sight_of(source_, seen), source_.daemons_names());
    for (Problem& problem : problems) {
      all.push_back({problem.code == "not-compared" ? Severity::info : Severity::warning,
                     std::move(problem)});
    }
    // Each goes to the first subnet that has one of its ports, or else to the last.
    for (Finding& one : all) {
      const auto has_a_port = [&](const SubnetEvidence& subnet) {
        return std::ranges::any_of(
            one.what.ports, [&](PortKey key) { return subnet.fabric.find_port(key).has_value(); });
      };
      std::find_if(evidence.subnets.begin(), evidence.subnets.end() - 1, has_a_port)
          ->differences.push_back(std::move(one));
    }
  }

  void save_bundle(const Report& report, const Evidence& evidence,
                   const std::optional<config::Config>& config, Console& console) const {
    std::vector<BundleFile> more;
    if (config) more.push_back({"weft.toml", to_toml(*config, config::Secrets::hidden)});
    if (const auto events = evidence.daemon ? ask_daemon(source_.socket, "events") : std::nullopt) {
      more.push_back({"events.json", control::encode(*events)});
    }
    save_file(bundle_, to_bundle(report, evidence, std::move(more)));
    console.note(fmt::format("Saved {}. It holds host names and GUIDs, but no keys.", bundle_));
  }

  FabricSource source_;
  PastFlags when_;
  bool local_{};
  Expectation expected_;
  std::chrono::milliseconds interval_ = 1s;
  std::string expect_, silences_, config_, partitions_, bundle_;
};

}  // namespace
}  // namespace weft::doctor

namespace weft {
std::unique_ptr<Command> doctor_command() { return std::make_unique<doctor::DoctorCommand>(); }
}  // namespace weft
