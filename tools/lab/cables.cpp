
// The subcommands that work inside a lab: pull, plug, on and console.
#include <algorithm>
#include <cerrno>
#include <iterator>
#include <thread>

#include <fmt/ranges.h>
#include <unistd.h>

#include "base/text.hpp"
#include "base/text_file.hpp"
#include "fabric/formats/dump.hpp"
#include "fabric/names.hpp"
#include "fabric/resolve.hpp"
#include "tools/cli/source.hpp"
#include "tools/lab/cluster_wait.hpp"
#include "tools/lab/lab.hpp"
#include "tools/lab/services.hpp"

namespace weft::lab {
namespace {

// Names are looked up in the fabric as it was loaded, so that what was cut off can be plugged back.
std::vector<NamedPlace> find_in_lab(const LabFolder& folder, const Fabric& loaded,
                                    const std::string& words, Console& console) {
  const bool is_lid =
      parse_number(words.substr(0, words.rfind(':'))).value_or(~0ULL) <= raw(last_unicast_lid);
  // A host of a cluster may have several adapters, and its name stands for them all.
  if (!is_lid && folder.is_cluster() && words.find(':') == std::string::npos) {
    return resolve_all(loaded, words);
  }
  if (!is_lid) return {resolve(loaded, words)};
  const Fabric live = FabricSource{}.merged(console);
  const auto [node, port] = resolve(live, words);
  const std::string guid = to_string(live[node].guid());
  return {resolve(loaded, port == no_port ? guid : fmt::format("{}:{}", guid, live[port].number))};
}

// These two are false if there was nothing to change.
bool move_in_ibsim(const LabFolder& folder, const Fabric& fabric, PortId port, bool pulls) {
  const std::string answer =
      folder.tell_simulator(fmt::format("{} \"{}\"[{}]", pulls ? "Unlink" : "ReLink",
                                        ibsim_id(fabric.node_of(port)), fabric[port].number));
  return !answer.starts_with("# ") && answer.find("\n# ") == std::string::npos;
}

bool move_in_cluster(const LabFolder& folder, const Fabric& fabric, PortId port, bool pulls) {
  const std::string name = fmt::format("{}:{}", fabric.node_of(port).guid(), fabric[port].number);
  const auto is_out = [&] {
    return folder.tell_simulator("port " + name).ends_with("peer=none\n");
  };
  const bool was_out = is_out();
  std::ignore = folder.tell_simulator((pulls ? "pull " : "plug ") + name);
  return is_out() != was_out;
}

class CableCommand final : public Command {
 public:
  explicit CableCommand(bool pulls) : pulls_{pulls} {}

  [[nodiscard]] About about() const override {
    const std::string name = pulls_ ? "pull" : "plug";
    return {
        .name = name,
        .summary = pulls_ ? "Pull a cable, or all the cables of a node" : "Put pulled cables back",
        .details = "It returns when the lab's daemons have seen the change.",
        .examples = fmt::format("weft lab {0} leaf1:5\nweft lab {0} spine2", name),
        .takes_json = false};
  }

  void declare(Options& options) override {
    options.list("PLACE", "", places_, "NODE:PORT, or a whole NODE").required();
    options.flag("--no-wait", no_wait_,
                 "Request no sweep, so that weftd relies on traps and light sweeps");
  }

  Exit run(Console& console) override {
    const LabFolder folder = LabFolder::of_this_shell();
    const Fabric fabric = read_dump(folder.fabric()).fabric;
    std::vector<PortId> ports;
    std::vector<std::string> each;
    for (const std::string& list : places_)
      std::ranges::move(names_in(fabric, list), std::back_inserter(each));
    for (const std::string& words : each) {
      const std::size_t before = ports.size();
      for (const NamedPlace place : find_in_lab(folder, fabric, words, console)) {
        for (const PortId port : fabric.cabled_ports(place.node)) {
          if (place.port == no_port || place.port == port) ports.push_back(port);
        }
      }
      if (ports.size() == before) {
        throw Error{
            {"lab-no-cable", words, "has no cable in this lab", "`weft links` lists them."}};
      }
    }
    bool changed = false;
    for (const PortId port : ports) changed = move(folder, fabric, port, console) || changed;
    if (changed && !no_wait_) wait_for_daemons(folder, fabric, ports, console);
    return changed ? Exit::fine : Exit::problems_found;
  }

 private:
  bool move(const LabFolder& folder, const Fabric& fabric, PortId port, Console& console) const {
    const auto in_simulator = folder.is_cluster() ? move_in_cluster : move_in_ibsim;
    const bool refused = !in_simulator(folder, fabric, port, pulls_);
    const std::string_view outcome =
        pulls_ ? (refused ? "Already out:" : "Pulled") : (refused ? "Already in:" : "Plugged in");
    console.line(fmt::format("{} {}", outcome, cable_name(fabric, port)));
    return !refused;
  }

  void wait_for_daemons(const LabFolder& folder, const Fabric& fabric,
                        const std::vector<PortId>& ports, Console& console) const {
    std::vector<LabHost> hosts{{.folder = folder.path}};
    if (folder.is_cluster()) hosts = folder.hosts(fabric);
    const bool has_daemons = access(hosts.front().socket().c_str(), F_OK) == 0;
    if (folder.is_cluster() && has_daemons) {
      std::vector<PortKey> ends = fabric.keys(ports);
      for (const PortId port : ports) ends.push_back(fabric.key(fabric[port].peer));
      const auto pause = [](Duration time) { std::this_thread::sleep_for(time); };
      wait_for_cluster(hosts, ends, !pulls_, pause, console);
    } else if (!hosts.front().sweep()) {
      console.note("The lab's weftd has not swept after this.");
    }
  }

  bool pulls_;
  bool no_wait_{};
  std::vector<std::string> places_;
};

class OnHostCommand final : public Command {
 public:
  [[nodiscard]] About about() const override {
    return {.name = "on",
            .summary = "Run a command on another host of a switchless cluster",
            .details = "The command follows `--`. Without one, it opens a shell there.",
            .examples = "weft lab on node00003 -- weft status --cluster",
            .takes_json = false};
  }

  void declare(Options& options) override {
    options.text("HOST", "", host_, "A host, or one of its adapters").required();
    options.trailing(command_);
  }

  Exit run(Console& console) override {
    const LabFolder folder = LabFolder::of_this_shell();
    if (!folder.is_cluster()) {
      refuse_usage("weft lab on", "works only in the lab of a switchless cluster",
                   "Here, set SIM_HOST to the description of the node.");
    }
    const Fabric fabric = read_dump(folder.fabric()).fabric;
    const std::vector<NamedPlace> places = resolve_all(fabric, host_);
    for (const LabHost& host : folder.hosts(fabric)) {
      const auto is_on_it = [&](NamedPlace place) {
        return std::ranges::count(host.adapters, fabric[place.node].guid()) > 0;
      };
      if (std::ranges::all_of(places, is_on_it)) return run_on(host, console);
    }
    refuse_usage(host_, "is not one host", "`weft hosts --cluster` lists them.");
  }

 private:
  // The command takes this process's place, so that its signals and its exit code are its own.
  Exit run_on(const LabHost& host, Console& console) {
    if (command_.empty()) command_ = {users_shell()};
    for (const std::string& variable : host.environment()) {
      const std::size_t equals = variable.find('=');
      setenv(variable.substr(0, equals).c_str(), variable.substr(equals + 1).c_str(), 1);
    }
    std::vector<char*> words;
    words.reserve(command_.size() + 1);
    for (std::string& word : command_) words.push_back(word.data());
    words.push_back(nullptr);
    execvp(words.front(), words.data());
    console.fail(cannot_run(command_.front(), {errno, std::generic_category()}));
    return static_cast<Exit>(command_not_found);
  }

  std::string host_;
  std::vector<std::string> command_;
};

class ConsoleCommand final : public Command {
 public:
  [[nodiscard]] About about() const override {
    return {
        .name = "console",
        .summary = "Type one line at the simulator's own console",
        .examples = "weft lab console Help\nweft lab console 'Error \"S-0002c90200000010\"[1] 10'",
        .takes_json = false};
  }

  void declare(Options& options) override {
    options.list("WORD", "", words_, "The words of the line").required();
  }

  Exit run(Console& console) override {
    constexpr std::size_t longest_line = 125;  // ibsim would take the rest for another
    const std::string line = printable(fmt::format("{}", fmt::join(words_, " ")));
    if (line.size() > longest_line) {
      refuse_usage("weft lab console", "takes at most 125 characters", "Shorten the line.");
    }
    std::string answer = LabFolder::of_this_shell().tell_simulator(line);
    std::ranges::replace(answer, '\t', ' ');
    for (const std::string_view each : lines_of(answer)) console.line(std::string{each});
    return Exit::fine;
  }

 private:
  std::vector<std::string> words_;
};

}  // namespace

Commands simulator_commands() {
  return make_commands(std::make_unique<CableCommand>(/*pulls=*/true),
                       std::make_unique<CableCommand>(/*pulls=*/false),
                       std::make_unique<OnHostCommand>(), std::make_unique<ConsoleCommand>());
}

}  // namespace weft::lab
