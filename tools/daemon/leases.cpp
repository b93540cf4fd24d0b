// weft leases and weft leases forget: the LID that the SM keeps for each port GUID.
#include <algorithm>
#include <array>
#include <ctime>

#include "base/text.hpp"
#include "tools/daemon/partition_edits.hpp"
#include "tools/daemon/render.hpp"

namespace weft {
namespace {

std::string lease_age(std::uint64_t seconds) {
  constexpr std::uint64_t minute = 60, hour = 60 * minute, day = 24 * hour;
  if (seconds >= 2 * day) return counted(seconds / day, "day");
  if (seconds >= 2 * hour) return counted(seconds / hour, "hour");
  return seconds >= 2 * minute ? counted(seconds / minute, "minute") : counted(seconds, "second");
}

Styled lease_last_seen(const control::Lease& lease) {
  if (lease.present) return {"now", Style::good};
  if (!lease.last_seen) return {"not known", Style::faint};
  const std::time_t seconds = lease.last_seen->time_since_epoch() / 1s;
  std::tm local{};
  localtime_r(&seconds, &local);
  std::array<char, 32> text{};
  std::strftime(text.data(), text.size(), "%F %R", &local);
  return text.data();
}

void print_leases(const control::SubnetReport& subnet, const DaemonArguments&, Console& console) {
  if (!subnet.leases) return;
  if (subnet.leases->empty()) return console.line("  There are none.");
  TextTable table{{">LID", "PORT GUID", "NAME", "LAST SEEN", "EXPIRES"}};
  for (const control::Lease& lease : *subnet.leases) {
    const std::string expires =
        lease.expires_in_seconds ? "in " + lease_age(*lease.expires_in_seconds) : "never";
    table.add(
        {lease.lmc == 0 ? to_string(lease.lid)
                        : fmt::format("{}-{}", lease.lid, lease.lid + ((1U << lease.lmc) - 1)),
         to_string(lease.guid), lease.name, lease_last_seen(lease), lease.present ? "" : expires});
  }
  console.print(table, "  ");
}

class ForgetLeasesCommand final : public Command {
 public:
  [[nodiscard]] About about() const override {
    return {
        .name = "forget",
        .summary = "Free the LIDs of ports that have left the fabric",
        .details = "A port that is in the fabric keeps its lease, and the command then exits 1.",
        .examples = "weft leases forget 'gpu[01-04]'\nweft leases forget --absent --dry-run"};
  }

  void declare(Options& options) override {
    options.list("LEASE", "", request_.leases, "A port GUID, a LID, a host name or a hostlist");
    options.flag("--absent", all_absent_, "Forget the lease of every port that is absent");
    options.flag("--dry-run", request_.dry_run, "Only show what would be forgotten");
    target_.declare(options);
  }

  Exit run(Console& console) override {
    if (request_.leases.empty() != all_absent_) {
      refuse_usage("weft leases forget", "takes either leases or --absent",
                   "`weft leases --absent` lists those that can be forgotten.");
    }
    return request_change(target_, request_, console);
  }

 private:
  control::Request request_{.command = "forget-leases"};
  bool all_absent_{};
  DaemonTarget target_;
};

class LeasesCommand final : public Command {
 public:
  [[nodiscard]] About about() const override {
    return {.name = "leases",
            .summary = "List the LID that is kept for each port, present or absent",
            .details = "The lease of an absent port expires after subnet.lease_expiry.",
            .examples = "weft leases\nweft leases --absent"};
  }

  void declare(Options& options) override {
    options.flag("--absent", only_absent_, "List only the ports that are not in the fabric");
    target_.declare(options);
  }

  [[nodiscard]] Commands subcommands() const override {
    return make_commands(std::make_unique<ForgetLeasesCommand>());
  }

  Exit run(Console& console) override {
    control::Reply reply = ask_weftd(target_, {.command = "leases"}, 60s, console);
    throw_if_all_refused(reply);
    for (control::SubnetReport& subnet : reply.subnets) {
      if (only_absent_ && subnet.leases)
        std::erase_if(*subnet.leases, [](const auto& lease) { return lease.present; });
    }
    if (console.wants_json()) {
      console.print(to_json(reply));
    } else {
      print_reply(reply, print_leases, {}, console);
    }
    return reply.problems.empty() ? Exit::fine : Exit::problems_found;
  }

 private:
  bool only_absent_{};
  DaemonTarget target_;
};

}  // namespace

std::unique_ptr<Command> leases_command() { return std::make_unique<LeasesCommand>(); }

}  // namespace weft
