// Writes topology.conf for Slurm's topology/tree and topology/block plugins.
#include <algorithm>
#include <map>
#include <set>

#include <fmt/ranges.h>

#include "base/text.hpp"
#include "fabric/names.hpp"
#include "fabric/tiers.hpp"
#include "ib/hostlist.hpp"
#include "tools/topology/outlines.hpp"
#include "tools/topology/slurm_leaves.hpp"

namespace weft {
namespace {

bool suits_slurm(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '-' ||
         c == '_';
}

class SlurmWriter {
 public:
  SlurmWriter(const Fabric& fabric, const std::vector<std::string>& adapters,
              std::vector<Problem>& problems)
      : fabric_{fabric},
        tiers_{find_tiers(fabric)},
        problems_{problems},
        hosts_{hosts_by_leaf(fabric, tiers_, adapters, problems)},
        entries_(fabric.switches().size()) {}

  // In Slurm's tree a switch has hosts or switches under it, never both, and a job can span only
  // hosts that have some switch above them all.
  std::string write_tree() {
    for (const std::vector<NodeId>& row : tiers_.rows) {
      for (const NodeId node : row) write_switch(node);
    }
    write_roots();
    return "# topology.conf for TopologyPlugin=topology/tree, written by `weft topology`.\n" +
           text_;
  }

  // Slurm joins neighbouring lines into larger blocks, so pods stay together. Older versions refuse
  // a block with fewer hosts than the base size.
  std::string write_blocks() {
    std::vector<NodeId> leaves;
    for (const std::vector<NodeId>& row : tiers_.rows) {
      for (const NodeId node : row) {
        if (hosts_[raw(node)].empty()) continue;
        leaves.push_back(node);
        text_ += fmt::format("BlockName={} Nodes={}\n", unique_name(name_of(fabric_, node)),
                             fold_names(hosts_[raw(node)]));
      }
    }
    const auto size_of = [&](NodeId leaf) { return hosts_[raw(leaf)].size(); };
    std::ranges::stable_sort(leaves, {}, size_of);
    const std::size_t base = size_of(leaves.front());
    if (const std::size_t usual = size_of(leaves[leaves.size() / 2]); 2 * base < usual) {
      problems_.push_back(
          {"slurm-small-block", name_of(fabric_, leaves.front()),
           fmt::format("has {} where most leaves have {} or more, so BlockSizes starts at {}",
                       counted(base, "host"), usual, base),
           "Choose only the adapters of the hosts that run jobs, with --adapter."});
    }
    std::vector<std::size_t> sizes;
    for (std::size_t blocks = 1; blocks <= leaves.size(); blocks *= 2)
      sizes.push_back(base * blocks);
    return fmt::format(
        "# topology.conf for TopologyPlugin=topology/block, written by `weft "
        "topology`.\n{}BlockSizes={}\n",
        text_, fmt::join(sizes, ","));
  }

 private:
  struct Entry {
    std::string name;  // empty if no host is under it
    std::set<NodeId> covers;
    bool has_parent{};
  };

  std::string unique_name(std::string name) {
    std::ranges::replace_if(name, [](char c) { return !suits_slurm(c); }, '_');
    std::string unique = name;
    for (unsigned copy = 2; !names_.insert(unique).second; ++copy)
      unique = fmt::format("{}_{}", name, copy);
    return unique;
  }

  void write_line(const std::string& name, std::string_view key,
                  const std::vector<std::string>& members) {
    text_ += fmt::format("SwitchName={} {}={}\n", name, key, fold_names(members));
  }

  void write_switch(NodeId node) {
    Entry& entry = entries_[raw(node)];
    const std::vector<std::string>& hosts = hosts_[raw(node)];
    std::vector<std::string> children;
    for (const NodeId lower : tiers_.below(node)) {
      Entry& child = entries_[raw(lower)];
      if (child.name.empty()) continue;
      child.has_parent = true;
      children.push_back(child.name);
      entry.covers.insert(child.covers.begin(), child.covers.end());
    }
    if (hosts.empty() && children.empty()) return;
    entry.name = unique_name(name_of(fabric_, node));
    if (!hosts.empty()) entry.covers.insert(node);
    if (children.empty()) return write_line(entry.name, "Nodes", hosts);
    if (!hosts.empty()) {
      children.push_back(unique_name(entry.name + "-hosts"));
      write_line(children.back(), "Nodes", hosts);
    }
    write_line(entry.name, "Switches", children);
  }

  void write_roots() {
    struct Part {
      std::vector<std::string> tops;
      std::set<NodeId> all;
      std::size_t most_covered{};
    };
    std::map<NodeId, Part> parts;
    for (const std::vector<NodeId>& row : tiers_.rows) {
      for (const NodeId node : row) {
        const Entry& entry = entries_[raw(node)];
        if (entry.name.empty() || entry.has_parent) continue;
        Part& part = parts[tiers_.part[raw(node)]];
        part.tops.push_back(entry.name);
        part.all.insert(entry.covers.begin(), entry.covers.end());
        part.most_covered = std::max(part.most_covered, entry.covers.size());
      }
    }
    for (const auto& [first, part] : parts) {
      if (part.most_covered == part.all.size()) continue;
      text_ += "# Not a real switch: it lets a job span switches that have none above them all.\n";
      write_line(unique_name("fabric"), "Switches", part.tops);
    }
  }

  const Fabric& fabric_;
  Tiers tiers_;
  std::vector<Problem>& problems_;
  std::vector<std::vector<std::string>> hosts_;  // by NodeId
  std::vector<Entry> entries_;                   // by NodeId
  std::set<std::string> names_;
  std::string text_;
};

}  // namespace

std::string to_slurm(const Fabric& fabric, SlurmPlugin plugin,
                     const std::vector<std::string>& adapters, std::vector<Problem>& problems) {
  SlurmWriter writer{fabric, adapters, problems};
  return plugin == SlurmPlugin::tree ? writer.write_tree() : writer.write_blocks();
}

}  // namespace weft
