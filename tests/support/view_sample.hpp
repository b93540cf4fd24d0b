// A master's whole view of a small fabric with a cable out, as one reply, and a takeover from it.
// The fuzzer and the unit tests damage that reply.
#pragma once

#include <memory>
#include <string>

#include "fabric/shapes.hpp"
#include "mad/attributes.hpp"
#include "mad/port_info.hpp"
#include "mad/sa_records.hpp"
#include "routing/graph.hpp"
#include "sm/view/copy.hpp"
#include "sm/view/stream.hpp"

namespace weft::test {

class ViewSample {
 public:
  enum class Result { refused, unsafe, other_routes, intact_routes };

  ViewSample() {
    intact_ = routed({}, {});
    const PortId cut = routing::usable_cables(*fabric_, {}).front();
    const auto routes = routed(intact_.get(), {cut});
    for (const NodeId at : fabric_->switches()) {
      tables_.store((*fabric_)[at].guid(), Table::lft, 0, routes->tables.block(at, 0));
      tables_.store((*fabric_)[at].guid(), Table::mft, 0, {});
    }
    view::encode(reply_, view::ReplyHeader{{1, 1}, true, true, view::Stamp{.epoch = 1}});
    view::Stream{*fabric_, true}.fill(reply_, {fabric_, tables_, routes, registrations_of, {}});
  }

  [[nodiscard]] const std::string& reply() const { return reply_; }

  // Each three bytes of `patches` are a place in the reply and its new value.
  [[nodiscard]] std::string patched(std::string_view patches) const {
    std::string reply = reply_;
    for (; patches.size() >= 3; patches.remove_prefix(3)) {
      const unsigned at = std::uint8_t(patches[0]) << 8U | std::uint8_t(patches[1]);
      reply[at % reply.size()] = patches[2];
    }
    return reply;
  }

  // Plans from the reply as a new master would, with the cable back, until the routes have
  // returned.
  [[nodiscard]] Result take_over(const std::string& reply) const {
    auto decoded = view::decode_reply(reply, {});
    view::Copy copy{true};
    if (!decoded || !copy.apply(std::move(decoded->records))) return Result::refused;
    const auto copied = copy.verify((*fabric_)[fabric_->origin()].guid, nullptr, {});
    if (!copied) return Result::refused;
    bool are_intact = true;
    for (const bool are_written : {false, true}) {
      const auto first = routed(nullptr, {}, {copied, are_written});
      const auto later = routed(first.get(), {}, {}, Time{} + plan::hold_down);
      for (const auto& one : {first, later}) {
        if (!verify::verify_unicast({*fabric_, *addresses_, one->tables}).is_sound()) {
          return Result::unsafe;
        }
      }
      for (const NodeId at : fabric_->switches()) {
        are_intact &= later->tables.block(at, 0) == intact_->tables.block(at, 0);
      }
    }
    return are_intact ? Result::intact_routes : Result::other_routes;
  }

 private:
  static sa::Registrations registrations_of(Guid port) {
    if (raw(port) % 4 != 1) return {};
    sa::SharedMembership membership{.mlid = Lid{0xC000}, .name = port};
    membership.params.mgid = {0xFF12'401B'FFFF'0000, 1};
    membership.params.key = PKey{0xFFFF};
    membership.member.state = 1;
    return {{membership},
            {{mad::Record{mad::service_record::layout}, Time::max()}},
            {{mad::Record{mad::inform_info::layout}, {.queue_pair = 1}}}};
  }

  // A view carries the attributes as they are on the wire.
  static Fabric programmed(const Fabric& shape) {
    Draft draft{shape};
    unsigned lid = 0;
    for (const PortId id : shape.ports()) {
      if (!shape[id].is_end_port() && !shape[id].is_cabled()) continue;
      Block bytes{};
      mad::set(bytes, IB_PORT_LID_F, shape[id].is_end_port() ? ++lid : 0);
      mad::set(bytes, IB_PORT_STATE_F, PortState::active);
      for (const auto field : {IB_PORT_LINK_WIDTH_ACTIVE_F, IB_PORT_LINK_SPEED_ACTIVE_F}) {
        mad::set(bytes, field, 2U);
      }
      draft[shape.key(id)].info = mad::decode_port_info(bytes);
    }
    Block bytes{};
    mad::set(bytes, IB_SW_LINEAR_FDB_CAP_F, 64U);
    mad::set(bytes, IB_SW_LINEAR_FDB_TOP_F, lid);
    for (const NodeId id : shape.switches()) {
      draft[shape[id].guid()].switch_info = mad::decode_switch_info(bytes);
    }
    return draft.build();
  }

  [[nodiscard]] std::shared_ptr<const plan::LftPlan> routed(const plan::LftPlan* previous,
                                                            std::vector<PortId> avoided,
                                                            plan::InheritedRoutes inherited = {},
                                                            Time now = {}) const {
    return std::make_shared<const plan::LftPlan>(
        plan::plan_lfts({.fabric = fabric_,
                         .addresses = addresses_,
                         .cache = tables_,
                         .config = routing_,
                         .previous = previous,
                         .avoided = std::move(avoided),
                         .now = now,
                         .inherited = std::move(inherited)}));
  }

  std::shared_ptr<const Fabric> fabric_ =
      std::make_shared<const Fabric>(programmed(make_shape("fat2 3 2 2")));
  std::shared_ptr<const Addresses> addresses_ =
      std::make_shared<const Addresses>(Addresses::as_seen(*fabric_));
  config::Routing routing_;
  TableCache tables_;
  std::shared_ptr<const plan::LftPlan> intact_;
  std::string reply_;
};

}  // namespace weft::test
