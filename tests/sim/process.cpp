#include "tests/sim/process.hpp"

#include <algorithm>
#include <cerrno>
#include <utility>

#include "mad/header.hpp"

namespace weft::sim {
namespace {

Envelope envelope_of(const mad::Address& to, const Port& own) {
  const PKey partition = to.partition != PKey{} ? to.partition : default_partition;
  Envelope envelope{
      .lid = to.lid,
      .qp = to.queue_pair,
      .qkey = to.queue_pair == 0 ? 0 : to.q_key,
      .sl = to.sl,
      .path_bits = to.path_bits,
      .pkey_index = to.pkey_index ? *to.pkey_index : own.pkey_index(partition).value_or(0)};
  if (to.global) {
    envelope.global = true;
    envelope.gid = to.global->gid;
    envelope.flow_label = to.global->flow_label;
    envelope.gid_index = to.global->gid_index;
    envelope.hop_limit = to.global->hop_limit;
    envelope.traffic_class = to.global->traffic_class;
  }
  return envelope;
}

mad::Address address_of(const Envelope& from) {
  mad::Address address{from.lid, from.qp, from.sl, from.path_bits, from.pkey_index};
  if (from.global) {
    address.global = {from.gid, from.flow_label, from.gid_index, from.hop_limit,
                      from.traffic_class};
  }
  return address;
}

Registration registration_for(std::uint8_t management_class) {
  const bool is_sa = management_class == classes::administration;
  return {management_class, static_cast<std::uint8_t>(is_sa ? 2 : 1), is_sa};
}

}  // namespace

Process::Process(Network& network, Port& port)
    : network_{network},
      port_{port},
      file_{std::make_unique<UmadFile>(network, port)},
      self_{std::make_shared<Process*>(this)} {
  file_->on_delivery = [this](Delivery delivery) { receive(std::move(delivery)); };
  file_->on_event = [this](PortEvent event) {
    if (event == PortEvent::power_off) kill();
  };
}

Process::~Process() { kill(); }

bool Process::claim_sm() {
  if (holds_issm_ || !is_alive() || port_.is_sm) return holds_issm_;
  for (const std::uint8_t management_class :
       {classes::directed, classes::lid_routed, classes::administration}) {
    Registration registration = registration_for(management_class);
    registration.methods.set(methods::get).set(methods::set);
    if (registration.rmpp) {
      registration.methods.set(methods::get_table).set(methods::get_multi).set(methods::remove);
    } else {
      registration.methods.set(methods::trap);
    }
    agents_[management_class] = file_->register_agent(registration);
  }
  Registration peers{raw(mad::Class::weft), 1};
  peers.oui = mad::weft_oui;
  peers.methods.set(methods::get);
  agents_[peers.management_class] = file_->register_agent(peers);
  return holds_issm_ = open_issm(network_, port_);
}

void Process::kill() {
  *self_ = nullptr;
  file_.reset();
  backlog_.clear();
  if (std::exchange(holds_issm_, false)) close_issm(network_, port_);
}

void Process::resume() {
  paused_ = false;
  network_.clock.after(0s, [self = self_] {
    while (*self != nullptr && !(*self)->paused_ && !(*self)->backlog_.empty()) {
      const Task task = std::move((*self)->backlog_.front());
      (*self)->backlog_.pop_front();
      task();
    }
  });
}

int Process::agent_for(std::uint8_t management_class) {
  const auto [entry, is_new] = agents_.try_emplace(management_class);
  if (is_new) entry->second = file_->register_agent(registration_for(management_class));
  return entry->second;
}

std::error_code Process::send(const mad::Address& to, mad::Bytes message, Duration patience) {
  if (!is_alive()) return {EBADF, std::generic_category()};
  if (message.size() < 2) return {EINVAL, std::generic_category()};
  const int result = file_->send(agent_for(message[1]), envelope_of(to, port_),
                                 {{message.begin(), message.end()}}, patience, 0);
  return result == 0 ? std::error_code{} : std::error_code{-result, std::generic_category()};
}

void Process::at(Time when, Task task) {
  network_.clock.at(when, [self = self_, task = std::move(task)]() mutable {
    if (*self != nullptr) (*self)->run(std::move(task));
  });
}

void Process::offload(Task work, Task done) {
  worker_free_ = std::max(worker_free_, now()) + offload_time;
  at(worker_free_, [work = std::move(work), done = std::move(done)] {
    work();
    done();
  });
}

void Process::receive(Delivery delivery) {
  mad::Packet packet{address_of(delivery.from), std::move(delivery.message.bytes),
                     delivery.timed_out};
  run(
      [this, packet = std::move(packet)] {
        if (on_packet) on_packet(packet);
      },
      true);
}

void Process::take_turn() {
  const auto self = self_;
  for (const auto& queue :
       {std::exchange(tasks_of_turn_, {}), std::exchange(packets_of_turn_, {})}) {
    for (const Task& task : queue) {
      if (*self == nullptr) return;
      paused_ || !backlog_.empty() ? backlog_.push_back(task) : task();
    }
  }
}

void Process::run(Task task, bool is_packet) {
  const bool awaits_turn = !tasks_of_turn_.empty() || !packets_of_turn_.empty();
  if (between_turns > 0s || awaits_turn) {
    (is_packet ? packets_of_turn_ : tasks_of_turn_).push_back(std::move(task));
    if (awaits_turn) return;
    network_.clock.after(between_turns, [self = self_] {
      if (*self != nullptr) (*self)->take_turn();
    });
  } else if (paused_ || !backlog_.empty()) {
    backlog_.push_back(std::move(task));
  } else {
    task();
  }
}

}  // namespace weft::sim
