// Bugs that the checks of the chores must catch.
#include "mad/header.hpp"
#include "tests/campaign/tests/planted_bugs.hpp"

namespace weft::campaign {
namespace {

using scenario::Sm;

void expect_disk_bug_to_cause(std::string_view complaint, const std::function<void(Sm&)>& spoil) {
  expect_seed_to_say(complaint, [&] { return Options{.before_start = spoil}; });
}

TEST(Campaign, CatchesAManagerThatForgetsItsDrains) {
  expect_disk_bug_to_cause("a drain of", [](Sm& sm) { sm.disk.drained.clear(); });
}

TEST(Campaign, CatchesAManagerThatBringsAnOldDrainBack) {
  expect_seed_to_say("an undrain of", [] {
    const auto ever = std::make_shared<std::set<PortKey>>();
    return Options{.before_start = [ever](Sm& sm) {
      sm.disk.drained.insert(ever->begin(), ever->end());
      sm.on_event = [ever](const Finding& event) {
        if (event.what.code == "drained") ever->insert(event.what.ports.front());
      };
    }};
  });
}

TEST(Campaign, CatchesAManagerThatForgetsPartitionCommands) {
  expect_disk_bug_to_cause("a membership is lost", [](Sm& sm) {
    sm.disk.partition_edits = {};
    sm.disk.history["partition_edits"].added.clear();
    ++sm.disk.history["partition_edits"].version[1];
  });
}

TEST(Campaign, CatchesAManagerThatTakesAStaleFileForAnEdit) {
  expect_disk_bug_to_cause("access is widened", [](Sm& sm) {
    for (sm::SectionInFile& section : sm.disk.own.file) section.digest = 1;
    sm.disk.own.was_master = true;
  });
}

TEST(Campaign, CatchesAManagerThatOverlooksAnEditAtARestart) {
  expect_disk_bug_to_cause("a partition is open", [](Sm& sm) { sm.disk.own.file.clear(); });
}

TEST(Campaign, CatchesManagersThatShareNothing) {
  expect_seed_to_say("has stored another state than its master", [] {
    return Options{.bug = [](const sim::Port&, sim::Datagram& packet) {
      return packet.message.management_class() != raw(mad::Class::weft);
    }};
  });
}

TEST(Campaign, CatchesAManagerThatNeverFinishesACommand) {
  expect_seed_to_say("never answers", [] {
    return Options{.before_start = [](Sm& sm) {
      sm.on_event = [&sm](const Finding& event) {
        if (event.what.code == "partition-edited") sm.process->offload_time = 1h;
      };
    }};
  });
}

// The switches take no LFT block while a drain is stored, but their replies show what was sent.
TEST(Campaign, CatchesAManagerThatLeavesRoutesOnADrainedCable) {
  expect_seed_to_say("crosses the drained", [] {
    const auto sms = std::make_shared<std::set<const Sm*>>();
    const auto bug = unnoticed(sim::attributes::linear, [=](sim::Message& set) {
      const auto has_drain = [](const Sm* sm) { return !sm->disk.drained.empty(); };
      if (std::ranges::any_of(*sms, has_drain)) set.bytes[3] = sim::methods::get;
    });
    const auto watch = [=](Sm& sm) {
      sms->insert(&sm);
      sm.sync_time = {};
    };
    return Options{.bug = bug, .before_start = watch};
  });
}

}  // namespace
}  // namespace weft::campaign
