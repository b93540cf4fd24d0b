#include "partitions/order.hpp"

#include <algorithm>
#include <utility>

#include "base/text.hpp"
#include "config/partitions.hpp"
#include "partitions/member_edits.hpp"

namespace weft::partitions {
namespace {

using config::Partition;
using config::PartitionEdit;

Error order_refused(const std::string& name, std::string fault, std::string cure) {
  return Error{{"partition-refused", "partition " + name, std::move(fault), std::move(cure)}};
}

bool goes_by(const Partition& partition, const std::string& words) {
  if (partition.name == words) return true;
  if (partition.key == default_partition && equal_ignoring_case(words, "default")) return true;
  const auto number = parse_number(words);
  return number && *number <= UINT16_MAX &&
         partition_of(static_cast<PKey>(*number)) == partition.key;
}

bool is_edit_of(const PartitionEdit& edit, const Partition& partition) {
  return edit.partition.key == partition.key && edit.partition.name == partition.name;
}

// With only members, the edit of a partition of the config.
PartitionEdit empty_edit(const Partition& partition) {
  return {.partition = {.name = partition.name, .key = partition.key}};
}

class OrderApplier {
 public:
  OrderApplier(const Order& order, const OrderInputs& inputs)
      : order_{order},
        inputs_{inputs},
        access_{with_edits(inputs.policy, inputs.edits)},
        result_{inputs.edits, order.name} {}

  OrderResult run() && {
    switch (order_.action) {
      case Order::Action::add:
      case Order::Action::remove: change_members(); break;
      case Order::Action::create: create(); break;
      case Order::Action::erase: erase(); break;
      case Order::Action::reset: reset(); break;
    }
    std::erase_if(edits(), [](const PartitionEdit& edit) {
      return !edit.created && !edit.deleted && edit.partition.members.empty();
    });
    check_limits();
    if (!access_.configured && order_.action != Order::Action::reset &&
        result_.edits != inputs_.edits) {
      take_open_fabric();
    }
    return std::move(result_);
  }

 private:
  std::vector<PartitionEdit>& edits() { return result_.edits.partitions; }

  // Null if there is none.
  const Partition* named() {
    const Partition* found = nullptr;
    for (const Partition& partition : access_.partitions) {
      if (!goes_by(partition, order_.name)) continue;
      if (found != nullptr) {
        throw order_refused(order_.name,
                            fmt::format("could be {} or {}", found->key, partition.key),
                            "Give the P_Key in place of the name.");
      }
      found = &partition;
      result_.name = partition.name;
      result_.key = partition.key;
    }
    return found;
  }

  PartitionEdit& edit_of(const Partition& partition) {
    return config::edit_of(result_.edits, partition.key, partition.name);
  }

  void change_members() {
    const Partition* partition = named();
    if (partition == nullptr) {
      std::vector<std::string> names;
      for (const Partition& known : access_.partitions) names.push_back(known.name);
      throw Error{{"partition-unknown", "partition " + order_.name, "does not exist",
                   config::suggestion(order_.name, names,
                                      "`weft partitions` lists those that do. Create it first.")}};
    }
    const bool adds = order_.action == Order::Action::add;
    if (!adds && partition->key == default_partition) {
      throw order_refused(partition->name,
                          "cannot lose a member, since each port reaches the SM through it",
                          "To keep hosts apart in it, add them with --limited.");
    }
    using enum config::Membership;
    std::vector<config::Member>& own = edit_of(*partition).partition.members;
    // with_edits() has put the edit's members last.
    const auto below = std::span{partition->members}.first(
        access_.configured ? partition->members.size() - own.size() : partition->members.size());
    result_.unmatched = edit_members(inputs_.fabric, *partition, below, own, order_.members,
                                     !adds ? none : (order_.limited ? limited : full));
  }

  // Not one that a port still holds, as the new partition would then start with a member.
  [[nodiscard]] PKey free_key() const {
    constexpr std::uint16_t first = 0x1000;  // well above those that people choose
    std::set<PKey> taken;
    for (const PKey key : inputs_.held) taken.insert(partition_of(key));
    for (const Partition& partition : inputs_.policy.partitions) taken.insert(partition.key);
    for (const PartitionEdit& edit : inputs_.edits.partitions) taken.insert(edit.partition.key);
    std::uint16_t key = first;
    while (taken.contains(PKey{key})) ++key;
    return PKey{key};
  }

  // The settings are read as the keys of a [[partition]] are.
  [[nodiscard]] Partition described(PKey usual_key) const {
    config::Section table{.name = "partition", .place = "partition " + order_.name};
    for (const std::string& setting : order_.settings) {
      const std::string key = setting.substr(0, setting.find('='));
      table.settings.push_back(
          {key, setting.substr(std::min(key.size() + 1, setting.size())), table.place, "--" + key});
    }
    table.settings.push_back({"pkey", to_string(usual_key), table.place});
    table.expect({"pkey", "ipoib", "mtu", "rate", "sl", "index0"}, "pkey");
    table.settings.push_back({"name", order_.name, table.place});
    Partition partition = config::read_partition_tables(std::span{&table, 1}).back();
    const auto is_of_group = [](const config::Setting& setting) {
      return setting.key == "mtu" || setting.key == "rate";
    };
    if (partition.groups.empty() && std::ranges::any_of(table.settings, is_of_group)) {
      throw order_refused(order_.name, "would have no IPoIB group for --mtu or --rate to apply to",
                          "Add --ipoib, or leave them out.");
    }
    return partition;
  }

  void expect_as_described(const Partition& partition) const {
    const Partition wanted = described(partition.key);
    const auto ipoib = [](const Partition& of) {
      const config::Group* group = broadcast_group(of);
      return group == nullptr ? std::pair<Mtu, Rate>{} : std::pair{group->mtu, group->rate};
    };
    const bool only_key = std::ranges::all_of(
        order_.settings, [](const std::string& setting) { return setting.starts_with("pkey="); });
    if (wanted.key == partition.key &&
        (only_key || (wanted.sl == partition.sl && wanted.at_index0 == partition.at_index0 &&
                      ipoib(wanted) == ipoib(partition)))) {
      return;
    }
    throw order_refused(partition.name,
                        fmt::format("exists as {}, with other settings", partition.key),
                        "`weft partitions` shows them. To change them, delete it first.");
  }

  void create() {
    if (const Partition* partition = named()) return expect_as_described(*partition);
    if (order_.name.empty() || parse_number(order_.name) || printable(order_.name) != order_.name) {
      throw order_refused(order_.name, "cannot have that name",
                          "Give a name that is not a number, and choose the P_Key with --pkey.");
    }
    const auto former = std::ranges::find(inputs_.policy.partitions, order_.name, &Partition::name);
    const Partition wanted =
        described(former == inputs_.policy.partitions.end() ? free_key() : former->key);
    const auto owner = std::ranges::find(access_.partitions, wanted.key, &Partition::key);
    if (owner != access_.partitions.end()) {
      throw order_refused(order_.name,
                          fmt::format("cannot have {}, which {} has", wanted.key, owner->name),
                          "Give another --pkey, or leave it out to get a free one.");
    }
    // An edit that waited for this P_Key would otherwise come into force with it, or in its place.
    for (PartitionEdit& edit : edits()) {
      if (edit.partition.key == wanted.key)
        edit = {empty_edit(edit.partition).partition, false, edit.deleted};
    }
    PartitionEdit& edit = edit_of(wanted);
    edit.partition = wanted;
    edit.created = true;
    result_.key = wanted.key;
  }

  void erase() {
    const Partition* partition = named();
    if (partition == nullptr) {
      std::erase_if(edits(), [&](const PartitionEdit& edit) {
        return !edit.deleted && goes_by(edit.partition, order_.name);
      });
      return;
    }
    if (partition->key == default_partition) {
      throw order_refused(
          partition->name, "cannot be deleted, since each port reaches the SM through it",
          "`weft partitions add Default all --limited` keeps all hosts apart in it.");
    }
    PartitionEdit& edit = edit_of(*partition);
    edit = empty_edit(*partition);
    edit.deleted = std::ranges::any_of(inputs_.policy.partitions,
                                       [&](const Partition& one) { return is_edit_of(edit, one); });
  }

  void reset() {
    named();
    std::erase_if(edits(), [&](const PartitionEdit& edit) {
      if (!goes_by(edit.partition, order_.name)) return false;
      result_.name = edit.partition.name;
      result_.key = edit.partition.key;
      return true;
    });
  }

  void check_limits() {
    std::size_t members = 0;
    for (const PartitionEdit& edit : edits()) members += edit.partition.members.size();
    if (members <= config::most_edited_members && edits().size() <= config::most_edited_partitions)
      return;
    throw order_refused(
        order_.name,
        fmt::format("would take the commands' edits past {} partitions or {} members",
                    config::most_edited_partitions, config::most_edited_members),
        "Move some partitions to the config file, and reset them.");
  }

  // From now on every table is made to match, which must not undo what another SM has set up.
  void take_open_fabric() {
    if (inputs_.held != std::set{as_full_member(default_partition)}) {
      throw order_refused(
          order_.name, "cannot be changed, as the fabric has partitions that weftd's config lacks",
          "`weft config export` writes them to a file. Name that file in "
          "access.partitions_file, and run `weft reload`.");
    }
    if (!inputs_.edits.partitions.empty()) {
      throw order_refused(order_.name,
                          "cannot be changed while edits wait for a config that has partitions",
                          "`weft partitions` lists them. Restore that config, or reset them.");
    }
    result_.edits.over_open_fabric = true;
  }

  const Order& order_;
  const OrderInputs& inputs_;
  config::Access access_;
  OrderResult result_;
};

}  // namespace

OrderResult apply_order(const Order& order, const OrderInputs& inputs) {
  return OrderApplier{order, inputs}.run();
}

std::vector<Problem> unused_edits(const config::Access& policy,
                                  const config::PartitionEdits& edits) {
  if (edits.partitions.empty()) return {};
  const config::Access edited = with_edits(policy, edits);
  std::vector<Problem> problems;
  for (const PartitionEdit& edit : edits.partitions) {
    if (is_in_force(edit, policy, edited) || (edit.deleted && !edit.created)) continue;
    const auto& [name, key] = std::pair{edit.partition.name, edit.partition.key};
    const auto owner = std::ranges::find(edited.partitions, key, &Partition::key);
    const std::string why = !edited.configured ? "the config has no partitions"
                            : owner == edited.partitions.end()
                                ? "the config no longer has it"
                                : fmt::format("the config calls that P_Key {}", owner->name);
    const bool is_plain =
        name.find_first_not_of("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-",
                               0) == std::string::npos &&
        !name.starts_with('-');
    problems.push_back(
        {"partition-edit-unused", fmt::format("partition {} ({})", name, key),
         "was edited by commands, but what they added is not in force, as " + why,
         fmt::format("Correct the config, or drop the edits with `weft partitions reset {}`.",
                     is_plain ? name : to_string(key))});
  }
  return problems;
}

}  // namespace weft::partitions
