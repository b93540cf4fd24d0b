#include "tests/sim/server/load.hpp"

#include <algorithm>

namespace weft::sim {

Load::Load(Network& network, const HostOptions& options)
    : network_{network},
      hosts_{start_hosts(network, options)},
      figures_{network.now(), network.now()} {
  for (std::size_t i = 0; i < hosts_.size(); ++i) hosts_[i].on_reply = [this, i] { on_reply(i); };
}

void Load::join_all(const Gid& group) {
  figures_ = {network_.now(), network_.now()};
  for (Host& host : hosts_) host.join(group);
}

void Load::ask_paths(std::uint64_t count, unsigned at_once) {
  figures_ = {network_.now(), network_.now()};
  to_ask_ = count;
  for (unsigned i = 0; i < at_once; ++i) ask_one_path();
}

void Load::ask_one_path() {
  if (to_ask_ == 0 || hosts_.empty()) return;
  --to_ask_;
  const std::size_t from = network_.dice.below(hosts_.size());
  const Gid to = hosts_[network_.dice.below(hosts_.size())].port().gid();
  queries_.emplace(from, Query{network_.now(), hosts_[from].query_path(to, default_partition,
                                                                       PathClient::rdma_cm)});
}

void Load::on_reply(std::size_t host) {
  figures_.last_reply = network_.now();
  if (!figures_.first_reply) figures_.first_reply = network_.now();
  const auto [first, last] = queries_.equal_range(host);
  const auto done =
      std::find_if(first, last, [](const auto& at) { return at.second.answer->done; });
  if (done == last) return;
  const PathAnswer& answer = *done->second.answer;
  ++(answer.ok() ? figures_.answered : answer.answered ? figures_.refused : figures_.timed_out);
  figures_.longest_wait = std::max(figures_.longest_wait, network_.now() - done->second.asked);
  queries_.erase(done);
  ask_one_path();
}

std::string Load::report() const {
  return fmt::format(
      "hosts={} joined={} paths_pending={} paths_answered={} paths_refused={} paths_timed_out={} "
      "longest_wait_us={} elapsed_us={} replying_us={} start_us={}",
      hosts_.size(), std::ranges::count_if(hosts_, &Host::has_joined_all),
      to_ask_ + queries_.size(), figures_.answered, figures_.refused, figures_.timed_out,
      figures_.longest_wait / 1us, (figures_.last_reply - figures_.start) / 1us,
      (figures_.last_reply - figures_.first_reply.value_or(figures_.last_reply)) / 1us,
      figures_.start.time_since_epoch() / 1us);
}

}  // namespace weft::sim
