// What the administrator's orders mean for the fabric: who may hold which P_Key, and what is
// drained.
#pragma once

#include "tests/campaign/ledger.hpp"

namespace weft::campaign {

inline constexpr PKey storage_key{2};  // the config has this partition
inline constexpr PKey tenant_key{3};   // and commands create this one

enum Level : unsigned { no_member, limited_member, full_member, as_in_file };

// From the port's own table.
Level level_of(const sim::Port& port, PKey partition);

class Orders {
 public:
  // The members of the storage partition in one version of the config file.
  using File = std::map<const sim::Port*, Level>;

  Orders(sim::Network& network, const std::deque<scenario::Sm>& sms, File first);

  // The ledger's subjects. The policy's values are indexes of `files`.
  static std::string policy() { return "policy"; }
  static std::string existence(PKey partition);
  static std::string membership(PKey partition, const sim::Port& host);
  static std::string drain(const sim::Port& place);

  [[nodiscard]] std::size_t index_of(const sim::Port& sm_port) const;
  // These go by what this SM must know. With no SM, they give all that has ever been possible.
  [[nodiscard]] Ledger::Values levels_in_file(std::optional<std::size_t> sm, PKey partition,
                                              const sim::Port& host) const;
  [[nodiscard]] Ledger::Values levels(std::optional<std::size_t> sm, PKey partition,
                                      const sim::Port& host) const;
  [[nodiscard]] bool has_changed_access() const;

  // These return what they find wrong, or an empty string.
  [[nodiscard]] std::string why_other_keys(std::size_t master, const sim::Port& host) const;
  [[nodiscard]] std::string why_other_state(std::size_t master, std::size_t sm) const;
  [[nodiscard]] std::string why_not_drained(std::size_t master) const;

  Ledger ledger;
  std::vector<File> files;
  std::vector<sim::Port*> hosts;
  std::vector<const sim::Port*> places;  // that may be drained: cables, and a switch's port 0

 private:
  const std::deque<scenario::Sm>& sms_;
};

}  // namespace weft::campaign
