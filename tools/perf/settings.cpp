#include "tools/perf/settings.hpp"

#include <algorithm>
#include <cstdlib>

#include "base/text.hpp"
#include "ib/hostlist.hpp"
#include "tools/perf/token.hpp"

namespace weft::perf {
namespace {

void add_listed_hosts(std::string_view list, std::vector<std::string>& hosts) {
  for (const std::string_view part : split_hostlist(list)) {
    const auto names = expand_hostlist(part);
    // An IPv6 address has brackets too.
    if (!names && !part.starts_with('[')) {
      refuse_usage("--hosts", fmt::format("\"{}\" is not a valid hostlist", part),
                   hostlist_advice());
    }
    for (const std::string& name : names.value_or(std::vector{std::string{part}}))
      hosts.push_back(name);
  }
}

}  // namespace

std::uint64_t parse_bytes(const std::string& flag, std::string_view text, std::uint64_t most) {
  const std::size_t digits = std::min(text.find_first_not_of("0123456789"), text.size());
  const std::optional<std::uint64_t> count = parse_number(text.substr(0, digits));
  const std::string unit = lower_case(trimmed(text.substr(digits)));
  unsigned shift = 0;
  for (const std::string prefix : {"", "k", "m", "g"}) {
    const bool matches = unit == prefix || unit == prefix + "b" || unit == prefix + "ib";
    if (matches && count && *count > 0 && *count <= most >> shift) return *count << shift;
    shift += 10;
  }
  refuse_usage(flag, fmt::format("\"{}\" is not a size from 1 byte to {} MiB", text, most >> 20),
               "Write it as 4096, 64K or 1M.");
}

void Settings::declare(Options& options) {
  options.text("HOST", "", host, "The server's host name or IP address, with an optional :PORT");
  options.flag("--server", server, "Wait for clients, until stopped");
  options.flag("--all", all,
               "Test between all the subnet's hosts, or each cable of a switchless cluster");
  options
      .custom(
          "--hosts", "LIST",
          [this](const std::string& list) {
            for (const std::string_view words : split(list, " \n")) add_listed_hosts(words, hosts);
          },
          "Test between these hosts, given as a hostlist or separated by commas")
      .repeats = true;
  options.flag("--ring", ring, "Test from each host to the next, instead of all pairs");
  declare_rails(options);
  declare_test(options);
  options.custom(
      "--min", "GBPS",
      [this](const std::string& text) {
        char* end = nullptr;
        least_gbps = std::strtod(text.c_str(), &end);
        if (*end == '\0' && *least_gbps > 0 && *least_gbps < 1e6) return;
        refuse_usage("--min", fmt::format("\"{}\" is not a rate", text), "Give Gb/s, as in 92.5.");
      },
      "Exit 1 if a bandwidth is under this many Gb/s");
  options.flag("--csv", csv, "Write the result as CSV");
  declare_path(options);
  source.declare(options);
  source.declare_cluster(options);
  options.text("--bind", "ADDRESS", address_, "Listen on, and connect from, only this address");
  options.number("--tcp-port", tcp_port, "Use this TCP port on the servers (default: 18530)");
  options.duration("--timeout", timeout_,
                   "Give up on a peer after this much silence (default: 10s)");
  options.text("--token-file", "FILE", token_file_,
               "Read the token for --all and --hosts from this file, not WEFT_PERF_TOKEN");
  options.number("--max-clients", limits_.clients, "Serve this many clients at once (default: 16)",
                 {1, 512});
  options.duration("--max-duration", longest_, "Serve no test longer than this (default: 60s)");
  options.custom(
      "--max-memory", "SIZE",
      [this](const std::string& text) {
        limits_.memory = parse_bytes("--max-memory", text, 1ULL << 40);
      },
      "Serve all tests within this much memory (default: 1G)");
}

void Settings::declare_rails(Options& options) {
  options
      .custom(
          "--rails", "LIST",
          [this](const std::string& list) {
            const auto names = split(list, ", \n");
            if (names.empty()) refuse_usage("--rails", "is empty", "Write it as mlx5_0,mlx5_1.");
            rails_.insert(rails_.end(), names.begin(), names.end());
          },
          "Test only these adapters, as in mlx5_0,mlx4_0:2 (default: all)")
      .repeats = true;
  options.flag("--one-rail", one_rail_, "Test only the best path between two hosts");
  options.flag("--no-numa", no_numa_, "Do not bind CPUs and memory to the adapter's NUMA node");
}

void Settings::declare_test(Options& options) {
  options.choice("--op", {operation_names.begin(), operation_names.end()}, operation_,
                 "Use this RDMA operation (default: write)");
  options.flag("--latency", latency_, "Measure latency instead of bandwidth");
  options.flag("--verify", verify_, "Check every byte instead of timing, at all sizes up to 1M");
  options.custom(
      "-s,--size", "SIZE",
      [this](const std::string& text) {
        size_ = static_cast<std::uint32_t>(parse_bytes("--size", text, largest_message));
      },
      "Send messages of this size (default: 64K, or 2 for latency)");
  options.flag("--sweep", sweep_, "Test every power of two up to --size (default: 1M)");
  options.flag("--both-ways", both_ways_, "Send in both directions at once, and add them up");
  options.number("--depth", depth_,
                 "Keep this many messages in flight on each QP (default: up to 128)",
                 {1, deepest_queue});
  options.number("--qps", queue_pairs_, "Use this many queue pairs (default: 1)",
                 {1, most_queue_pairs});
  options.duration("-d,--duration", duration_,
                   "Test each size or pair for this long (default: 2s, or less if many)");
}

void Settings::declare_path(Options& options) {
  options.choice("--connect", {"auto", "cm", "tcp"}, method_,
                 "Connect by rdma_cm, or by exchanging QPNs over TCP (default: auto)");
  options.number("--pkey", pkey_, "Use this P_Key", {1, 0xFFFF});
  options.number("--roce", constraints_.roce_version, "Use this RoCE version", {1, 2});
  options.number("--gid-index", gid_index_, "Use this GID of the client's port");
  options.choice("--mtu", {"256", "512", "1024", "2048", "4096"}, mtu_, "Use this MTU");
  options.number("--sl", constraints_.sl, "Use this service level", {0, 15});
  options.number("--tclass", constraints_.traffic_class, "Use this traffic class (4 x DSCP)");
}

void Settings::check() const {
  if (!host.empty() + server + all + !hosts.empty() != 1) {
    refuse_usage("weft perf", "needs exactly one of HOST, --server, --all and --hosts",
                 "Run `weft perf --server` on one host, and `weft perf HOST` on another.");
  }
  const auto exclude = [](bool both, const char* flag, const char* others) {
    if (both) refuse_usage(flag, fmt::format("does not go with {}", others), "Leave one out.");
  };
  exclude(latency_ && verify_, "--latency", "--verify");
  exclude(least_gbps && (latency_ || verify_), "--min", "--latency or --verify");
  exclude(sweep_ && is_matrix(), "--sweep", "--all or --hosts");
  exclude(one_rail_ && server, "--one-rail", "--server");
  exclude(ring && !is_matrix(), "--ring", "HOST or --server");
  exclude(constraints().method == Method::cm && constraints().rule_out_cm(), "--connect cm",
          "--pkey, --roce, --gid-index, --mtu or --sl, which rdma_cm chooses itself");
  if (timeout_ < 100ms || timeout_ > 1h || std::max(duration_, longest_) > 24h) {
    refuse_usage("weft perf", "takes a --timeout from 100ms to 1h, and durations up to 24h", "");
  }
  for (const std::uint32_t size : sizes()) perf::check(test(size));
}

LocalSettings Settings::local() const {
  LocalSettings settings{source.port_choice(), address_, timeout_, {}, rails_, !no_numa_};
  if (server || is_matrix()) settings.token = read_token(token_file_);
  return settings;
}

PathConstraints Settings::constraints() const {
  PathConstraints constraints = constraints_;
  if (method_ != "auto") constraints.method = method_ == "cm" ? Method::cm : Method::tcp;
  constraints.pkey = PKey{pkey_};
  if (gid_index_) constraints.gid_index = *gid_index_;
  constraints.mtu = mtu_of_bytes(parse_number(mtu_).value_or(0)).value_or(Mtu::unknown);
  return constraints;
}

Coverage Settings::coverage() const {
  // Only the ports that hold the two addresses have rdma_cm, and a GID index is that of one port.
  if (one_rail_ || method_ == "cm" || gid_index_) return Coverage::best_path;
  const bool chosen = !source.port_choice().is_any() || !rails_.empty();
  return chosen && !is_matrix() ? Coverage::client_ports : Coverage::all_ports;
}

Operation Settings::operation() const {
  return static_cast<Operation>(std::ranges::find(operation_names, operation_) -
                                operation_names.begin());
}

std::vector<std::uint32_t> Settings::sizes() const {
  if (Test{operation()}.is_atomic()) return {size_.value_or(atomic_size)};
  if (!sweeps()) return {size_.value_or(latency_ ? 2 : 64U << 10)};
  const std::uint32_t largest = size_.value_or(1U << 20);
  std::vector<std::uint32_t> sizes;
  for (std::uint32_t size = 1; size < largest; size *= 2) sizes.push_back(size);
  sizes.push_back(largest);
  return sizes;
}

Test Settings::test(std::uint32_t size) const {
  Test test{operation(), Measure::bandwidth, size, 0, queue_pairs_, both_ways_};
  if (latency_) test.measure = Measure::latency;
  if (verify_) test.measure = Measure::integrity;
  test.depth = depth_.value_or(default_depth(test.measure, size));
  const std::chrono::milliseconds usual = sweeps() ? 200ms : is_matrix() ? 1s : 2s;
  test.milliseconds = static_cast<std::uint32_t>((duration_ == 0ms ? usual : duration_).count());
  if (no_numa_) test.no_numa = true;
  return test;
}

std::string Settings::target_of(const std::string& name) const {
  const auto colons = std::ranges::count(name, ':');
  if (tcp_port == default_tcp_port || colons == 1 || name.find("]:") != std::string::npos) {
    return name;
  }
  const bool bare_ipv6 = colons > 0 && !name.starts_with('[');
  return fmt::format("{}:{}", bare_ipv6 ? "[" + name + "]" : name, tcp_port);
}

}  // namespace weft::perf
