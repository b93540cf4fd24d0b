// weft lab: a shell, a command or a demonstration on a simulated subnet.
#include "tools/cli/command.hpp"

#include <array>

#include <fmt/ranges.h>
#include <unistd.h>

#include "base/text.hpp"
#include "cluster/records.hpp"
#include "fabric/formats/dump.hpp"
#include "fabric/hosts.hpp"
#include "fabric/shapes.hpp"
#include "tools/cli/fabric_view.hpp"
#include "tools/lab/lab.hpp"

namespace weft::lab {
namespace {

constexpr std::string_view default_shape = "fat2 4 2 4";
constexpr std::string_view demo_shape = "fat2 3 2 2";

struct DemoStep {
  std::string_view remark;
  std::string_view command;
  int exit_code{};  // what it must be, or the demonstration has failed
};

constexpr auto demo_steps = std::to_array<DemoStep>({
    {"Every port starts in Initializing, with no LID.", "weft hosts"},
    {"Now weftd is started, with no config.", ""},
    {"", "weft status"},
    {"", "weft topology --format tree"},
    {"Keep a record of the cabling, and look at one route.",
     "weft topology -o $WEFT_LAB/before.net"},
    {"", "weft path node00001 node00003"},
    {"Someone pulls a cable on that route.", "weft lab pull leaf1:3"},
    {"", "weft diff $WEFT_LAB/before.net", 1},
    {"weftd has routed around it.", "weft path node00001 node00003"},
    {"The cable is put back.", "weft lab plug leaf1:3"},
    {"", "weft diff $WEFT_LAB/before.net"},
    {"", "weft events"},
});

int run_demo(Lab& lab, Console& console) {
  for (const auto& [remark, command, exit_code] : demo_steps) {
    if (!remark.empty()) {
      console.line();
      console.line({fmt::format("# {}", remark), Style::good});
    }
    if (command.empty()) {
      lab.start_daemons({});
      continue;
    }
    console.line({fmt::format("$ {}", command), Style::strong});
    if (const int code = lab.run({"/bin/sh", "-c", std::string{command}}); code != exit_code) {
      throw Error{{"lab-failed", std::string{command},
                   fmt::format("exited {}, not {}", code, exit_code),
                   "Please report this, with the output above."}};
    }
  }
  console.line();
  console.line("Run `weft lab` in a terminal to try it yourself.");
  return 0;
}

// Whether every cable and host of the fabric can be run. If not, a note says what is left out.
bool runs_as_cluster(const Fabric& fabric, Console& console) {
  if (count_subnets(fabric) < 2) return false;
  std::string why = "This fabric has several subnets";
  if (fabric.switches().empty() && count_hosts(fabric) > 0) {
    const bool fits = count_hosts(fabric) <= cluster::most_hosts;
    if (fits && has_strict_simulator()) return true;
    why = fits ? "weft-sim is missing (`./dev build` makes it)"
               : fmt::format("This cluster has more than {} hosts", cluster::most_hosts);
  }
  console.note(why + ", so the lab brings up only the subnet behind its own port.");
  return false;
}

void introduce_cluster(const Lab& lab, const Fabric& fabric, Console& console) {
  console.line({fmt::format("A simulated cluster: {}.", summary_of(fabric)), Style::strong});
  console.line(fmt::format("This shell is on {}. Try:", lab.host_name()));
  console.print({.rows = {{"weft status --cluster", "all hosts; also links, topology and doctor"},
                          {"weft ipoib plan 10.10.0.0/16", "their IP addresses"},
                          {"weft lab pull HOST:PORT", "pull a cable; plug puts it back"},
                          {"weft lab on HOST -- weft events", "run a command on another host"},
                          {"exit", "end the lab"}}},
                "  ");
}

void introduce_subnet(const Lab& lab, const Fabric& fabric, Console& console) {
  console.line({fmt::format("A simulated subnet: {}.", summary_of(fabric)), Style::strong});
  console.line(fmt::format("This shell is on {}, with the adapter ibsim0. Try:", lab.host_name()));
  console.print({.rows = {{"weft topology", "the fabric; also hosts, links, status and doctor"},
                          {"weft lab pull NODE:PORT", "pull a cable; plug puts it back"},
                          {"iblinkinfo", "the standard tools work too"},
                          {"cat $WEFT_LAB/weftd.log", "what the subnet manager did"},
                          {"exit", "end the lab"}}},
                "  ");
}

int run_shell(Lab& lab, const Fabric& fabric, Console& console) {
  (lab.folder().is_cluster() ? introduce_cluster : introduce_subnet)(lab, fabric, console);
  const std::string shell = users_shell();
  std::vector<std::string> words{shell};
  if (shell.ends_with("/bash")) {
    const std::string rc_file = lab.folder().path + "/bashrc";
    save_file(rc_file,
              "lab_path=$PATH\n[ -r ~/.bashrc ] && . ~/.bashrc\n"
              "PATH=$lab_path:$PATH PS1=\"(lab) $PS1\"\nunset lab_path\n");
    words.insert(words.end(), {"--rcfile", rc_file});
  }
  lab.run(words);
  return 0;
}

class LabCommand final : public Command {
 public:
  [[nodiscard]] About about() const override {
    std::string shapes;
    for (const std::string_view shape : split(shape_help, ";."))
      shapes += fmt::format("\n  {}", shape);
    return {.name = "lab",
            .summary = "Open a shell on a simulated subnet",
            .details =
                "It starts a simulator and weftd, and stops them afterwards. A switchless cluster\n"
                "gets a weftd on every host. With `-- COMMAND` it runs that instead of a shell,\n"
                "and exits as the command does. The shapes are:" +
                shapes,
            .examples =
                "weft lab\nweft lab fat2 18 9 18\nweft lab host-ring 4\n"
                "weft lab fabric.net -- weft doctor",
            .takes_json = false};
  }

  void declare(Options& options) override {
    options.list("FABRIC", "", fabric_words_,
                 fmt::format("A dump, or a shape (default: {})", default_shape));
    options.flag("--demo", demo_, "Show a bring-up, a pulled cable and its repair, and exit");
    options.flag("--no-sm", no_sm_, "Start no weftd, so that ports stay in Initializing");
    options.list("--weftd", "FLAG", daemon_flags_,
                 "Pass this flag to weftd, as in --weftd=--lmc=2");
    options.trailing(command_);
  }

  [[nodiscard]] Commands subcommands() const override { return simulator_commands(); }

  Exit run(Console& console) override {
    if (demo_ &&
        (no_sm_ || !fabric_words_.empty() || !command_.empty() || !daemon_flags_.empty())) {
      refuse_usage("--demo", "has its own fabric and its own script", "Give it alone.");
    }
    const Fabric fabric = load_fabric(console);
    try {
      return static_cast<Exit>(run_lab(fabric, console));
    } catch (const Interrupted& interrupted) {
      std::raise(interrupted.signal);
      return Exit::failed;
    }
  }

 private:
  Fabric load_fabric(Console& console) const {
    if (fabric_words_.empty()) return make_shape(demo_ ? demo_shape : default_shape);
    const std::string words = fmt::format("{}", fmt::join(fabric_words_, " "));
    const bool like_a_path = words == "-" || words.find_first_of("./") != std::string::npos;
    if (!like_a_path && (is_shape(words) || access(words.c_str(), F_OK) != 0))
      return make_shape(words);
    Dump dump = read_dump(words);
    console.warn(dump.problems);
    return std::move(dump.fabric);
  }

  int run_lab(const Fabric& fabric, Console& console) const {
    const bool has_subnet = !fabric.switches().empty() || !fabric.cables().empty();
    if (fabric.nodes().empty() || (!has_subnet && !no_sm_)) {
      throw Error{{"lab-no-cable", fmt::format("{}", fmt::join(fabric_words_, " ")),
                   "has no cable and no switch, so there is no subnet to bring up",
                   "Give a dump that was made while a link was up, or give --no-sm."}};
    }
    const BlockedSignals signals;
    Lab lab{fabric, runs_as_cluster(fabric, console), signals, console};
    if (demo_) {
      console.line({fmt::format("A simulated subnet: {}.", summary_of(fabric)), Style::strong});
      return run_demo(lab, console);
    }
    if (!no_sm_) lab.start_daemons(daemon_flags_);
    return command_.empty() ? run_shell(lab, fabric, console) : lab.run(command_);
  }

  std::vector<std::string> fabric_words_;
  std::vector<std::string> daemon_flags_;
  std::vector<std::string> command_;
  bool demo_{};
  bool no_sm_{};
};

}  // namespace
}  // namespace weft::lab

namespace weft {
std::unique_ptr<Command> lab_command() { return std::make_unique<lab::LabCommand>(); }
}  // namespace weft
