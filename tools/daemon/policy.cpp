// weft policy: prints the policy in force as TOML, from which a stale config can be corrected.
#include "control/client.hpp"
#include "tools/cli/ask_weftd.hpp"
#include "tools/cli/command.hpp"
#include "tools/cli/daemon_target.hpp"

namespace weft {
namespace {

class PolicyCommand final : public Command {
 public:
  [[nodiscard]] About about() const override {
    return {.name = "policy",
            .summary = "Print the prefix, LMC, partitions and QoS that are in force",
            .details =
                "The output is TOML, and may differ from this host's config. It leaves out the\n"
                "edits of `weft partitions add` and its siblings. Run it on any SM's host.",
            .examples = "weft policy\nweft policy --ca mlx5_0 --port 1"};
  }

  void declare(Options& options) override { target_.declare(options); }

  Exit run(Console& console) override {
    const control::Reply reply = ask_weftd(target_, {.command = "policy"}, 10s, console);
    if (reply.subnets.empty() && !reply.problems.empty()) throw Error{reply.problems.front()};
    if (console.wants_json()) {
      console.print(to_json(reply));
      return Exit::fine;
    }
    bool follows = false;
    for (const control::SubnetReport& subnet : reply.subnets) {
      if (subnet.spare || !subnet.policy) continue;
      if (follows) console.line();
      follows = true;
      console.line({fmt::format("# The policy that {} port {} goes by", subnet.ca, subnet.port),
                    Style::faint});
      for (const std::string& line : *subnet.policy) console.line(line);
    }
    return Exit::fine;
  }

 private:
  DaemonTarget target_;
};

}  // namespace

std::unique_ptr<Command> policy_command() { return std::make_unique<PolicyCommand>(); }

}  // namespace weft
