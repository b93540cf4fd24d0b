// Decides which policy is in force. An SM remembers the digest of each section of the policy in its
// file, and so tells an edit from a file that is only stale or different. Only the master changes
// what is in force, on a PolicyRequest of its own or of another SM.
#pragma once

#include "sm/manager/sm_context.hpp"
#include "sm/manager/state_messages.hpp"

namespace weft::sm {

// "subnet.lmc and partitions"
std::string names_of(PolicySections sections);

class PolicyKeeper {
 public:
  // What the master knows of the SM that asks.
  struct Asker {
    std::string name;
    bool is_elected{};      // it is the master, or is about to be
    PolicySections agreed;  // several SMs run, and these are the same in all their files
  };

  explicit PolicyKeeper(SmContext& context) : context_{context} {}

  // These follow a reading of the file, and make the request.
  void on_start();
  void on_reload(PolicyRequest::Kind kind, bool force);
  [[nodiscard]] const std::optional<PolicyRequest>& request() const { return request_; }
  // The request has been decided, so the file counts as seen.
  void conclude();

  // These are for the master. They return the sections that they have changed.
  PolicySections decide(const PolicyRequest& request, const Asker& asker);
  // Puts the file in force where nothing else is known to be, or can be shared.
  PolicySections fill_from_file();

  // Follows each change of the stored policy that another SM has made.
  void on_replaced(config::PolicySection section);
  // This master has written its partitions, so no edit of them waits for another SM.
  void on_programmed() { has_edited_partitions_ = false; }
  // With keys but no secret, a standby's partitions and QoS would only get out of date.
  void forget_unshared();

  // The sections in which this file has an edit that has not been in force.
  [[nodiscard]] PolicySections edits_in(const ConfigFile& file) const;
  [[nodiscard]] PolicySections overridden() const;
  [[nodiscard]] std::vector<DescribedSection> describe() const;
  // Adds what came of the policy. `before` is what was overridden before the reload.
  void describe_reload(PolicySections before, bool is_master, Outcome& outcome) const;

  template <typename Value>
  void remember(Value OwnMemory::* member, Value value) {
    OwnMemory own = context_.stored().own;
    own.*member = std::move(value);
    context_.store(&StoredState::own, own);
  }

 private:
  [[nodiscard]] SectionInFile remembered(config::PolicySection section) const;
  [[nodiscard]] bool is_pending(const ConfigFile& file, config::PolicySection section) const;
  [[nodiscard]] bool was_edited(config::PolicySection section) const;
  void ask(PolicyRequest::Kind kind, PolicySections sections);
  bool put_in_force(config::PolicySection section, const ConfigPointer& source);

  SmContext& context_;
  std::optional<PolicyRequest> request_;
  std::uint64_t requests_{};
  bool has_edited_partitions_{};  // in its file, since this SM started or just before
  // A cache, by the digests of the file's partitions and of those in force.
  mutable std::pair<Digest, Digest> detail_key_;
  mutable std::string partitions_detail_;
};

}  // namespace weft::sm
