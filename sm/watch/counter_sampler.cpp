#include "sm/watch/counter_sampler.hpp"

#include <algorithm>
#include <functional>
#include <utility>

namespace weft::watch {
namespace {

constexpr std::size_t ports_in_a_burst = 64;
constexpr std::size_t most_pending_reads = 256;
constexpr Duration between_bursts = 20ms;
// An SM that is never idle slows the samples down, but does not stop them.
constexpr Duration between_bursts_while_busy = 500ms;
constexpr unsigned misses_to_ask_last = 2;
constexpr std::size_t most_silent_agents_asked = 64;
constexpr Duration wait_for_slow_agents = 5s;

std::size_t count_linked_ports(const Fabric& fabric) {
  std::size_t count = 0;
  for (const NodeId node : fabric.nodes()) {
    for (const PortId port : fabric.external_ports(node)) {
      count += fabric[port].info.link_is_up() ? 1 : 0;
    }
  }
  return count;
}

bool have_same_widths(const mad::CounterSupport& a, const mad::CounterSupport& b) {
  return a.wide_traffic == b.wide_traffic && a.wide_errors == b.wide_errors;
}

}  // namespace

double interval_scale(const Fabric& fabric) {
  constexpr double ports_of_a_small_fabric = 5000;
  return std::max(1.0, static_cast<double>(count_linked_ports(fabric)) / ports_of_a_small_fabric);
}

CounterSampler::CounterSampler(mad::Window& window, Hooks hooks)
    : executor_{window.executor()}, hooks_{std::move(hooks)}, batch_{window}, alarm_{executor_} {}

void CounterSampler::start(Duration interval) {
  next_ = std::make_shared<discovery::CounterSample>();
  next_->fabric = hooks_.fabric();
  next_->began = last_burst_ = executor_.now();
  next_->interval = interval;
  next_->ports.reserve(count_linked_ports(*next_->fabric));
  next_node_ = 0;
  ++number_;
  burst();
}

void CounterSampler::stop() {
  batch_.cancel();
  alarm_.cancel();
  asked_.clear();
  silent_.clear();
  agents_.clear();
  next_.reset();
  last_.reset();
}

void CounterSampler::burst() {
  alarm_.set(between_bursts, [this] { burst(); });
  if (hooks_.is_busy() && executor_.now() - last_burst_ < between_bursts_while_busy) return;
  last_burst_ = executor_.now();
  const std::size_t nodes = next_->fabric->nodes().size();
  for (std::size_t ports = 0; next_node_ < nodes;) {
    if (ports >= ports_in_a_burst || batch_.pending() >= most_pending_reads) return;
    ports += add_node(NodeId{next_node_++});
  }
  std::ranges::stable_sort(silent_, {}, [](const Job& job) { return job.agent->asked_in; });
  silent_.resize(std::min(silent_.size(), most_silent_agents_asked));
  for (const Job& job : std::exchange(silent_, {})) ask(job);
  alarm_.set(wait_for_slow_agents, [this] { finish(); });
  batch_.then([this] { finish(); });
}

// Returns how many ports it has asked for.
std::size_t CounterSampler::add_node(NodeId node) {
  const Fabric& fabric = *next_->fabric;
  std::vector<discovery::PortSample>& ports = next_->ports;
  const std::size_t first = ports.size();
  std::size_t asked = 0;
  for (const PortId port : fabric.external_ports(node)) {
    if (!fabric[port].info.link_is_up()) continue;
    ports.emplace_back(port, earlier(port));
    if (!fabric.is_switch(node)) asked += add_agent(port, ports.size() - 1);
  }
  const bool has_one_agent = fabric.is_switch(node) && ports.size() > first;
  return has_one_agent ? add_agent(fabric[node].first_port, first) : asked;
}

std::size_t CounterSampler::add_agent(PortId end_port, std::size_t first) {
  const Fabric& fabric = *next_->fabric;
  KnownAgent& agent = agents_[fabric.key(end_port)];
  const Job job{end_port, first, next_->ports.size() - first, &agent};
  if (const Lid lid = fabric[end_port].info.settings.lids.base; lid != agent.lid) {
    // The last answer may have come from the port that has its old LID now.
    agent = {.lid = lid};
    forget_readings(job);
  }
  agent.seen_in = number_;
  if (!is_addressable(fabric, fabric.origin()) || !is_addressable(fabric, end_port)) return 0;
  if (agent.misses >= misses_to_ask_last || fabric.node_of(end_port).silent) {
    silent_.push_back(job);
    return 0;
  }
  ask(job);
  return job.count;
}

const discovery::PortSample* CounterSampler::earlier(PortId port) const {
  if (!last_) return nullptr;
  if (last_->fabric == next_->fabric) return last_->find(port);
  const auto same = last_->fabric->find_port(next_->fabric->key(port));
  return same ? last_->find(*same) : nullptr;
}

void CounterSampler::ask(const Job& job) {
  asked_.push_back(job);
  job.agent->asked_in = number_;
  if (job.agent->misses++ == 0 && job.agent->support) return read_ports(job);
  const Guid node = next_->fabric->node_of(job.end_port).guid();
  mad::ask_counter_support(batch_, {job.agent->lid, node},
                           [this, job](const std::optional<mad::CounterSupport>& support) {
                             if (!support) return;
                             const auto old = std::exchange(job.agent->support, support);
                             if (old && !have_same_widths(*old, *support)) forget_readings(job);
                             read_ports(job);
                           });
}

void CounterSampler::read_ports(const Job& job) {
  const Fabric& fabric = *next_->fabric;
  const mad::PerformanceAgent address{job.agent->lid, fabric.node_of(job.end_port).guid()};
  for (std::size_t i = 0; i < job.count; ++i) {
    // The order changes, so that it is not always the same ports that a slow agent leaves out.
    const std::size_t at = job.first + (i + number_) % job.count;
    const Port& port = fabric[next_->ports[at].port()];
    mad::ask_counters(batch_, address, *job.agent->support, port.number,
                      [this, at, agent = job.agent,
                       rate = port.info.mode.rate()](const std::optional<mad::PortCounters>& read) {
                        if (!read) return;
                        agent->misses = 0;
                        next_->ports[at].take(*read, executor_.now(), rate);
                      });
  }
}

void CounterSampler::forget_readings(const Job& job) {
  for (std::size_t at = job.first; at < job.first + job.count; ++at) {
    next_->ports[at] = discovery::PortSample{next_->ports[at].port()};
  }
}

// Another port may have answered for one whose LID has changed since the sample began.
void CounterSampler::drop_moved_agents() {
  const auto now = hooks_.fabric();
  if (now == next_->fabric) return;
  for (const Job& job : asked_) {
    const auto port = now->find_port(next_->fabric->key(job.end_port));
    if (port && (*now)[*port].info.settings.lids.base != job.agent->lid) forget_readings(job);
  }
}

void CounterSampler::finish() {
  batch_.cancel();
  alarm_.cancel();
  drop_moved_agents();
  asked_.clear();
  std::erase_if(agents_, [&](const auto& entry) { return entry.second.seen_in != number_; });
  next_->ended = executor_.now();
  last_ = std::exchange(next_, nullptr);
  hooks_.on_sample(last_);
}

}  // namespace weft::watch
