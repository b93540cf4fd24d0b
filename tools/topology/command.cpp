// weft topology: writes the whole fabric as a dump, a tree, a drawing, a cable list or Slurm's
// topology.conf.
#include "tools/cli/command.hpp"

#include <array>
#include <chrono>

#include "base/text.hpp"
#include "fabric/draft.hpp"
#include "fabric/formats/cable_list.hpp"
#include "fabric/formats/dump.hpp"
#include "health/checks.hpp"
#include "tools/cli/cluster_view.hpp"
#include "tools/cli/extensions.hpp"
#include "tools/cli/fabric_view.hpp"
#include "tools/cli/source.hpp"
#include "tools/diagnosis/cluster_report.hpp"
#include "tools/diagnosis/gather.hpp"
#include "tools/topology/outlines.hpp"
#include "tools/topology/page.hpp"
#include "tools/topology/page_history.hpp"

namespace weft {
namespace {

struct TopologyFormat {
  std::string_view name;
  std::string_view extension;
};

constexpr std::array<TopologyFormat, 9> topology_formats{{{"ibnetdiscover", ".net"},
                                                          {"json", ".json"},
                                                          {"tree", ".tree"},
                                                          {"html", ".html"},
                                                          {"svg", ".svg"},
                                                          {"dot", ".dot"},
                                                          {"csv", ".csv"},
                                                          {"slurm", ".conf"},
                                                          {"slurm-block", ".conf"}}};

// Other extensions that people give to the same formats.
constexpr auto other_extensions =
    std::to_array<TopologyFormat>({{"ibnetdiscover", ".txt"},
                                   {"ibnetdiscover", ".topo"},
                                   {"ibnetdiscover", ".ibnetdiscover"},
                                   {"html", ".htm"},
                                   {"dot", ".gv"}});

// Empty if there is none.
std::string_view format_for_extension(std::string_view extension) {
  if (extension.empty()) return {};
  for (const TopologyFormat& format : topology_formats) {
    if (format.extension == extension) return format.name;
  }
  for (const TopologyFormat& format : other_extensions) {
    if (format.extension == extension) return format.name;
  }
  return {};
}

std::string draw(std::string_view format, const std::vector<SeenSubnet>& subnets,
                 const Fabric& whole, Json past, Console& console) {
  health::Evidence evidence;
  for (const SeenSubnet& subnet : subnets) {
    evidence.subnets.push_back(diagnosis::gather_subnet(subnet, 1s, console));
  }
  const cluster::Cluster* cluster = subnets.front().cluster.get();
  const Picture picture{
      cluster != nullptr ? cluster->cabling : whole,
      health::merge_alike(cluster != nullptr ? diagnosis::diagnose_cluster(*cluster)
                                             : health::diagnose(evidence)),
      cluster};
  if (format == "svg") return to_svg(picture);
  if (format == "dot") return to_dot(picture);
  const auto now = std::chrono::floor<WallTime::duration>(std::chrono::system_clock::now());
  return to_html(page_data(picture, evidence.subnets, now).set("history", std::move(past)));
}

// What several hosts of a ring saw was not seen from any one port, and `weft diff` goes by that.
Fabric whole_of(const FabricSource& source, const std::vector<SeenSubnet>& subnets,
                Console& console) {
  Fabric whole = merged_fabric(subnets, console);
  if (source.files.size() < 2 || !whole.switches().empty()) return whole;
  Draft draft{whole};
  draft.origin.reset();
  return draft.build();
}

class TopologyCommand final : public Command {
 public:
  [[nodiscard]] About about() const override {
    return {.name = "topology",
            .summary = "Write the fabric as a dump, a tree, a map, CSV or Slurm's topology.conf",
            .details =
                "Without --format, the extension of --output decides. Otherwise a terminal gets\n"
                "a tree, and a pipe or a file gets ibnetdiscover's format.",
            .examples =
                "weft topology > fabric.net\nweft topology -o map.html\n"
                "weft topology --format slurm\nweft topology -f slurm-block --adapter mlx5_0\n"
                "weft topology --cluster -o ring.html\n"
                "weft topology --from a.net --from b.net --from c.net -o ring.svg"};
  }

  void declare(Options& options) override {
    std::vector<std::string> names;
    for (const TopologyFormat& format : topology_formats) names.emplace_back(format.name);
    options.choice("-f,--format", names, format_, "Write this format");
    options.text("-o,--output", "FILE", output_, "Write to this file instead of standard output");
    options.list("--adapter", "NAME", adapters_,
                 "For Slurm, place hosts by this adapter, such as mlx5_0 or 'gpu* mlx5_0'");
    when_.declare(options, "In the map, plot each cable from this time on (default: 24h)");
    source_.declare(options);
    source_.declare_cluster(options);
  }

  Exit run(Console& console) override {
    if (output_ == "-") output_.clear();
    choose_format(console);
    if (!adapters_.empty() && !format_.starts_with("slurm")) {
      refuse_usage("--adapter", "is only for Slurm's formats", "Add --format slurm.");
    }
    if (when_.is_given() && format_ != "html") {
      refuse_usage("--since, --until and --history", "are only for the map", "Add --format html.");
    }
    const std::string text = render(console);
    if (output_.empty()) {
      console.write(text);
    } else {
      save_file(output_, text);
    }
    return Exit::fine;
  }

 private:
  void choose_format(const Console& console) {
    if (console.wants_json() && !format_.empty() && format_ != "json") {
      refuse_usage("--json", "contradicts --format " + format_, "Give only one of them.");
    }
    if (console.wants_json()) format_ = "json";
    const std::string extension = extension_of(output_);
    if (format_.empty()) format_ = format_for_extension(extension);
    if (is_foreign_extension(extension) || (format_.empty() && !extension.empty())) {
      refuse_extension(output_,
                       "End the name in .net, .json, .tree, .html, .svg, .dot, .csv or .conf. Any "
                       "other name for one of those formats needs --format.");
    }
    if (format_.empty())
      format_ = output_.empty() && console.is_terminal() ? "tree" : "ibnetdiscover";
  }

  // Unless the past was asked for, the map does without it.
  Json past_of(const Fabric& fabric, Console& console) const {
    if (format_ != "html" || (!source_.is_live() && !when_.is_given())) return {};
    PastFlags when = when_;
    if (when.since.empty() && when.until.empty()) when.since = "24h";
    const history::Period period = when.period();
    try {
      const Past past{when.file, source_.socket, source_};
      const std::optional<Json> data = page_history(fabric, past, period);
      if (!data && when_.is_given()) throw Error{past.nothing_of(period, console)};
      return data;
    } catch (const Error& error) {
      if (when_.is_given()) throw;
      if (error.problem().code != "no-permission") console.warn(error.problem());
      return {};
    }
  }

  std::string render(Console& console) const {
    const std::vector<SeenSubnet> subnets = source_.subnets(console);
    const Fabric fabric = whole_of(source_, subnets, console);
    const cluster::Cluster* cluster = subnets.front().cluster.get();
    if (format_ == "tree") return render_tree(fabric, cluster, console);
    if (format_ == "html" || format_ == "svg" || format_ == "dot") {
      return draw(format_, subnets, fabric, past_of(fabric, console), console);
    }
    if (const std::string remark = subnets_remark(fabric); !remark.empty()) console.note(remark);
    if (cluster != nullptr) {
      for (const std::string& remark : remarks_on(*cluster)) console.note(remark);
      if (fabric.cables().size() < cluster->cables.size()) {
        console.note(fmt::format("Only what has a link is written, of {}.", summary_of(*cluster)));
      }
    }
    if (format_ == "json") return to_json_dump(fabric);
    if (format_ == "csv") return to_cable_list(fabric);
    if (format_ == "ibnetdiscover") return to_ibnetdiscover(fabric);
    std::vector<Problem> problems;
    std::vector<std::string> adapters;
    for (const std::string& words : adapters_) {
      for (const std::string_view name : split(words, ",")) adapters.emplace_back(name);
    }
    const SlurmPlugin plugin = format_ == "slurm" ? SlurmPlugin::tree : SlurmPlugin::block;
    std::string text = to_slurm(fabric, plugin, adapters, problems);
    console.warn(problems);
    return text;
  }

  [[nodiscard]] std::string render_tree(const Fabric& fabric, const cluster::Cluster* cluster,
                                        const Console& console) const {
    std::vector<std::vector<Styled>> lines =
        cluster != nullptr ? tree_lines(*cluster) : tree_lines(fabric);
    lines.push_back(
        {{cluster != nullptr ? summary_of(*cluster) : summary_of(fabric), Style::faint}});
    if (const std::string remark = subnets_remark(fabric); !remark.empty())
      lines.push_back({remark});
    std::string text;
    for (const std::vector<Styled>& line : lines) {
      for (const Styled& piece : line)
        text += output_.empty() ? console.paint(piece) : printable(piece.text);
      text += '\n';
    }
    return text;
  }

  FabricSource source_;
  PastFlags when_;
  std::string format_;
  std::string output_;
  std::vector<std::string> adapters_;
};

}  // namespace

std::unique_ptr<Command> topology_command() { return std::make_unique<TopologyCommand>(); }

}  // namespace weft
