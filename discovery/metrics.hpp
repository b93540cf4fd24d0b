// Writes the topology's metrics and the port counters in Prometheus's text format.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "discovery/counters.hpp"

namespace weft::discovery {

// Labels, with their values escaped, so that a node description cannot inject a sample.
class Labels {
 public:
  [[nodiscard]] Labels with(std::string_view name, std::string_view value) const;
  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  std::string text_;
};

// Samples may be added in any order. A name that ends in _total is a counter, any other a gauge.
class Metrics {
 public:
  struct Family {
    std::string heading, lines;
  };
  using Families = std::map<std::string, Family, std::less<>>;

  void add(std::string_view name, std::string_view help, const Labels& labels, std::uint64_t value);
  void add(std::string_view name, std::string_view help, const Labels& labels, Duration value);

  [[nodiscard]] std::string text() const;
  // For a caller that takes the lines away as they come, so as never to hold them all.
  [[nodiscard]] Families& families() { return families_; }

 private:
  void add_line(std::string_view name, std::string_view help, const Labels& labels,
                std::string_view value);

  Families families_;
};

std::string metric_name(mad::Counter counter);

// Visits the external ports of the subnet. `subnet` is the local port, such as "mlx5_0:1".
void for_each_labelled_port(std::string_view subnet, const Fabric& fabric,
                            const std::function<void(PortId, const Labels&)>& visit);

void add_size_metrics(Metrics& metrics, std::string_view subnet, const Fabric& fabric);
void add_link_metrics(Metrics& metrics, const Labels& labels, const Fabric& fabric, PortId id);
void add_counter_metrics(Metrics& metrics, const Labels& labels,
                         const std::optional<mad::PortCounters>& counters);

// All three.
void add_fabric_metrics(Metrics& metrics, std::string_view subnet, const Fabric& fabric,
                        const FabricCounters& counters);

}  // namespace weft::discovery
