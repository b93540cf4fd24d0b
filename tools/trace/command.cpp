// weft trace: shows each hop between two ports in both directions, as ibtracert does in one.
#include "tools/cli/command.hpp"

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "fabric/names.hpp"
#include "fabric/resolve.hpp"
#include "health/active_subgraph.hpp"
#include "tools/cli/fabric_view.hpp"
#include "tools/cli/live_subnet.hpp"
#include "tools/cli/name_lists.hpp"
#include "tools/cli/source.hpp"
#include "tools/diagnosis/gather.hpp"
#include "tools/probe/counter_view.hpp"
#include "tools/probe/paths.hpp"

namespace weft {
namespace {

struct Direction {
  PortId from{}, to{};
  Lid lid{};
  TracedPath path;
};

struct Trace {
  std::array<Direction, 2> directions;
  discovery::FabricCounters counters;
};

Problem why_broken(const Fabric& fabric, const Direction& direction) {
  Problem problem = describe(fabric, *direction.path.broken);
  if (direction.path.broken->why != PathBreak::Why::no_entry) return problem;
  problem.fault += fmt::format(" for LID {}", direction.lid);
  if (!is_multicast(direction.lid)) return problem;
  problem.fault += " toward " + name_of(fabric, direction.to);
  problem.cure = "Check that both have joined the group. With weftd, run `weft groups --members`.";
  return problem;
}

Styled hop_errors(const Fabric& fabric, const discovery::FabricCounters& counters, PortId exit) {
  std::string text;
  bool any_read = false;
  for (const auto& [port, side] : {std::pair{exit, "from"}, {fabric[exit].peer, "to"}}) {
    const auto found = counters.find(port);
    if (found == counters.end() || !found->second) continue;
    any_read = true;
    const std::string errors = errors_text(*found->second);
    if (!errors.empty()) text += fmt::format("{}{}: {}", text.empty() ? "" : "; ", side, errors);
  }
  return text.empty() ? Styled{any_read ? "none" : "-", Style::faint}
                      : Styled{text, Style::warning};
}

void print_direction(const Fabric& fabric, const Trace& trace, const Direction& direction,
                     Console& console) {
  console.line({fmt::format("{} to {} (LID {})", name_of(fabric, direction.from),
                            name_of(fabric, direction.to), direction.lid),
                Style::strong});
  TextTable table{{">HOP", "FROM", "TO", "STATE", "LINK", "ERRORS"}};
  for (const PortId exit : direction.path.exits) {
    table.add({std::to_string(table.rows.size() + 1), name_of(fabric, exit),
               far_end_cell(fabric, exit), state_cell(fabric, exit), mode_cell(fabric, exit),
               hop_errors(fabric, trace.counters, exit)});
  }
  if (!table.rows.empty()) console.print(table, "  ");
  console.line(direction.path.broken
                   ? Styled{"  Breaks at " + to_string(why_broken(fabric, direction)), Style::bad}
                   : Styled{"  Arrives.", Style::good});
}

Json direction_json(const Fabric& fabric, const Trace& trace, const Direction& direction) {
  Json hops = Json::array();
  for (const PortId exit : direction.path.exits) {
    Json hop{{"from", port_json(fabric, exit)}, {"to", port_json(fabric, fabric[exit].peer)}};
    add_link_fields(fabric, exit, hop);
    hops.push(hop.set("from_counters", totals_json(trace.counters, exit))
                  .set("to_counters", totals_json(trace.counters, fabric[exit].peer)));
  }
  return {{"from", port_json(fabric, direction.from)},
          {"to", port_json(fabric, direction.to)},
          {"lid", direction.lid},
          {"arrives", !direction.path.broken},
          {"hops", hops},
          {"problem", direction.path.broken ? Json(why_broken(fabric, direction)) : Json{}}};
}

class TraceCommand final : public Command {
 public:
  [[nodiscard]] About about() const override {
    return {.name = "trace",
            .summary = "Show each hop between two nodes, both ways, and where a route breaks",
            .details =
                "It follows the LFTs, or with --mlid the MFTs, that it reads from the switches.\n"
                "With one node, it starts from this host. It exits 1 if either route breaks.",
            .examples =
                "weft trace node01 node09\nweft trace node09\nweft trace node01 node09 -m 0xc000\n"
                "weft trace node01 node09 --from f.net --lfts f.lfts"};
  }

  void declare(Options& options) override {
    or_ipoib_address(options.list("NODE", "", nodes_, "The two end nodes, or only the remote one"))
        .required();
    options.number("-m,--mlid", mlid_, "Follow the multicast tree of this MLID",
                   {raw(first_multicast_lid), raw(last_multicast_lid)});
    source_.declare(options);
  }

  Exit run(Console& console) override {
    nodes_ = as_two_ends(nodes_);
    if (nodes_.size() > 2)
      refuse_usage("trace", "takes one node or two", "Quote a name that has spaces.");
    source_.check();
    if (!source_.is_live() && (mlid_ || nodes_.size() < 2)) {
      refuse_usage("--from", "needs both ends, and has no multicast tables",
                   "Name two nodes, with no --mlid.");
    }
    const SeenSubnet seen = source_.subnet_with(nodes_, console);
    const Trace trace = gather(seen, console);
    if (console.wants_json()) {
      const auto way_json = [&](const Direction& each) {
        return direction_json(seen.fabric, trace, each);
      };
      console.print(Json::object().set("ways", Json::array(trace.directions, way_json)));
    } else {
      print_direction(seen.fabric, trace, trace.directions[0], console);
      console.line();
      print_direction(seen.fabric, trace, trace.directions[1], console);
    }
    return trace.directions[0].path.broken || trace.directions[1].path.broken ? Exit::problems_found
                                                                              : Exit::fine;
  }

 private:
  // With an LMC, each of a port's LIDs has a route of its own.
  [[nodiscard]] Lid lid_meant(const Addresses& addresses, PortId port) const {
    if (mlid_) return Lid{*mlid_};
    for (const std::string& words : nodes_) {
      const auto lid =
          static_cast<Lid>(std::min<std::uint64_t>(parse_number(words).value_or(0), 0xFFFF));
      if (addresses[port].contains(lid)) return lid;
    }
    return addresses[port].base;
  }

  [[nodiscard]] std::vector<BlockPlace> blocks_needed(const Fabric& fabric,
                                                      const Trace& trace) const {
    if (mlid_) return mft_blocks(fabric, Lid{*mlid_});
    const Addresses addresses = Addresses::as_seen(fabric);
    std::vector<BlockPlace> blocks;
    for (const Direction& direction : trace.directions) {
      const unsigned block = raw(lid_meant(addresses, direction.to)) / lids_per_block;
      for (const NodeId node : fabric.switches())
        blocks.push_back({fabric[node].first_port, Table::lft, block});
    }
    return blocks;
  }

  Trace gather(const SeenSubnet& seen, Console& console) const {
    const Fabric& fabric = seen.fabric;
    const PortId first =
        nodes_.size() == 2 ? resolve_end_port(fabric, nodes_.front()) : fabric.origin();
    const PortId second = resolve_end_port(fabric, nodes_.back());
    Trace trace{{Direction{first, second}, Direction{second, first}}};
    TableCache cache;
    std::set<NodeId> unread;
    if (seen.live) {
      const std::vector<BlockPlace> blocks = blocks_needed(fabric, trace);
      seen.live->read_tables(fabric, blocks, cache, console);
      for (const BlockPlace& block : blocks) {
        if (cache.find(fabric, block) == nullptr) unread.insert(fabric[block.device].node);
      }
    }
    const Forwarding forwarding = source_.forwarding(seen, cache);
    std::set<PortId> passed;
    for (Direction& direction : trace.directions) {
      direction.lid = lid_meant(forwarding.addresses, direction.to);
      direction.path =
          mlid_ ? multicast_path(fabric, cache, direction.from, direction.to, direction.lid)
                : unicast_path(fabric, forwarding, direction.from, direction.to, direction.lid);
      if (const auto& broken = direction.path.broken; broken &&
                                                      broken->why == PathBreak::Why::no_entry &&
                                                      unread.contains(fabric[broken->place].node)) {
        throw Error{health::unread_table(fabric, fabric[broken->place].node)};
      }
      for (const PortId exit : direction.path.exits) {
        if (link_is_active(fabric, exit)) passed.insert({exit, fabric[exit].peer});
      }
    }
    if (seen.live)
      trace.counters =
          diagnosis::read_counters(seen, std::vector(passed.begin(), passed.end()), console);
    return trace;
  }

  ForwardingSource source_;
  std::vector<std::string> nodes_;
  std::optional<std::uint16_t> mlid_;
};

}  // namespace

std::unique_ptr<Command> trace_command() { return std::make_unique<TraceCommand>(); }

}  // namespace weft
