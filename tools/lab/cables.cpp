
// The subcommands that change the simulated hardware from inside a lab: pull, plug and console.
#include <algorithm>
#include <iterator>

#include <fmt/ranges.h>

#include "base/text.hpp"
#include "base/text_file.hpp"
#include "fabric/formats/dump.hpp"
#include "fabric/names.hpp"
#include "fabric/resolve.hpp"
#include "tools/cli/source.hpp"
#include "tools/lab/lab.hpp"

namespace weft::lab {
namespace {

// Names are looked up in the fabric as it was loaded, so that what was cut off can be plugged back.
NamedPlace find_in_lab(const Fabric& loaded, const std::string& words, Console& console) {
  const bool is_lid =
      parse_number(words.substr(0, words.rfind(':'))).value_or(~0ULL) <= raw(last_unicast_lid);
  if (!is_lid) return resolve(loaded, words);
  const Fabric live = FabricSource{}.merged(console);
  const auto [node, port] = resolve(live, words);
  const std::string guid = to_string(live[node].guid());
  return resolve(loaded, port == no_port ? guid : fmt::format("{}:{}", guid, live[port].number));
}

class CableCommand final : public Command {
 public:
  explicit CableCommand(bool pulls) : pulls_{pulls} {}

  [[nodiscard]] About about() const override {
    const std::string name = pulls_ ? "pull" : "plug";
    return {
        .name = name,
        .summary = pulls_ ? "Pull a cable, or all the cables of a node" : "Put pulled cables back",
        .details = "It returns when the lab's weftd has swept after the change.",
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
      const NamedPlace place = find_in_lab(fabric, words, console);
      const std::size_t before = ports.size();
      for (const PortId port : fabric.cabled_ports(place.node)) {
        if (place.port == no_port || place.port == port) ports.push_back(port);
      }
      if (ports.size() == before) {
        throw Error{
            {"lab-no-cable", words, "has no cable in this lab", "`weft links` lists them."}};
      }
    }
    bool changed = false;
    for (const PortId port : ports) changed = move(folder, fabric, port, console) || changed;
    if (changed && !no_wait_ && !folder.sweep())
      console.note("The lab's weftd has not swept after this.");
    return changed ? Exit::fine : Exit::problems_found;
  }

 private:
  bool move(const LabFolder& folder, const Fabric& fabric, PortId port, Console& console) const {
    const std::string answer =
        folder.tell_simulator(fmt::format("{} \"{}\"[{}]", pulls_ ? "Unlink" : "ReLink",
                                          simulator_id(fabric.node_of(port)), fabric[port].number));
    const bool refused = answer.starts_with("# ") || answer.find("\n# ") != std::string::npos;
    const std::string_view outcome =
        pulls_ ? (refused ? "Already out:" : "Pulled") : (refused ? "Already in:" : "Plugged in");
    console.line(fmt::format("{} {}", outcome, cable_name(fabric, port)));
    return !refused;
  }

  bool pulls_;
  bool no_wait_{};
  std::vector<std::string> places_;
};

class ConsoleCommand final : public Command {
 public:
  [[nodiscard]] About about() const override {
    return {
        .name = "console",
        .summary = "Type one line at ibsim's own console",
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
                       std::make_unique<ConsoleCommand>());
}

}  // namespace weft::lab
