// The other SMs of the subnet, found by the IsSM bit of their ports and polled with Get(SMInfo).
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "config/config.hpp"
#include "ib/problem.hpp"
#include "mad/smp.hpp"
#include "sm/view/stamp.hpp"

namespace weft::sm {

class SmContext;

// The higher priority wins, and then the lower GUID.
bool outranks(const SmInfo& a, const SmInfo& b);

// Whether an SM with the key `own` deals with one that shows this key. An own key of 0 checks none.
// OpenSM before 3.3.21 always shows 0, which is as good as the default, since that is no secret.
bool accepts_sm_key(std::uint64_t own, std::uint64_t shown);
bool is_allowed_master(const config::Config& config, Guid port);
// Why an SM takes no part in the election: its SM_Key is wrong, or it may not be master. The caller
// gives the problem its place.
std::optional<Problem> why_ignored(const config::Config& config, const SmInfo& info);

// ActCount has to rise, but may start anywhere. Weft's starts at a mark by which others know it.
std::uint32_t activity_count(Duration uptime);

struct RemoteSm {
  enum class Contact {
    not_polled,
    answers,
    silent,       // its port answers and has IsSM set
    unreachable,  // not even its port answers
    gone,         // its port says that no SM is there
  };

  SmInfo info;  // the state is a guess until it has answered
  PortKey port;
  Lid lid{};
  std::string name;
  mad::Agent agent;
  std::uint32_t port_info_modifier{};
  Contact contact{};
  Time heard{};
  std::optional<Problem> why_ignored;
  std::optional<view::Stamp> stamp;  // in its last answer, if it is a weftd that shares its view
  bool has_answered{};
  bool is_on_this_host{};
  bool is_being_polled{};
  bool in_doubt = true;  // what it said may be out of date, so decisions wait for the next poll

  [[nodiscard]] Problem problem(Code code, std::string fault, std::string cure = {}) const {
    return {code, name, std::move(fault), std::move(cure), {port}};
  }
  [[nodiscard]] bool is_weft() const;
  [[nodiscard]] bool is_copying() const { return stamp && stamp->is_copying; }
  [[nodiscard]] bool says(SmState state) const {
    return !why_ignored && contact == Contact::answers && info.state == state;
  }
};

using RemoteSmMap = std::map<Guid, RemoteSm>;  // by port GUID

const RemoteSm* find_sm(const RemoteSmMap& sms, Guid port);
// The highest ranking of the SMs that say they are in this state.
const RemoteSm* best_sm(const RemoteSmMap& sms, SmState state);
// The best standby for a master that is to be serviced: one on another host, if there is one.
const RemoteSm* best_successor(const RemoteSmMap& sms);

class RemoteSms {
 public:
  using OnStamp = std::function<void(Guid port, const std::optional<view::Stamp>&)>;

  // `on_change` runs after each answer or timeout, and `on_stamp` before it for each answer.
  RemoteSms(SmContext& context, Task on_change, OnStamp on_stamp);

  // Lists the ports of the present fabric that have IsSM set, and polls the new ones.
  void sync();
  void poll(Guid port);
  void poll_all();
  // A Get(SMInfo) that carries this SM's stamp, unless the other is known to be no weftd.
  [[nodiscard]] mad::Request poll_request(const RemoteSm& sm) const;
  // Puts every SM in doubt, and polls it anew.
  void doubt_all();
  // Overrides an SM's last answer, which a handover has just outdated.
  void assume(Guid port, SmState state);

  [[nodiscard]] const RemoteSmMap& all() const { return sms_; }

 private:
  void on_answer(RemoteSm& sm, const SmInfo& info);
  void check_is_sm(const RemoteSm& sm);
  void end_poll(RemoteSm& sm, RemoteSm::Contact contact);

  SmContext& context_;
  Task on_change_;
  OnStamp on_stamp_;
  mad::Batch batch_;
  Alarm doubt_timeout_;
  RemoteSmMap sms_;
};

}  // namespace weft::sm
