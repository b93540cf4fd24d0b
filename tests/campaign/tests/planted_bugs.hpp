// Each check of the campaign must be able to fail, so the tests plant bugs that it must catch.
#pragma once

#include <algorithm>
#include <atomic>
#include <map>
#include <memory>

#include <gtest/gtest.h>

#include "tests/campaign/campaign.hpp"

namespace weft::campaign {

// `plant` gives each run a bug that has no memory of the last. A subnet with a bug never recovers,
// so it gets little time for that, and the same seed must pass in that time without the bug.
inline void expect_seed_to_say(std::string_view complaint, const std::function<Options()>& plant) {
  std::atomic<bool> is_said{false};
  share_out_seeds(1, 100, [&](std::uint64_t seed) {
    Options options = plant();
    options.seed = seed;
    options.time_to_recover = 12s;
    if (run(options).failures.find(complaint) != std::string::npos &&
        run({.seed = seed, .time_to_recover = options.time_to_recover}).failures.empty()) {
      is_said = true;
    }
    return !is_said;
  });
  EXPECT_TRUE(is_said) << "no seed said: " << complaint;
}

// Spoils the Sets of one attribute. Each reply shows what was meant, or the manager would notice.
inline auto unnoticed(std::uint16_t attribute, std::function<void(sim::Message&)> spoil) {
  const auto meant = std::make_shared<std::map<std::uint64_t, sim::Message>>();  // by transaction
  return [=](const sim::Port&, sim::Datagram& packet) {
    sim::Message& message = packet.message;
    if (!message.is_smp() || message.attribute() != attribute) return true;
    if (message.method() == sim::methods::set) {
      (*meant)[message.transaction()] = message;
      spoil(message);
    } else if (message.is_response() && meant->contains(message.transaction())) {
      std::ranges::copy(meant->at(message.transaction()).payload(), message.payload().begin());
    }
    return true;
  };
}

}  // namespace weft::campaign
