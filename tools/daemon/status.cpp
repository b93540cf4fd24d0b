// weft status: the daemon's report, and the doctor's checks of this host, under one verdict.
#include <algorithm>

#include "control/client.hpp"
#include "control/local_subnets.hpp"
#include "health/checks.hpp"
#include "health/daemon_verdict.hpp"
#include "health/silence_file.hpp"
#include "tools/cli/command.hpp"
#include "tools/cli/daemon_target.hpp"
#include "tools/daemon/cluster_status.hpp"
#include "tools/daemon/render.hpp"
#include "tools/diagnosis/gather.hpp"

namespace weft {
namespace {

// The daemon knows nothing of PCIe, of IPoIB, or of the ports that it does not serve.
std::vector<Problem> problems_of_host(const control::Reply& status,
                                      const control::Request& request) {
  const auto is_served = [&](const health::LocalPortEvidence& local) {
    return std::ranges::any_of(status.subnets,
                               [&](const auto& one) { return covers_port(one, local.port.guid); });
  };
  health::Evidence evidence{.daemon = control::Reply{.subnets = status.subnets}};
  std::vector<Finding> findings;
  try {
    mad::PortChoice choice{.adapter = request.ca, .number = request.port};
    if (auto simulated = lab_adapter()) choice.adapter = std::move(simulated);
    evidence.host = diagnosis::gather_host(choice);
  } catch (const Error&) {
    return {};  // the chosen port is not to be seen from here, as in a container
  }
  if (std::ranges::none_of(evidence.host->ports, is_served)) return {};
  findings = health::diagnose(evidence);
  try {
    take_silenced(findings, evidence, health::read_host_silences(is_in_lab()),
                  health::local_today());
  } catch (const Error& error) {
    findings.push_back({Severity::warning, error.problem()});
  }

  const std::vector<Problem> listed = health::problems_in(status);
  std::vector<Problem> problems;
  for (Finding& finding : findings) {
    if (finding.severity != Severity::info && !health::is_listed(finding.what, listed))
      problems.push_back(std::move(finding.what));
  }
  return problems;
}

void print_under(const char* heading, const std::vector<Problem>& problems, Console& console) {
  if (problems.empty()) return;
  console.line();
  console.line({heading, Style::strong});
  print_problems(problems, console);
}

class StatusCommand final : public Command {
 public:
  [[nodiscard]] About about() const override {
    return {.name = "status",
            .summary = "Show the state of weftd and its subnets",
            .details =
                "It exits 0 only if every subnet is up, and neither they nor this host have a\n"
                "problem. A spare port is no problem.",
            .examples = "weft status\nweft status --cluster\nweft status --json"};
  }

  void declare(Options& options) override {
    options.flag("--cluster", whole_cluster_, "Show every host and cable of a switchless cluster");
    target_.declare(options);
  }

  Exit run(Console& console) override {
    const control::Request request = target_.narrowed({.command = "status"});
    const bool is_narrowed = request.ca || request.port;
    if (whole_cluster_ && is_narrowed) {
      refuse_usage("--cluster", "shows every cable", "Leave out --ca and --port.");
    }
    if (whole_cluster_) return show_cluster_status(target_.socket(), console);
    const control::Reply reply = control::ask(target_.socket(), request, 10s);
    const std::vector<Problem> of_host = problems_of_host(reply, request);
    const auto losses = is_narrowed ? std::vector<Problem>{} : losses_of_cluster(target_.socket());
    const bool healthy = of_host.empty() && losses.empty() && health::problems_in(reply).empty();
    if (console.wants_json()) {
      console.print(to_json(reply)
                        .set("host_problems", of_host)
                        .set("cluster_problems", losses)
                        .set("healthy", healthy));
    } else {
      print_reply(reply, print_status, {}, console);
      print_under("This host:", of_host, console);
      print_under("The cluster:", losses, console);
    }
    return healthy ? Exit::fine : Exit::problems_found;
  }

 private:
  DaemonTarget target_;
  bool whole_cluster_{};
};

}  // namespace

std::unique_ptr<Command> status_command() { return std::make_unique<StatusCommand>(); }

}  // namespace weft
