#include "discovery/register_reader.hpp"

#include "fabric/models.hpp"
#include "mad/mellanox.hpp"

namespace weft::discovery {
namespace {

// More than one, because a module whose I2C bus is stuck fails only its own port's reads.
constexpr unsigned most_register_failures = 3;
constexpr unsigned most_times_busy = 3;
constexpr std::uint16_t every_register = 0;

}  // namespace

bool is_reached_by_lid(const Fabric& fabric, PortId end_port) {
  const auto is_served = [&](PortId port) {
    return is_addressable(fabric, port) && in_service(fabric, port);
  };
  return is_served(end_port) && (fabric.origin() == no_port || is_served(fabric.origin()));
}

RegisterReader::RegisterReader(mad::Batch& batch, const Fabric& fabric, PortId end_port,
                               const Discovery* routes)
    : batch_{batch} {
  const Node& node = fabric.node_of(end_port);
  if (node.silent || !may_have_registers(fabric, fabric[end_port].node)) return;
  const PortSettings& settings = fabric[end_port].info.settings;
  if (is_reached_by_lid(fabric, end_port)) {
    by_lid_ = mad::Agent{.lid = settings.lids.base, .node = node.guid()};
  }
  if (routes != nullptr) by_smp_ = routes->agent(fabric.key(end_port));
  // A port that hides its M_Key would count our Set as a violation, and start its lease.
  knows_m_key_ = settings.m_key != 0 || settings.m_key_protection == 0;
}

void RegisterReader::read(const mad::RegisterQuery& query, Handler handler) {
  reads_.push_back({query, std::move(handler)});
}

void RegisterReader::read_firmware(std::function<void(const mad::Firmware&)> handler) {
  on_firmware_ = std::move(handler);
}

void RegisterReader::start(Task done) {
  done_ = std::move(done);
  if (!by_lid_) return ask_by_smp();
  batch_.ask(mad::get_general_info(*by_lid_), [this, self = shared_from_this()](const auto& reply) {
    if (!reply.ok()) return ask_by_smp();
    if (on_firmware_) std::exchange(on_firmware_, {})(mad::decode_general_info(reply.bytes));
    const bool has_get = mad::has_vendor_get(reply.bytes);
    carriers_.push_back(has_get ? mad::Carrier::vendor_get : mad::Carrier::vendor_tlv);
    has_get ? read_next() : ask_by_smp();
  });
}

void RegisterReader::ask_by_smp() {
  if (!by_smp_) return read_next();
  batch_.ask(mad::get_vendor_capabilities(*by_smp_),
             [this, self = shared_from_this()](const mad::Reply& reply) {
               if (!reply.ok()) return read_next();
               if (!mad::has_smp_registers(mad::smp_data(reply.bytes))) {
                 carriers_.clear();
               } else if (knows_m_key_) {
                 carriers_.push_back(mad::Carrier::smp_tlv);
               }
               on_firmware_ ? ask_firmware_by_smp() : read_next();
             });
}

void RegisterReader::ask_firmware_by_smp() {
  batch_.ask(mad::get_general_info_part(*by_smp_, 0), [this, self = shared_from_this()](
                                                          const mad::Reply& first) {
    if (!first.ok()) return read_next();
    batch_.ask(mad::get_general_info_part(*by_smp_, 1),
               [this, self, hardware = mad::smp_data(first.bytes)](const auto& second) {
                 if (second.ok()) {
                   on_firmware_(mad::decode_general_info(hardware, mad::smp_data(second.bytes)));
                 }
                 read_next();
               });
  });
}

void RegisterReader::read_next() {
  for (; !reads_.empty(); reads_.pop_front()) {
    for (Read& read = reads_.front(); read.carrier < carriers_.size(); ++read.carrier) {
      const mad::Carrier carrier = carriers_[read.carrier];
      if (failures_[{carrier, every_register}] >= most_register_failures ||
          failures_[{carrier, read.query.id}] >= most_register_failures) {
        continue;
      }
      const mad::Agent& agent = carrier == mad::Carrier::smp_tlv ? *by_smp_ : *by_lid_;
      return batch_.ask(mad::register_request(agent, carrier, read.query),
                        [self = shared_from_this()](const auto& reply) { self->on_reply(reply); });
    }
  }
  std::exchange(done_, {})();
}

void RegisterReader::on_reply(const mad::Reply& reply) {
  using Outcome = mad::RegisterReply::Outcome;
  Read& read = reads_.front();
  const mad::Carrier carrier = carriers_[read.carrier];
  const mad::RegisterReply result = mad::register_reply(reply, carrier, read.query);
  unsigned& of_register = failures_[{carrier, read.query.id}];
  unsigned& of_carrier = failures_[{carrier, every_register}];
  of_carrier = result.outcome == Outcome::silent ? of_carrier + 1 : 0;
  switch (result.outcome) {
    case Outcome::read:
      of_register = 0;
      read.handler(result.bytes);
      reads_.pop_front();
      return read_next();
    case Outcome::busy:
      if (++read.times_busy < most_times_busy) return read_next();
      break;
    case Outcome::silent: ++of_register; break;
    case Outcome::no_carrier: of_carrier = most_register_failures; break;
    case Outcome::no_register: of_register = most_register_failures; break;
    case Outcome::refused: break;
  }
  ++read.carrier;
  read_next();
}

}  // namespace weft::discovery
