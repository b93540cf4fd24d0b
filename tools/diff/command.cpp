// weft diff: what changed since a dump, or differs from a list of cables.
#include "tools/cli/command.hpp"

#include <array>
#include <utility>

#include "base/text.hpp"
#include "fabric/compare/difference.hpp"
#include "tools/cli/fabric_view.hpp"
#include "tools/cli/source.hpp"
#include "tools/diagnosis/cluster_report.hpp"

namespace weft {
namespace {

void print_changes(const std::vector<Change>& changes, Console& console) {
  TextTable table;
  for (const auto& [severity, what] : changes) {
    table.add({{to_string(what.code), severity == Severity::info ? Style::plain : Style::warning},
               fmt::format("{} {}", what.place, what.fault)});
  }
  console.print(table);
  console.line(changes.empty() ? Styled{"No difference.", Style::good}
                               : Styled{counted(changes.size(), "difference"), Style::faint});
}

class DiffCommand final : public Command {
 public:
  [[nodiscard]] About about() const override {
    return {.name = "diff",
            .summary = "Compare the fabric with an earlier dump or a list of cables",
            .details =
                "It finds nodes that are gone, new, replaced or renamed, cables that moved, and\n"
                "links that changed speed. LIDs are not compared. It exits 1 on a difference.",
            .examples =
                "weft diff yesterday.net\nweft diff monday.json friday.json\n"
                "weft diff cables.csv\nweft diff ring.net --cluster"};
  }

  void declare(Options& options) override {
    options.text("OLD", "", old_, "A dump, or a CSV of intended cables").required();
    options.text("NEW", "", new_, "A dump (default: the live fabric)");
    source_.declare(options);
    source_.declare_cluster(options);
  }

  Exit run(Console& console) override {
    if (!new_.empty()) source_.files.push_back(new_);
    const NameMap names = source_.name_map.empty() ? NameMap{} : read_name_map(source_.name_map);
    std::vector<Problem> problems;
    std::vector<SeenSubnet> subnets = source_.subnets(console);
    const std::optional<Sight> sight = diagnosis::sight_of(source_, subnets);
    const Fabric fabric = merged_fabric(std::exchange(subnets, {}), console);
    const auto changes =
        difference_from_file(old_, fabric, problems, names, sight, source_.daemons_names());
    std::vector<Problem> notes;
    for (Problem& problem : problems) {
      if (problem.code != "not-compared") {
        console.warn(problem);
        continue;
      }
      if (!source_.is_live()) problem.cure.clear();
      console.note(to_string(problem));
      notes.push_back(problem);
    }
    if (console.wants_json()) {
      console.print(Json::object()
                        .set("changes", findings_json(changes, std::array{&fabric}))
                        .set("notes", notes));
    } else {
      print_changes(changes, console);
    }
    return changes.empty() ? Exit::fine : Exit::problems_found;
  }

 private:
  FabricSource source_;
  std::string old_;
  std::string new_;
};

}  // namespace

std::unique_ptr<Command> diff_command() { return std::make_unique<DiffCommand>(); }

}  // namespace weft
