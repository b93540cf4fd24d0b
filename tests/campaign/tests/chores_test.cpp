// Each check of the chores must be able to fail, so each test here plants a bug that it must catch.
#include <algorithm>
#include <map>

#include <gtest/gtest.h>

#include "mad/header.hpp"
#include "tests/campaign/campaign.hpp"

namespace weft::campaign {
namespace {

using scenario::Sm;

// `plant` gives each run a bug that has no memory of the last.
void expect_seed_to_say(std::string_view complaint, const std::function<Options()>& plant) {
  for (std::uint64_t seed = 1; seed <= 100; ++seed) {
    Options options = plant();
    options.seed = seed;
    if (run(options).failures.find(complaint) != std::string::npos) return;
  }
  FAIL() << "no seed said: " << complaint;
}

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
    const auto meant = std::make_shared<std::map<std::uint64_t, sim::Message>>();
    const auto bug = [=](const sim::Port&, sim::Datagram& packet) {
      sim::Message& message = packet.message;
      if (!message.is_smp() || message.attribute() != sim::attributes::linear) return true;
      if (message.is_response() && meant->contains(message.transaction())) {
        std::ranges::copy(meant->at(message.transaction()).payload(), message.payload().begin());
      } else if (message.method() == sim::methods::set &&
                 std::ranges::any_of(*sms,
                                     [](const Sm* sm) { return !sm->disk.drained.empty(); })) {
        (*meant)[message.transaction()] = message;
        message.bytes[3] = sim::methods::get;
      }
      return true;
    };
    const auto watch = [=](Sm& sm) {
      sms->insert(&sm);
      sm.sync_time = {};
    };
    return Options{.bug = bug, .before_start = watch};
  });
}

}  // namespace
}  // namespace weft::campaign
