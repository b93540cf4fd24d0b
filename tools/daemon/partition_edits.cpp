#include "tools/daemon/partition_edits.hpp"

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include "base/text.hpp"
#include "ib/hostlist.hpp"
#include "tools/cli/ask_weftd.hpp"
#include "tools/cli/source.hpp"
#include "tools/daemon/render.hpp"

namespace weft {
namespace {

void print_stored_change(const control::SubnetReport& subnet, const DaemonArguments& arguments,
                         Console& console) {
  if (!subnet.outcome) return;
  for (const Problem& change : subnet.outcome->changes) console.line("  " + to_string(change));
  if (arguments.request.dry_run) {
    console.line("  This was a dry run. Nothing was changed.");
  } else if (subnet.problems.empty()) {
    console.line(arguments.request.partition
                     ? fmt::format("  Done, with {}.", counted(subnet.outcome->writes, "write"))
                     : "  Done.");
  }
}

class PartitionEditCommand final : public Command {
 public:
  explicit PartitionEditCommand(About about) : about_{std::move(about)} {}

  [[nodiscard]] About about() const override { return about_; }

  void declare(Options& options) override {
    const bool creates = about_.name == "create";
    options
        .text("NAME", "", change_.name, creates ? "A name for it" : "The partition's name or P_Key")
        .required();
    if (about_.name == "add" || about_.name == "remove") {
      or_ipoib_address(
          options.list(
              "MEMBER", "", change_.members,
              "A host name, hostlist, port GUID or SWITCH:PORT, or a member as in the config"))
          .required();
    }
    if (about_.name == "add")
      options.flag("--limited", change_.limited, "Make them limited members, not full ones");
    if (creates) declare_settings(options);
    options.flag("--dry-run", dry_run_, "Only show what would change");
    target_.declare(options);
  }

  Exit run(Console& console) override {
    change_.action = about_.name;
    control::Request request{.command = "partition-edit", .dry_run = dry_run_};
    request.partition = change_;
    return request_change(target_, request, console);
  }

 private:
  void declare_settings(Options& options) {
    const auto setting = [&](const std::string& key, const std::string& kind, std::string help) {
      const auto take = [this, key, is_flag = kind.empty()](const std::string& value) {
        change_.settings.push_back(key + '=' + (is_flag ? "true" : value));
      };
      options.custom("--" + key, kind, take, std::move(help));
    };
    setting("pkey", "N", "Its P_Key (default: a free one from 0x1000 up)");
    setting("ipoib", "", "Give it an IPoIB broadcast group");
    setting("mtu", "N", "The MTU of that group, in bytes (default: 2048)");
    setting("rate", "N", "The rate of that group, in Gb/s (default: 10)");
    setting("sl", "N", "The SL of its paths (default: 0)");
    setting("index0", "", "Put its P_Key at index 0 of its members' tables");
  }

  About about_;
  control::PartitionChange change_;
  bool dry_run_{};
  DaemonTarget target_;
};

}  // namespace

Exit request_change(const DaemonTarget& target, const control::Request& request, Console& console) {
  const control::Reply reply = ask_weftd(target, request, 10min, console);
  throw_if_all_refused(reply);
  if (console.wants_json()) {
    console.print(to_json(reply));
  } else {
    print_reply(reply, print_stored_change, {request}, console);
  }
  const auto is_done = [](const auto& subnet) {
    return !subnet.refusal && subnet.problems.empty();
  };
  const bool done = !reply.subnets.empty() && std::ranges::all_of(reply.subnets, is_done);
  return done ? Exit::fine : Exit::problems_found;
}

void print_partition_edits(const control::SubnetReport& subnet, Console& console) {
  if (!subnet.partition_edits || subnet.partition_edits->empty()) return;
  std::vector<std::pair<const control::PartitionEdit*, std::vector<std::string>>> rows;
  std::map<std::tuple<PKey, std::string, std::string>, std::size_t> indexes;
  for (const control::PartitionEdit& edit : *subnet.partition_edits) {
    const auto [index, is_new] =
        indexes.try_emplace({edit.pkey, edit.partition, edit.change}, rows.size());
    if (is_new) rows.emplace_back(&edit, std::vector<std::string>{});
    if (!edit.member.empty())
      rows[index->second].second.push_back(edit.name.empty() ? edit.member : edit.name);
  }
  TextTable table;
  for (auto& [edit, names] : rows) {
    std::ranges::sort(names);
    names.erase(std::unique(names.begin(), names.end()), names.end());
    // A GUID would be folded as if it were a numbered name.
    const auto guids = std::ranges::stable_partition(
        names, [](const std::string& name) { return !name.starts_with("0x"); });
    std::string members = fold_names({names.begin(), guids.begin()});
    for (const std::string& guid : guids) members += (members.empty() ? "" : ",") + guid;
    table.add({to_string(edit->pkey), edit->partition,
               edit->in_force ? Styled{edit->change}
                              : Styled{edit->change + " (not in force)", Style::warning},
               members});
  }
  console.line("  Edited by commands:");
  console.print(table, "    ");
}

Commands partition_subcommands() {
  const auto command = [](About about) {
    return std::make_unique<PartitionEditCommand>(std::move(about));
  };
  return make_commands(
      command({.name = "add",
               .summary = "Make ports members of a partition",
               .details =
                   "It returns when the P_Key tables are written and the change is stored. A host\n"
                   "name stands for the cards that have it now, and a switch port for whichever\n"
                   "card is cabled to it.",
               .examples = "weft partitions add storage 'gpu[01-16]' --limited\n"
                           "weft partitions add storage leaf3:7 --dry-run"}),
      command({.name = "remove",
               .summary = "Take ports out of a partition",
               .details = "This works for members that the config file gives, too.",
               .examples = "weft partitions remove storage gpu07"}),
      command({.name = "create",
               .summary = "Create a partition, with no members",
               .details = "If it exists with these settings, nothing changes.",
               .examples = "weft partitions create tenant1 --pkey 0x0010 --ipoib"}),
      command({.name = "delete",
               .summary = "Delete a partition, and take its P_Key from every port",
               .details = "One that the config file has stays deleted until it is reset.",
               .examples = "weft partitions delete tenant1"}),
      command({.name = "reset",
               .summary = "Drop what commands have changed in a partition",
               .details = "It is then as the config file has it, or gone if the file lacks it.",
               .examples = "weft partitions reset storage --dry-run"}));
}

}  // namespace weft
