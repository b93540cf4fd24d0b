#include "sm/daemon/metrics_exporter.hpp"

#include <algorithm>
#include <map>
#include <sstream>

#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/write.hpp>
#include <malloc.h>

#include "discovery/metrics.hpp"
#include "health/daemon_verdict.hpp"
#include "sm/daemon/subnet_reports.hpp"

namespace weft::weftd {
namespace {

// Beast parses and writes HTTP. The connections and their limits are those of RequestServer.
namespace http = boost::beast::http;

// However often the page is scraped, the port counters are read no more often than this.
constexpr Duration page_lifetime = 1s;

bool is_get_metrics(const std::string& request) {
  http::request_parser<http::empty_body> parser;
  boost::beast::error_code error;
  parser.put(boost::asio::buffer(request), error);
  const auto target = parser.get().target();
  return !error && parser.get().method() == http::verb::get &&
         target.substr(0, target.find('?')) == "/metrics";
}

// The body is sent apart, so that all clients share one copy of a large page.
std::string http_header(http::status status, std::size_t body_bytes) {
  http::response<http::empty_body> response{status, 11};
  response.set(http::field::content_type, "text/plain; version=0.0.4; charset=utf-8");
  response.content_length(body_bytes);
  response.keep_alive(false);
  return (std::ostringstream{} << response.base()).str();
}

std::string http_refusal(http::status status, const std::string& why) {
  return http_header(status, why.size()) + why;
}

void send_page(Client& client, const std::shared_ptr<const std::string>& page) {
  client.send(http_header(http::status::ok, page->size()));
  client.send(page);
}

// `server` is null on a standby.
void add_manager_metrics(discovery::Metrics& metrics, std::string_view subnet,
                         const sm::Status& status, const sa::Server* server,
                         const mad::LocalHost& host) {
  const auto labels = discovery::Labels{}.with("subnet", subnet);
  const auto add = [&](std::string_view name, std::string_view help, auto value) {
    metrics.add(name, help, labels, value);
  };
  for (const SmState state :
       {SmState::not_active, SmState::discovering, SmState::standby, SmState::master}) {
    metrics.add("weft_sm_state", "1 for the state that this SM is in.",
                labels.with("state", weft::to_string(state)), state == status.state ? 1 : 0);
  }
  for (const sm::Health health : {sm::Health::waiting, sm::Health::starting, sm::Health::up,
                                  sm::Health::degraded, sm::Health::down}) {
    metrics.add("weft_subnet_health", "1 for the subnet's health.",
                labels.with("health", to_string(health)), health == status.health ? 1 : 0);
  }
  add("weft_subnet_standbys", "SMs on other hosts than the master's that are ready to take over.",
      standbys_elsewhere(status, host));
  add("weft_subnet_problems", "Problems that `weft status` lists.", status.problems.size());
  add("weft_sm_differences", "Differences between the configs of the subnet's SMs.",
      status.differences.size());
  add("weft_rounds_total", "Sweep and reconfiguration cycles.", status.rounds);
  add("weft_last_round_seconds", "How long the last round took.", status.last_round);
  add("weft_full_sweeps_total", "Heavy sweeps, which reread the whole fabric.", status.full_sweeps);
  add("weft_light_sweeps_total", "Light sweeps, which only check for changes.",
      status.light_sweeps);
  add("weft_traps_total", "Traps received.", status.traps);
  add("weft_packets_sent_total", "Management requests sent.", status.packets.sent);
  add("weft_packets_sets_total", "Management requests that were Sets.", status.packets.sets);
  add("weft_packets_retried_total", "Requests sent again.", status.packets.retried);
  add("weft_packets_unanswered_total", "Requests that timed out after all retries.",
      status.packets.unanswered);
  if (server == nullptr) return;
  const sa::Statistics counts = server->statistics();
  add("weft_sa_requests_total", "SA requests during this mastership.", counts.requests);
  add("weft_sa_errors_total", "SA requests answered with an error.", counts.errors);
  add("weft_sa_dropped_total", "SA requests left unanswered.", counts.dropped);
  add("weft_sa_path_queries_total", "PathRecord queries.", counts.path_queries);
  add("weft_sa_joins_total", "Multicast joins.", counts.joins);
  add("weft_sa_refused_joins_total", "Multicast joins that were refused.", counts.refused_joins);
  add("weft_sa_queued_requests", "SA requests in the queue.", counts.queued);
  add("weft_sa_groups", "Multicast groups.", counts.groups);
  add("weft_sa_mlids_used", "Multicast LIDs in use.", counts.mlids_used);
  add("weft_sa_mlids_capacity", "Multicast LIDs that every switch can hold.", counts.mlid_capacity);
}

void add_finding_metrics(discovery::Metrics& metrics, const ServedPort& served,
                         const sm::Status& status) {
  control::SubnetReport report{.problems = status.problems};
  served.add_findings(report, status);
  // The common ones are there at 0, so that a graph shows when they began.
  std::map<std::string, std::int64_t> counts{
      {"congestion", 0},    {"counter-saturated", 0}, {"link-degraded", 0}, {"link-errors", 0},
      {"link-flapping", 0}, {"link-narrow", 0},       {"link-slow", 0}};
  for (const auto* problems : {&report.problems, &report.findings}) {
    for (const Problem& one : *problems) {
      if (!health::is_only_a_note(one)) ++counts[to_string(one.code)];
    }
  }
  for (const Problem& one : report.silenced) {
    if (!health::is_only_a_note(one)) --counts[to_string(one.code)];
  }
  for (const auto& [code, count] : counts) {
    metrics.add("weft_findings", "Problems and findings in `weft status` that are not silenced.",
                discovery::Labels{}.with("subnet", served.label()).with("code", code),
                static_cast<std::uint64_t>(count));
  }
}

}  // namespace

struct MetricsExporter::Scrape {
  struct Part {
    std::string subnet;
    ServedPort::CounterSample sample;
  };

  discovery::Metrics metrics;
  std::vector<Part> parts;
  std::size_t unread = 1;
  std::string text;
};

MetricsExporter::MetricsExporter(EventLoop& loop, const ServedPorts& ports, Descriptor listening)
    : ports_{ports},
      page_expiry_{loop},
      renderer_{loop},
      server_{loop,
              std::move(listening),
              {.request_end = "\r\n\r\n",
               .max_request_bytes = 8192,
               .max_clients = 8,
               .too_long = http_refusal(http::status::request_header_fields_too_large, ""),
               .too_many = http_refusal(http::status::service_unavailable, "Too many clients.\n")},
              [this](const std::string& request, const ClientPointer& client) {
                on_request(request, client);
              }} {}

void MetricsExporter::on_request(const std::string& request, const ClientPointer& client) {
  if (!is_get_metrics(request)) {
    return client->send(http_refusal(http::status::not_found, "Only GET /metrics is served.\n"));
  }
  if (page_) return send_page(*client, page_);
  std::erase_if(waiting_, [](const ClientPointer& some) { return !some->is_open(); });
  waiting_.push_back(client);
  if (!std::exchange(scraping_, true)) begin_scrape();
}

void MetricsExporter::begin_scrape() {
  const auto scrape = std::make_shared<Scrape>();
  scrape->metrics.add("weft_build_info", "The version of weftd.",
                      discovery::Labels{}.with("version", WEFT_VERSION), 1);
  scrape->metrics.add("weft_ports_unserved", "Wanted ports that are missing or cannot be opened.",
                      {}, ports_.unserved().size());
  std::vector<ServedPort*> in_use = ports_.all();
  const std::size_t spares =
      std::erase_if(in_use, [](const ServedPort* one) { return one->is_spare(); });
  scrape->metrics.add("weft_ports_spare", "Ports that were not named and have never had a link.",
                      {}, spares);
  for (ServedPort* served : in_use) {
    const sm::Status status = served->manager().status();
    add_manager_metrics(scrape->metrics, served->label(), status, served->manager().sa_server(),
                        ports_.host());
    add_finding_metrics(scrape->metrics, *served, status);
    if (status.state != SmState::master && !status.monitor) continue;
    ++scrape->unread;
    served->read_counters(
        lifetime_.guard([this, scrape, label = served->label()](ServedPort::CounterSample sample) {
          if (sample.fabric) scrape->parts.push_back({label, std::move(sample)});
          render(scrape);
        }));
  }
  render(scrape);
}

void MetricsExporter::render(const std::shared_ptr<Scrape>& scrape) {
  if (--scrape->unread > 0) return;
  renderer_.run(
      [scrape] {
        for (const auto& [subnet, sample] : scrape->parts) {
          add_fabric_metrics(scrape->metrics, subnet, *sample.fabric, sample.counters);
        }
        scrape->text = std::exchange(scrape->metrics, {}).text();
        scrape->parts.clear();
        ::malloc_trim(0);  // a large fabric's page takes more memory than all the rest of weftd
      },
      lifetime_.guard([this, scrape] {
        page_ = std::make_shared<const std::string>(std::move(scrape->text));
        page_expiry_.set(page_lifetime, [this] { page_.reset(); });
        scraping_ = false;
        for (const ClientPointer& client : std::exchange(waiting_, {})) send_page(*client, page_);
      }));
}

}  // namespace weft::weftd
