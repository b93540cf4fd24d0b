#include "mad/feed.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

namespace weft::mad {
namespace {

// An agent serves one request at a time. So the items are laid out agent by agent, cut into lanes
// of one length, and taken from each lane in turn. No lane is shorter than the longest agent's
// share, so no agent is in two lanes at once, and the quick hosts are spread over the switches'
// time.
std::vector<std::uint32_t> in_lanes(std::size_t count, const Feed::AgentOf& agent_of,
                                    std::size_t most_lanes) {
  std::vector<std::uint32_t> starts;  // of each agent's items, once they are summed
  std::size_t length = (count + most_lanes - 1) / most_lanes;
  for (std::size_t index = 0; index < count; ++index) {
    const std::size_t agent = agent_of(index);
    starts.resize(std::max(starts.size(), agent + 1));
    length = std::max<std::size_t>(length, ++starts[agent]);
  }
  std::exclusive_scan(starts.begin(), starts.end(), starts.begin(), 0U);
  std::vector<std::uint32_t> by_agent(count);
  for (std::uint32_t index = 0; index < count; ++index) by_agent[starts[agent_of(index)]++] = index;

  std::vector<std::uint32_t> order;
  order.reserve(count);
  for (std::size_t step = 0; step < length; ++step) {
    for (std::size_t at = step; at < count; at += length) order.push_back(by_agent[at]);
  }
  return order;
}

}  // namespace

// With more lanes than the window holds, some agent is always idle when room comes free.
void Feed::run(std::size_t count, const AgentOf& agent_of, Ask ask_for, Task done) {
  start(in_lanes(count, agent_of, 2 * std::size_t{window_.limits().in_flight}), std::move(ask_for),
        std::move(done));
}

void Feed::run(std::size_t count, Ask ask_for, Task done) {
  std::vector<std::uint32_t> order(count);
  std::iota(order.begin(), order.end(), 0U);
  start(std::move(order), std::move(ask_for), std::move(done));
}

void Feed::start(std::vector<std::uint32_t> order, Ask ask_for, Task done) {
  batch_.cancel();
  batch_.after_each_reply([this] { top_up(); });
  ask_for_ = std::move(ask_for);
  order_ = std::move(order);
  next_ = 0;
  top_up();
  batch_.then(std::move(done));
}

void Feed::top_up() {
  constexpr std::size_t most_pending = 1024;
  while (next_ < order_.size() && batch_.pending() < most_pending && batch_.wants_more()) {
    ask_for_(order_[next_++]);
  }
}

}  // namespace weft::mad
