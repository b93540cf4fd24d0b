// weft-campaign COUNT [FIRST]   runs that many seeds, and names those that fail
// weft-campaign --seed SEED     prints every fault, write and event of one
#include <atomic>
#include <cstdio>
#include <vector>

#include "base/text.hpp"
#include "tests/campaign/campaign.hpp"

namespace {

int tell_story(std::uint64_t seed) {
  const auto report = weft::campaign::run({.seed = seed, .keeps_trace = true});
  fmt::print("{}{}", report.story, report.failures);
  return report.failures.empty() ? 0 : 1;
}

int run_seeds(std::uint64_t first, std::uint64_t count) {
  std::atomic<std::uint64_t> failed{0};
  weft::campaign::share_out_seeds(first, count, [&](std::uint64_t seed) {
    const std::string failures = weft::campaign::run({.seed = seed}).failures;
    if (failures.empty()) return true;
    ++failed;
    fmt::print("seed {}: {}\n", seed, failures.substr(0, failures.find('\n')));
    std::fflush(stdout);
    return true;
  });
  fmt::print("{} passed, {} failed\n", count - failed, failed.load());
  return failed == 0 ? 0 : 1;
}

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string_view> words{argv + 1, argv + argc};
  const auto number = [&](std::size_t index, std::uint64_t otherwise) {
    return index < words.size() ? weft::parse_number(words[index]) : otherwise;
  };
  if (words.size() == 2 && words[0] == "--seed" && number(1, 0)) return tell_story(*number(1, 0));
  if (words.size() <= 2 && number(0, 0) && number(1, 0)) {
    return run_seeds(*number(1, 1), *number(0, 20'000));
  }
  fmt::print(stderr, "usage: weft-campaign [COUNT [FIRST]] | --seed SEED\n");
  return 2;
}
