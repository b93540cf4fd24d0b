// The commands that send one request to weftd's control socket and print the reply.
#include <algorithm>

#include "tools/cli/command.hpp"
#include "tools/cli/daemon_target.hpp"
#include "tools/cli/source.hpp"
#include "tools/daemon/ask.hpp"
#include "tools/daemon/partition_edits.hpp"
#include "tools/daemon/render.hpp"

namespace weft {
namespace {

using Declare = void (*)(Options&, DaemonArguments&);

class DaemonCommand final : public Command {
 public:
  DaemonCommand(About about, PrintSubnet print, Declare declare)
      : about_{std::move(about)}, print_{print}, declare_{declare} {}

  [[nodiscard]] About about() const override { return about_; }

  [[nodiscard]] Commands subcommands() const override {
    return about_.name == "partitions" ? partition_subcommands() : Commands{};
  }

  void declare(Options& options) override {
    if (declare_ != nullptr) declare_(options, arguments_);
    target_.declare(options);
    if (print_ != print_outcome) keys_.declare(options, print_ != print_sms);
  }

  Exit run(Console& console) override {
    arguments_.request.command = about_.name;
    // A request that has an outcome is answered only when the fabric has been written.
    const control::Reply reply =
        print_ == print_outcome ? ask_weftd(target_, arguments_.request, 10min, console)
                                : ask_weftd_or_fabric(target_, arguments_.request, keys_, console);
    throw_if_all_refused(reply);
    if (console.wants_json()) {
      console.print(to_json(reply));
    } else {
      print_reply(reply, print_, arguments_, console);
    }
    const auto is_fine = [](const control::SubnetReport& subnet) {
      return subnet.problems.empty() &&
             !(subnet.refusal && subnet.refusal->code == "outcome-unknown");
    };
    const bool fine = reply.problems.empty() && std::ranges::all_of(reply.subnets, is_fine);
    return fine ? Exit::fine : Exit::problems_found;
  }

 private:
  About about_;
  PrintSubnet print_;
  Declare declare_;
  DaemonArguments arguments_;
  DaemonTarget target_;
  FabricKeys keys_;
};

std::unique_ptr<Command> daemon_command(About about, PrintSubnet print, Declare declare = nullptr) {
  return std::make_unique<DaemonCommand>(std::move(about), print, declare);
}

Options::Option& declare_node(Options& options, DaemonArguments& arguments, std::string name,
                              std::string help) {
  const auto take = [&](const std::string& node) { arguments.request.nodes.push_back(node); };
  return or_ipoib_address(options.custom(std::move(name), "", take, std::move(help)));
}

void declare_members(Options& options, DaemonArguments& arguments) {
  options.flag("--members", arguments.with_members, "List the members too");
}

void declare_switch_or_cable(Options& options, DaemonArguments& arguments) {
  declare_node(options, arguments, "NODE", "A switch, or NODE:PORT for one cable").required();
  options.flag("--dry-run", arguments.request.dry_run, "Only show what would happen");
}

}  // namespace

std::unique_ptr<Command> sms_command() {
  return daemon_command({.name = "sms",
                         .summary = "List the subnet managers, and say why the master was elected",
                         .examples = "weft sms"},
                        print_sms);
}

std::unique_ptr<Command> groups_command() {
  return daemon_command({.name = "groups",
                         .summary = "List the multicast groups, and the joins that were refused",
                         .details = "With no weftd on this host, it asks the SA.",
                         .examples = "weft groups\nweft groups --members"},
                        print_groups, declare_members);
}

std::unique_ptr<Command> partitions_command() {
  return daemon_command(
      {.name = "partitions",
       .summary = "List the partitions as they are programmed, or change them",
       .details =
           "With no weftd on this host, it reads the ports' tables. Switches are members too.",
       .examples = "weft partitions\nweft partitions --members"},
      print_partitions, declare_members);
}

std::unique_ptr<Command> path_command() {
  return daemon_command(
      {.name = "path",
       .summary = "Show the PathRecords that the SA gives one host for another",
       .details = "It works on any host, and exits 1 if the two have no path.",
       .examples = "weft path node01 node17"},
      print_path_records, [](Options& options, DaemonArguments& arguments) {
        declare_node(options, arguments, "FROM", "A name, LID, GUID or IPoIB address").required();
        declare_node(options, arguments, "TO", "The destination, named likewise").required();
      });
}

std::unique_ptr<Command> sweep_command() {
  return daemon_command(
      {.name = "sweep",
       .summary = "Have the master run a heavy sweep now",
       .details = "Routes that still work are kept. After many changes, --rebalance spreads them\n"
                  "evenly again, which moves live traffic.",
       .examples = "weft sweep\nweft sweep --rebalance"},
      print_outcome, [](Options& options, DaemonArguments& arguments) {
        options.flag("--rebalance", arguments.request.rebalance, "Recompute all the routes");
      });
}

std::unique_ptr<Command> reload_command() {
  return daemon_command(
      {.name = "reload",
       .summary = "Have weftd reread its config, and write the difference",
       .details = "An invalid file is refused, and the running config stays. All the subnets are\n"
                  "reloaded; --ca and --port only choose which are shown.",
       .examples = "weft reload --dry-run\nweft reload"},
      print_outcome, [](Options& options, DaemonArguments& arguments) {
        options.flag("--dry-run", arguments.request.dry_run, "Only show what would change");
        options.flag("--force", arguments.request.force,
                     "Put this host's policy in force, even if it is out of date");
      });
}

std::unique_ptr<Command> handover_command() {
  return daemon_command(
      {.name = "handover",
       .summary = "Make a standby the master",
       .details = "Run it on the host of any weftd. Without --ca or --port, it applies to all the\n"
                  "subnets of which this host is the master, or else to all on which it stands by.",
       .examples = "weft handover\nweft handover node02"},
      print_outcome, [](Options& options, DaemonArguments& arguments) {
        declare_node(options, arguments, "TO", "The standby's host (default: the best standby)");
      });
}

std::unique_ptr<Command> drain_command() {
  return daemon_command(
      {.name = "drain",
       .summary = "Take traffic off a cable or a switch, before it is pulled",
       .details = "It returns when the switches send no traffic across it. If that cannot be, it\n"
                  "refuses and says why. A drain lasts through restarts and takeovers.",
       .examples =
           "weft drain spine2\nweft drain leaf3:19 --dry-run\nweft drain leaf3 --with-hosts"},
      print_outcome, [](Options& options, DaemonArguments& arguments) {
        declare_switch_or_cable(options, arguments);
        options.flag("--with-hosts", arguments.request.with_hosts,
                     "Its own hosts are to go down with it");
      });
}

std::unique_ptr<Command> undrain_command() {
  return daemon_command(
      {.name = "undrain",
       .summary = "Let traffic back onto a drained cable or switch",
       .details = "It returns when the routes are back. `weft status` lists what is drained.",
       .examples = "weft undrain spine2\nweft undrain leaf3:19"},
      print_outcome, declare_switch_or_cable);
}

}  // namespace weft
