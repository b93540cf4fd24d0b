#include "tools/ipoib/plan_script.hpp"

#include <algorithm>
#include <cctype>

namespace weft::ipoib {
namespace {

constexpr std::string_view written_by = "# Written by weft ipoib plan.";
constexpr std::string_view trial_pid_file = "/run/weft-babeld.pid";

std::string file_of(std::string_view path, std::string_view lines) {
  return fmt::format("cat >{} <<'END'\n{}\n{}END\n", path, written_by, lines);
}

// The pattern takes the interface's name as {0}, and its address and prefix length as {1}.
std::string for_each_link(const HostSetup& setup, std::string_view pattern) {
  std::string text;
  for (const HostSetup::Link& link : setup.links) {
    text += fmt::format(fmt::runtime(pattern), link.interface,
                        fmt::format("{}/{}", dotted(link.address), AddressPlan::cable_length));
  }
  return text;
}

std::string for_each_name(const std::vector<std::string>& names, std::string_view pattern) {
  std::string text;
  for (const std::string& name : names) text += fmt::format(fmt::runtime(pattern), name);
  return text;
}

// babeld would make the same router ID on every host from IPoIB's link address, and would turn on
// forwarding for all interfaces. It takes and gives only the hosts' own addresses.
std::string babeld_config(const HostSetup& setup) {
  return "random-id true\nskip-kernel-setup true\n" +
         for_each_link(setup, "interface {0} type wired hello-interval 0.5\n") +
         fmt::format(
             "in ip {0} allow\nin deny\n"
             "redistribute local ip {1}/32 allow\nredistribute local deny\n"
             "install ip {0} pref-src {1}\n",
             to_string(setup.host_network), dotted(setup.address));
}

// A reply may come the other way round the ring, which a strict rp_filter would drop.
std::string kernel_settings(const HostSetup& setup) {
  return for_each_link(setup,
                       "net/ipv4/conf/{0}/forwarding=1\nnet/ipv4/conf/{0}/rp_filter=2\n"
                       "net/ipv6/conf/{0}/disable_ipv6=0\n");
}

// Takes away the addresses of any earlier script, and the babeld of one for `ip`.
std::string undo_earlier(const HostSetup& setup) {
  const std::string flush = "ip -4 address flush dev {0} to " + to_string(setup.network) + "\n";
  return fmt::format(
             "if pkill -F {0} -x babeld 2>/dev/null; then sleep 1; fi\nrm -f {0}\n"
             "ip link delete {1} 2>/dev/null || true\n",
             trial_pid_file, own_interface) +
         for_each_link(setup, flush) + for_each_name(setup.former, flush);
}

// A second babeld would fight the lasting one for the routes.
std::string ip_script(const HostSetup& setup) {
  return fmt::format(
             "! grep -qsxF '{}' /etc/babeld.conf ||\n"
             "    {{ echo 'This host has a lasting set-up: use its --for again. Nothing was "
             "changed.' >&2; exit 1; }}\n",
             written_by) +
         undo_earlier(setup) +
         fmt::format(
             "ip link add {0} type dummy\nip address add {1}/32 dev {0}\n"
             "ip link set {0} up\n",
             own_interface, dotted(setup.address)) +
         for_each_link(setup, "ip address add {1} dev {0}\nip link set {0} up\n") +
         fmt::format("sysctl -q -p - <<'END'\n{}END\n", kernel_settings(setup)) +
         file_of("/run/weft-babeld.conf", babeld_config(setup)) +
         fmt::format("babeld -D -c /run/weft-babeld.conf -I {} -S ''\n", trial_pid_file);
}

// A NetworkManager that has ipv4.forwarding sets that sysctl itself. An older one refuses the word.
std::string nmcli_script(const HostSetup& setup) {
  const std::string forget = "nmcli connection delete id weft-{0} 2>/dev/null || true\n";
  return for_each_name(setup.others, forget) + for_each_link(setup, forget) + undo_earlier(setup) +
         fmt::format(
             "nmcli connection delete id {0} 2>/dev/null || true\n"
             "nmcli connection add type dummy con-name {0} ifname {0} "
             "ipv4.method manual ipv4.addresses {1}/32 ipv6.method ignore\n"
             "nmcli connection up id {0}\n",
             own_interface, dotted(setup.address)) +
         for_each_link(
             setup,
             "nmcli connection add type infiniband con-name weft-{0} ifname {0} "
             "connection.autoconnect-priority 10 infiniband.transport-mode datagram "
             "ipv4.method manual ipv4.addresses {1} ipv6.method link-local\n"
             "nmcli connection modify id weft-{0} ipv4.forwarding yes 2>/dev/null || true\n"
             "nmcli --wait 0 connection up id weft-{0} || true  # it may have no link\n");
}

// Without KeepConfiguration, each restart of networkd would take babeld's routes away.
std::string networkd_script(const HostSetup& setup) {
  const std::string stem = "/etc/systemd/network/05-weft-";
  const auto network = [&](std::string_view interface, const std::string& address) {
    return file_of(fmt::format("{}{}.network", stem, interface),
                   fmt::format("[Match]\nName={}\n[Link]\nRequiredForOnline=no\n[Network]\n"
                               "Address={}\nConfigureWithoutCarrier=yes\nIPv6AcceptRA=no\n"
                               "KeepConfiguration=yes\n",
                               interface, address));
  };
  std::string script = undo_earlier(setup) + fmt::format("rm -f {}*\n", stem) +
                       file_of(fmt::format("{}{}.netdev", stem, own_interface),
                               fmt::format("[NetDev]\nName={}\nKind=dummy\n", own_interface)) +
                       network(own_interface, dotted(setup.address) + "/32");
  for (const HostSetup::Link& link : setup.links) {
    script += network(link.interface,
                      fmt::format("{}/{}", dotted(link.address), AddressPlan::cable_length));
  }
  return script + "systemctl enable systemd-networkd\nsystemctl restart systemd-networkd\n";
}

// ifupdown2, which Proxmox has, makes the dummy by `link-type`. Plain ifupdown ignores that line.
std::string interfaces_script(const HostSetup& setup) {
  const std::string names = std::string{own_interface} + for_each_link(setup, " {0}");
  const std::string stanzas =
      fmt::format(
          "auto {0}\niface {0} inet static\n    address {1}/32\n    link-type dummy\n"
          "    pre-up ip link add {0} type dummy 2>/dev/null || true\n",
          own_interface, dotted(setup.address)) +
      for_each_link(setup, "\nauto {0}\niface {0} inet static\n    address {1}\n");
  return fmt::format("for name in {}{}; do ifdown $name 2>/dev/null || true; done\n", names,
                     for_each_name(setup.former, " {0}")) +
         undo_earlier(setup) +
         "mkdir -p /etc/network/interfaces.d\n"
         "grep -qs '^ *source.*interfaces\\.d' /etc/network/interfaces ||\n"
         "    printf '\\nsource /etc/network/interfaces.d/*\\n' >>/etc/network/interfaces\n" +
         file_of("/etc/network/interfaces.d/weft", stanzas) + fmt::format("ifup {}\n", names);
}

std::string lasting_routes(const HostSetup& setup) {
  return "mkdir -p /etc/modules-load.d /etc/sysctl.d\n" +
         file_of("/etc/modules-load.d/weft-ipoib.conf", "ib_ipoib\n") +
         file_of("/etc/sysctl.d/90-weft-ipoib.conf", kernel_settings(setup)) +
         "sysctl -q -p /etc/sysctl.d/90-weft-ipoib.conf\n" +
         fmt::format(
             "[ ! -f /etc/babeld.conf ] || grep -qxF '{}' /etc/babeld.conf ||\n"
             "    cp --backup=numbered /etc/babeld.conf /etc/babeld.conf.before-weft\n",
             written_by) +
         file_of("/etc/babeld.conf", babeld_config(setup)) +
         "if [ -d /run/systemd/system ]; then systemctl enable babeld; systemctl restart babeld\n"
         "else service babeld restart; fi\n";
}

void require_plain_name(const std::string& interface) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '.' || letter == '_' || letter == '-';
  };
  if (!std::ranges::all_of(interface, is_plain) || interface.starts_with('-')) {
    throw Error{{"no-such-interface", interface, "has a name that a script cannot use",
                 "Give it a name of letters, digits, '.', '-' and '_'."}};
  }
}

}  // namespace

std::string setup_script(const HostSetup& setup, const std::string& tool) {
  for (const HostSetup::Link& link : setup.links) require_plain_name(link.interface);
  for (const std::string& name : setup.others) require_plain_name(name);
  const auto lasting = tool == "nmcli"      ? nmcli_script
                       : tool == "networkd" ? networkd_script
                                            : interfaces_script;
  // The shell reads the whole block before it runs any, and no command can take the rest as input.
  return "{\nset -e\nPATH=$PATH:/usr/sbin:/sbin\ncommand -v babeld >/dev/null ||\n"
         "    { echo 'Install the package babeld first. Nothing was changed.' >&2; exit 1; }\n" +
         (tool == "ip" ? ip_script(setup) : lasting(setup) + lasting_routes(setup)) +
         "} </dev/null\n";
}

}  // namespace weft::ipoib
