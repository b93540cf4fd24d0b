// `weft partitions add` and its siblings, and leases, through restarts, reloads and takeovers.
#include "config/load.hpp"
#include "sm/manager/stored_parts.hpp"
#include "tests/scenario/election_bed.hpp"

namespace weft::scenario {
namespace {

using partitions::Order;
using enum Order::Action;

config::Config config_of_toml(const std::string& text) {
  const config::Files files{.exists = [](const std::string&) { return true; },
                            .read = [&](const std::string&, std::size_t) { return text; }};
  return config::load({.file = "weft.toml"}, files).config;
}

struct Tenants : TwoSms {
  explicit Tenants(const std::string& toml = "") : TwoSms{"fat2 2 1 2"} {
    sm.config = other.config = config_of_toml(toml);
  }

  sm::Outcome order(const Order& given, Sm* at = nullptr) {
    std::optional<sm::Outcome> outcome;
    (at != nullptr ? *at : sm)
        .manager->edit_partition(given, "ann on node00001",
                                 [&](const sm::Outcome& got) { outcome = got; });
    network.run_until([&] { return outcome.has_value(); }, 60s);
    return outcome.value();
  }

  // What is wrong; nothing if it was done.
  std::string ask(const Order& given, Sm* at = nullptr) {
    const sm::Outcome outcome = order(given, at);
    return outcome.refusal ? to_string(*outcome.refusal) : text_of(outcome.problems);
  }

  // A letter for each host, from its own table: full, limited, or - for no member.
  std::string members(std::uint16_t key) {
    std::string letters;
    for (const sim::Port* port : network.host_ports()) {
      const auto has = [&](unsigned wanted) {
        return std::ranges::count(port->pkeys, static_cast<PKey>(wanted)) > 0;
      };
      letters += has(key | 0x8000U) ? 'f' : (has(key) ? 'l' : '-');
    }
    return letters;
  }

  void rename(std::size_t number, const std::string& name) {
    network.rename(*host(number).device, name);
    sm.sweep();
  }

  void restart() {
    sm.kill();
    sm.disk = sm::decode_state(encode_state(sm.disk), "disk");
    sm.start().settled();
  }

  void reload(const std::string& toml) {
    sm.config = config_of_toml(toml);
    sm.reload();
  }

  sim::Port& host(std::size_t number) { return *network.host_ports().at(number - 1); }
};

const std::string storage_toml = "[[partition]]\npkey = 2\nname = 'storage'\nlimited = ['hosts']\n";

TEST(PartitionCommands, KeepAnOpenFabricOpenAndLastThroughARestart) {
  Tenants bed;
  bed.up().network.run_for(3s);  // so that the joins have been written
  const sm::Outcome foretold = bed.order({create, "t", {}, false, {"pkey=5"}, true});
  EXPECT_THAT(text_of(foretold.changes), HasSubstr("begins to enforce partitions"));
  EXPECT_THAT(bed.ask({create, "t", {}, false, {"mtu=4096"}}), HasSubstr("Add --ipoib"));
  EXPECT_EQ(bed.order({create, "t", {}, false, {"pkey=5"}}).writes, foretold.writes);
  EXPECT_THAT(bed.ask({add, "t", {""}}), HasSubstr("was given an empty member"));
  const Order join{add, "t", {"node0000[2-3]"}};
  bed.mark();
  EXPECT_THAT(text_of(bed.order({add, "t", {"node0000[2-3]"}, false, {}, true}).changes),
              HasSubstr("joins partition 0x0005"));
  EXPECT_EQ(bed.writes_of(attributes::pkeys), 0U);
  EXPECT_EQ(bed.ask(join), "");
  EXPECT_EQ(bed.members(5), "-ff-");
  EXPECT_EQ(bed.members(0x7fff), "ffff");
  EXPECT_THAT(bed.sm.log("partition-edited"), HasSubstr("as ann on node00001 asked"));

  const sm::Outcome again = bed.order(join);
  EXPECT_EQ(again.writes, 0U);
  EXPECT_EQ(again.changes.at(0).code, "partition-unchanged");
  EXPECT_EQ(bed.ask({create, "t"}), "");
  EXPECT_THAT(bed.ask({create, "t", {}, false, {"pkey=6"}}), HasSubstr("other settings"));
  EXPECT_EQ(bed.sm.count("partition-edited"), 2U);

  bed.restart();
  bed.network.reboot(*bed.host(2).device);
  bed.network.run_for(1s);
  ASSERT_TRUE(bed.is_up_within(20s));
  EXPECT_EQ(bed.members(5), "-ff-");
  EXPECT_EQ(bed.ask({erase, "t"}), "");
  EXPECT_EQ(bed.members(5), "----");
  EXPECT_EQ(bed.ask({erase, "t"}), "");
  EXPECT_THAT(bed.ask({remove, "default", {"node00002"}}), HasSubstr("cannot lose a member"));
}

TEST(PartitionCommands, PinANameToItsCardAndASwitchPortToItsPlace) {
  Tenants bed{"[[partition]]\npkey = 2\nname = 't'\n"};
  bed.up();
  bed.rename(2, "leaf2:1");
  EXPECT_EQ(bed.ask({add, "t", {"leaf2:1"}}), "");
  EXPECT_THAT(bed.ask({add, "t", {"node00001,gpu7"}, true}), HasSubstr("gpu7: names no host"));
  EXPECT_THAT(bed.sm.log("partition-edited"), HasSubstr("membership, except for gpu7"));
  EXPECT_THAT(bed.ask({add, "t", {"leaf2:3"}, false, {}, true}),
              HasSubstr("leaf2:3 leads to another switch"));
  EXPECT_EQ(bed.members(2), "l-f-");
  bed.rename(2, "gpu7");
  bed.rename(4, "node00001 mlx5_1");
  EXPECT_EQ(bed.members(2), "l-f-");

  sim::Port& third = bed.host(3);
  sim::Port& fourth = bed.host(4);
  sim::Port& first = *third.peer;
  sim::Port& second = *fourth.peer;
  bed.network.pull(first);
  bed.network.pull(second);
  bed.network.connect(first, fourth);
  bed.network.connect(second, third);
  ASSERT_TRUE(bed.is_up_within(20s));
  EXPECT_EQ(bed.members(2), "l--f");

  bed.rename(1, "hidden");
  EXPECT_EQ(bed.ask({remove, "t", {"leaf2:1", "node00001"}}), "");
  EXPECT_EQ(bed.members(2), "----");
  EXPECT_TRUE(bed.sm.disk.partition_edits.partitions.empty());
}

TEST(PartitionCommands, NeverWidenAccessWhenTheFileChanges) {
  Tenants bed{storage_toml};
  bed.up();
  EXPECT_EQ(bed.ask({remove, "storage", {"node00002"}}), "");
  EXPECT_EQ(bed.ask({add, "storage", {"node00003"}}), "");
  EXPECT_EQ(bed.ask({add, "storage", {"node00004"}, true}), "");
  EXPECT_EQ(bed.members(2), "l-fl");
  bed.reload("[[partition]]\npkey = 2\nname = 'other'\nlimited = ['node0000[1-2,9]']\n");
  EXPECT_EQ(bed.members(2), "l---");
  bed.network.run_for(1s);
  EXPECT_EQ(bed.sm.count("partition-edit-unused"), 1U);
  EXPECT_THAT(bed.sm.log("partition-member-absent"), HasSubstr("node00009"));
  bed.reload("[[partition]]\npkey = 2\nname = 'storage'\n");
  EXPECT_EQ(bed.members(2), "--f-");
  bed.reload("");
  EXPECT_THAT(bed.ask({create, "t"}), HasSubstr("has partitions that weftd's config lacks"));
  EXPECT_EQ(bed.members(0x7fff), "flll");
  bed.reload(storage_toml);
  EXPECT_EQ(bed.ask({erase, "storage"}), "");
  bed.restart();
  EXPECT_EQ(bed.members(2), "----");
  EXPECT_EQ(bed.ask({reset, "storage"}), "");
  EXPECT_EQ(bed.members(2), "llll");
}

TEST(PartitionCommands, SayWhatWasNotWrittenOrStored) {
  Tenants bed{"[[partition]]\npkey = 2\nname = 't'\n"};
  bed.up();
  bed.sm.disk_is_full = true;
  EXPECT_NE(bed.ask({add, "t", {"node00002"}}), "");
  bed.sm.disk_is_full = false;
  EXPECT_EQ(bed.ask({add, "t", {"node00002"}}), "");
  EXPECT_EQ(bed.sm.disk.partition_edits.partitions.size(), 1U);

  bed.host(3).device->quirks.push_back(
      {.kind = sim::Quirk::Kind::refuses, .attribute = attributes::pkeys});
  for (int tries = 0; tries < 2; ++tries) {
    const Problem problem = bed.order({add, "t", {"node0000[3-4]"}}).problems.at(0);
    EXPECT_EQ(problem.code, "partition-not-written");
    EXPECT_EQ(problem.place, "node00003 mlx5_0");
  }
  EXPECT_EQ(bed.members(2), "-f-f");
}

TEST(PartitionCommands, LeaveAStandbyAbleToReload) {
  Tenants bed{storage_toml};
  bed.start();
  EXPECT_EQ(bed.ask({remove, "storage", {"node00002"}}), "");
  EXPECT_EQ(bed.other.preview().writes, 0U);
  EXPECT_THAT(text_of(bed.other.reload().changes), HasSubstr("writes nothing to the subnet"));
}

TEST(Leases, ExpireOnlyByTheTimeThatAMasterRuns) {
  Tenants bed{"subnet.lease_expiry = '160s'"};
  bed.up().sm.manager->set_clock(1'000'000);
  const Guid guid = bed.host(2).guid;
  std::size_t stores = 0;
  bed.sm.on_store = [&] { ++stores; };
  bed.network.run_for(30s);
  stores = 0;
  bed.network.run_for(30s);
  EXPECT_EQ(stores, 0U);
  bed.network.pull(bed.host(2));
  bed.network.run_for(100s);
  EXPECT_LE(stores, 12U);
  EXPECT_EQ(bed.sm.disk.absences.at(guid).last_seen, 1'000'060U);

  bed.sm.kill();
  bed.network.run_for(10min);
  bed.restart();
  bed.sm.manager->set_clock(4'000'000'000);
  bed.network.run_for(40s);
  EXPECT_TRUE(bed.sm.disk.leases.contains(guid));
  bed.network.run_for(50s);
  EXPECT_FALSE(bed.sm.disk.leases.contains(guid));
  EXPECT_THAT(bed.sm.log("lease-expired"), HasSubstr("node00002"));
  bed.network.pull(bed.host(3));
  bed.sm.sweep();
  EXPECT_FALSE(bed.sm.disk.leases.contains(guid));
}

}  // namespace
}  // namespace weft::scenario
