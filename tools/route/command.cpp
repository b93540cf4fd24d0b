// weft route: computes LFTs offline, or reads another SM's, and checks and measures them.
#include "tools/cli/command.hpp"

#include <algorithm>
#include <fstream>
#include <iostream>
#include <iterator>

#include "base/text.hpp"
#include "config/keys.hpp"
#include "fabric/formats/lft_dump.hpp"
#include "fabric/names.hpp"
#include "fabric/outline.hpp"
#include "fabric/resolve.hpp"
#include "fabric/subnets.hpp"
#include "tools/cli/extensions.hpp"
#include "tools/cli/source.hpp"
#include "tools/route/assessment.hpp"

namespace weft {
namespace {

using route::Origin;
using route::Routed;

Origin engine_named(const std::string& name, Console& console) {
  if (name.empty() || equal_ignoring_case(name, "auto")) return Origin::automatic;
  if (equal_ignoring_case(name, "minhop")) return Origin::minhop;
  const auto note = config::engine_note({.value = name, .place = "--engine"});
  if (!note) {
    refuse_usage("--engine", fmt::format("\"{}\" cannot route a fabric here", name),
                 "Give auto, minhop or the name of an OpenSM engine. To check the tables in a "
                 "file, use --check FILE.");
  }
  console.note(to_string(note->what));
  return Origin::automatic;
}

std::vector<PortKey> failures_named(const Fabric& fabric, std::span<const std::string> names) {
  std::vector<PortId> failures;
  std::vector<std::string> each;
  for (const std::string& words : names)
    std::ranges::move(names_in(fabric, words), std::back_inserter(each));
  for (const std::string& name : each) {
    const NamedPlace place = resolve(fabric, name);
    failures.push_back(place.port == no_port ? fabric[place.node].first_port : place.port);
    const Port& port = fabric[failures.back()];
    if (port.number != management_port && !port.is_cabled()) {
      refuse_usage("--without", name_of(fabric, place.port) + " has no cable",
                   "`weft links` lists the cables.");
    }
  }
  return fabric.keys(failures);
}

// A host that fails is lost to every subnet that it is in.
std::vector<PortId> failures_in(const Fabric& subnet, std::span<const PortKey> failures) {
  std::vector<PortId> here;
  for (const PortKey key : failures) {
    const auto port = subnet.find_port(key);
    if (port && (key.number == management_port || subnet[*port].is_cabled())) here.push_back(*port);
  }
  return here;
}

std::string name_of_subnet(const Fabric& subnet) {
  if (subnet.switches().empty()) return cable_name(subnet, subnet.cables().front());
  return "of " + name_of(subnet, sorted_by_name(subnet, subnet.switches()).front());
}

// Streamed, since the text can run to gigabytes.
void save_tables(const std::string& path, std::span<const Routed> subnets) {
  std::ofstream file;
  if (path != "-") file.open(path);
  std::ostream& out = path == "-" ? std::cout : file;
  for (const Routed& routed : subnets) {
    if (out) write_lft_dump(out, routed.fabric, routed.addresses, routed.routes.tables);
  }
  if (!out.flush()) throw unwritable(path);
}

class RouteCommand final : public Command {
 public:
  [[nodiscard]] About about() const override {
    return {.name = "route",
            .summary = "Compute a fabric's LFTs offline, then verify and measure them",
            .details =
                "Nothing is written to any switch. It exits 1 if the LFTs have a forwarding or\n"
                "credit loop, if a LID cannot be reached, or if --without cuts a host off.",
            .examples =
                "weft route --from fabric.net\n"
                "weft route --from fabric.net --without spine1 --without leaf3:19\n"
                "weft route --from fabric.net --weak-points\n"
                "dump_fts > tables.txt; weft route --check tables.txt"};
  }

  void declare(Options& options) override {
    source_.declare(options);
    options.text("--engine", "NAME", engine_,
                 "Route with auto (the default) or minhop; OpenSM's other engines mean auto");
    options.number("--lmc", lmc_, "Assign new LIDs, 2^N for each host port", {0, 7});
    options.text("--lfts", "FILE", lfts_,
                 "Write the LFTs as dump_fts does (- prints nothing else)");
    options.text("--check", "FILE", check_,
                 "Check the LFTs in this output of dump_fts, opensm-lfts.dump or opensm.fdbs");
    options.list("--without", "NODE[:PORT]", without_,
                 "Reroute around the failure of this node or cable (repeatable)");
    options.flag("--weak-points", weak_points_,
                 "Rank the single failures that cut hosts off or cost most");
    options.flag("--host-order", host_order_,
                 "Print only the hosts, in the order that suits shift traffic");
  }

  Exit run(Console& console) override {
    if (const std::string extension = extension_of(lfts_);
        is_foreign_extension(extension) || extension == ".json" || extension == ".csv") {
      refuse_extension(lfts_, "It writes the text of dump_fts, so end the name in .lfts or .txt.");
    }
    refuse_conflicts(console);
    const Origin origin = check_.empty() ? engine_named(engine_, console) : Origin::file;
    Fabric fabric = source_.is_live() && !check_.empty() ? source_.subnet_with({}, console).fabric
                                                         : source_.merged(console);
    const std::vector<PortKey> failures = failures_named(fabric, without_);
    const bool several = count_subnets(fabric) > 1;
    std::vector<Routed> subnets;
    if (several) {
      subnets = start_each(fabric, origin, console);
    } else {
      subnets.push_back(start(std::move(fabric), origin, console));
    }
    std::vector<route::Assessment> assessments;
    for (Routed& routed : subnets) {
      std::string name = several ? name_of_subnet(routed.fabric) : "";
      assessments.push_back(assess_after(failures_in(routed.fabric, failures), routed, console));
      assessments.back().subnet = std::move(name);
    }
    if (!lfts_.empty()) save_tables(lfts_, subnets);
    const route::Assessment all = route::combined(assessments);
    report(all, assessments, console);
    if (origin == Origin::minhop && !all.verdict.is_safe()) {
      console.note("weftd would use auto instead, unless routing.allow_credit_loops is set.");
    }
    return all.has_no_problem() ? Exit::fine : Exit::problems_found;
  }

 private:
  void refuse_conflicts(const Console& console) const {
    if (!check_.empty() && (lmc_ || (!engine_.empty() && engine_ != "file"))) {
      refuse_usage("--check", "takes the tables and the LIDs from its file",
                   "Leave out --engine and --lmc.");
    }
    if (lfts_ == "-" && (console.wants_json() || host_order_ || weak_points_)) {
      refuse_usage("--lfts -", "needs standard output to itself", "Write the tables to a file.");
    }
    if (host_order_ && weak_points_ && !console.wants_json()) {
      refuse_usage("--host-order", "prints nothing but hosts",
                   "Ask for --weak-points by itself, or add --json.");
    }
  }

  // `routed` becomes what is left after the failures.
  route::Assessment assess_after(std::span<const PortId> failures, Routed& routed,
                                 Console& console) const {
    std::optional<route::WhatIf> what_if;
    if (!failures.empty()) {
      route::Aftermath after = route::after_failures(routed, failures);
      what_if = route::compare(routed, failures, after);
      routed = std::move(after.routed);
    }
    route::Assessment assessment = route::assess(routed);
    assessment.what_if = std::move(what_if);
    if (weak_points_) assessment.weak_points = route::find_weak_points(routed, assessment.load);
    if (host_order_) {
      std::vector<Problem> left_out;
      assessment.host_order = route::names_in_host_order(routed.fabric, left_out);
      console.warn(left_out);
    }
    return assessment;
  }

  // dump_fts sees one subnet, so a file of tables need not have them all.
  std::vector<Routed> start_each(const Fabric& whole, Origin origin, Console& console) const {
    std::vector<Routed> subnets;
    std::optional<Problem> refusal;
    std::vector<std::string> unchecked;
    for (Fabric& subnet : split_into_subnets(whole)) {
      const std::string name = name_of_subnet(subnet);
      try {
        subnets.push_back(start(std::move(subnet), origin, console));
      } catch (const Error& error) {
        if (error.problem().code != "bad-tables" || error.problem().place != check_) throw;
        refusal = error.problem();
        unchecked.push_back(name);
      }
    }
    const auto has_tables = [](const Routed& one) { return !one.fabric.switches().empty(); };
    if (refusal && std::ranges::none_of(subnets, has_tables)) throw Error{*refusal};
    for (const std::string& name : unchecked)
      console.note(
          fmt::format("The subnet {} is not checked: {} has no tables for it.", name, check_));
    return subnets;
  }

  Routed start(Fabric fabric, Origin origin, Console& console) const {
    if (origin != Origin::file) return route::compute_routes(std::move(fabric), origin, lmc_);

    auto [addresses, tables] = read_lft_dump(check_, fabric);
    for (const PortId port : fabric.end_ports()) {
      if (addresses[port].base != no_lid) continue;
      console.note(name_of(fabric, port) +
                   " is not checked: dump_fts leaves out the highest LID if 64 divides it.");
    }
    return {std::move(fabric), std::move(addresses), {.tables = std::move(tables)}, origin};
  }

  void report(const route::Assessment& assessment, std::span<const route::Assessment> subnets,
              Console& console) const {
    if (console.wants_json()) {
      Json each = Json::array();
      for (const route::Assessment& one : subnets) {
        if (!one.subnet.empty()) each.push(route::to_json(one).set("subnet", one.subnet));
      }
      Json document = route::to_json(assessment);
      if (!subnets.front().subnet.empty()) document.set("subnets", each);
      return console.print(document);
    }
    if (!host_order_ && lfts_ != "-") {
      for (const route::Assessment& one : subnets) {
        if (&one != &subnets.front()) console.line();
        route::print(one, console);
      }
      return;
    }
    for (const std::string& host : assessment.host_order.value_or(std::vector<std::string>{})) {
      console.line(host);
    }
    console.warn(assessment.verdict.hazards);
    console.warn(assessment.verdict.shortfalls);
  }

  FabricSource source_;
  std::string engine_;
  std::optional<std::uint8_t> lmc_;
  std::string lfts_;
  std::string check_;
  std::vector<std::string> without_;
  bool weak_points_{};
  bool host_order_{};
};

}  // namespace

std::unique_ptr<Command> route_command() { return std::make_unique<RouteCommand>(); }

}  // namespace weft
