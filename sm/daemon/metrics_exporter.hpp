// Serves Prometheus metrics over HTTP, from what weftd already knows. The text of the counters is
// made once for each sample, and that of the links once for each Fabric that is asked for. The loop
// only makes the SMs' few metrics, and writes one piece at a time as the scraper takes them.
#pragma once

#include "sm/daemon/served_ports.hpp"

namespace weft::weftd {

class MetricsExporter {
 public:
  MetricsExporter(EventLoop& loop, const ServedPorts& ports, Descriptor listening);

  void take_sample(const std::string& subnet, const discovery::SamplePointer& sample);

 private:
  struct Counters;
  struct Links;
  struct Scrape;
  struct Page;

  void render_next_sample();
  void on_request(const std::string& request, const ClientPointer& client);
  void send_rest(const ClientPointer& client, const std::shared_ptr<Page>& page);

  EventLoop& loop_;
  const ServedPorts& ports_;
  // By subnet. Scrapes get the counters of the sample before until the new ones are ready.
  std::map<std::string, discovery::SamplePointer> unrendered_;
  std::map<std::string, std::shared_ptr<const Counters>> counters_;
  std::shared_ptr<Links> links_;  // only page_maker_ touches them
  bool is_rendering_{};
  std::size_t pages_queued_{};
  Lifetime lifetime_;
  WorkerThread sample_renderer_, page_maker_;
  RequestServer server_;
};

}  // namespace weft::weftd
