// weft-sim: the strict simulator as a program, on which real binaries run. See docs/simulator.md.
#include <cstdio>

#include <getopt.h>

#include "base/text.hpp"
#include "fabric/formats/dump.hpp"
#include "fabric/shapes.hpp"
#include "tests/sim/server/capture.hpp"
#include "tests/sim/server/server.hpp"

namespace weft::sim {
namespace {

struct Arguments {
  Options options;
  bool is_exact{};
  std::string capture_path;
  std::string fabric;
};

[[noreturn]] void bad_usage(std::string fault) {
  throw Error{{"usage", "weft-sim", std::move(fault),
               "Usage: weft-sim [--seed N] [--vary] [--invariants] [--spare-ports N] "
               "[--exact] [--pcap FILE] SHAPE|DUMP"}};
}

std::uint64_t number_argument() {
  const auto value = parse_number(optarg);
  if (!value) bad_usage(fmt::format("\"{}\" is not a number", optarg));
  return *value;
}

Arguments read_arguments(int count, char** words) {
  const std::array<option, 7> flags{{{"seed", required_argument, nullptr, 's'},
                                     {"vary", no_argument, nullptr, 'v'},
                                     {"invariants", no_argument, nullptr, 'i'},
                                     {"spare-ports", required_argument, nullptr, 'n'},
                                     {"exact", no_argument, nullptr, 'e'},
                                     {"pcap", required_argument, nullptr, 'p'}}};
  Arguments arguments;
  Options& options = arguments.options;
  for (int flag = 0; (flag = getopt_long(count, words, "", flags.data(), nullptr)) != -1;) {
    switch (flag) {
      case 's': options.seed = number_argument(); break;
      case 'v': options.vary = true; break;
      case 'i': options.invariants = true; break;
      case 'n': options.spare_ports = static_cast<std::uint8_t>(number_argument()); break;
      case 'e': arguments.is_exact = true; break;
      case 'p': arguments.capture_path = optarg; break;
      default: bad_usage("cannot follow its flags");
    }
  }
  if (optind == count) bad_usage("needs a shape or a dump");
  arguments.fabric = words[optind];
  while (++optind < count) arguments.fabric.append(" ").append(words[optind]);
  return arguments;
}

void serve_fabric(const Arguments& arguments) {
  const std::string& source = arguments.fabric;
  Network network{is_shape(source) ? make_shape(source) : read_dump(source).fabric,
                  arguments.options};
  std::optional<Capture> capture;
  if (!arguments.capture_path.empty()) {
    capture.emplace(arguments.capture_path);
    network.tap = [&](const Port&, const Datagram& datagram) {
      capture->add(network.now(), datagram);
      return true;
    };
  }
  Server server{network, arguments.is_exact};
  fmt::print("{}={}\n", protocol::socket_variable, server.socket_path());
  std::fflush(stdout);
  server.run();
}

}  // namespace
}  // namespace weft::sim

int main(int count, char** words) try {
  weft::sim::serve_fabric(weft::sim::read_arguments(count, words));
  return 0;
} catch (const weft::Error& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 2;
}
