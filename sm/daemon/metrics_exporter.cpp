#include "sm/daemon/metrics_exporter.hpp"

#include <algorithm>
#include <utility>

#include "sm/daemon/metrics_http.hpp"
#include "sm/daemon/metrics_of_sms.hpp"
#include "sm/daemon/metrics_text.hpp"

namespace weft::weftd {
namespace {

constexpr std::size_t most_scrapers = 32;

std::string too_many_scrapers() { return http_refusal(503, "Too many clients.\n"); }

}  // namespace

// All that is kept of a sample.
struct MetricsExporter::Counters {
  PortMetrics text;
  Time began{}, ended{};
  Duration interval{};
  std::size_t silent_ports{};

  void describe(discovery::Metrics& metrics, const std::string& subnet, Time now) const {
    const auto labels = discovery::Labels{}.with("subnet", subnet);
    metrics.add("weft_sample_age_seconds", "The time since the counters were read.", labels,
                now - ended);
    metrics.add("weft_sample_duration_seconds", "How long it took to read the counters.", labels,
                ended - began);
    metrics.add("weft_sample_interval_seconds", "The time from one sample to the next.", labels,
                interval);
    metrics.add("weft_sample_silent_ports", "Ports with a link whose counters were not read.",
                labels, silent_ports);
  }
};

struct MetricsExporter::Links {
  std::map<std::string, std::pair<std::weak_ptr<const Fabric>, PortMetrics>> by_subnet;

  const PortMetrics& of(const std::string& subnet, const std::shared_ptr<const Fabric>& fabric) {
    auto& [rendered, text] = by_subnet[subnet];
    if (std::exchange(rendered, fabric).lock() != fabric) text = link_metrics(subnet, *fabric);
    return text;
  }
};

struct MetricsExporter::Page {
  bool gzip{};
  std::string opening, closing;  // the HTTP header, and what gzip has around the pieces
  std::vector<TextPiece> pieces;
  std::size_t sent{};

  void frame() {
    std::size_t size = 0;
    for (const TextPiece& piece : pieces) size += gzip ? piece.deflated->size() : piece.size;
    if (gzip) {
      opening = gzip_header();
      closing = gzip_trailer(pieces);
    }
    opening.insert(0, page_header(gzip, opening.size() + size + closing.size()));
  }
};

// What the loop hands to the worker.
struct MetricsExporter::Scrape {
  ScrapeRequest request;
  discovery::Metrics metrics;
  std::map<std::string, std::shared_ptr<const Fabric>> fabrics;
  std::vector<std::shared_ptr<const Counters>> counters;

  Page make_page(Links& links) {
    PortMetrics chosen;
    // A metric's lines must stand together, under one heading, however many subnets have it.
    const auto choose_from = [&](const PortMetrics& text) {
      for (const auto& [name, pieces] : text) {
        if (!request.wants(name)) continue;
        std::vector<TextPiece>& all = chosen[name];
        all.insert(all.end(), pieces.begin() + (all.empty() ? 0 : 1), pieces.end());
      }
    };
    for (const auto& [subnet, fabric] : fabrics) {
      discovery::add_size_metrics(metrics, subnet, *fabric);
      if (request.groups.contains("links")) choose_from(links.of(subnet, fabric));
    }
    for (const auto& one : counters) choose_from(one->text);
    std::erase_if(metrics.families(), [&](const auto& one) { return !request.wants(one.first); });

    Page page{.gzip = request.gzip, .pieces = {deflate_piece(metrics.text())}};
    for (const auto& [name, pieces] : chosen) {
      page.pieces.insert(page.pieces.end(), pieces.begin(), pieces.end());
    }
    page.frame();
    return page;
  }
};

MetricsExporter::MetricsExporter(EventLoop& loop, const ServedPorts& ports, Descriptor listening)
    : loop_{loop},
      ports_{ports},
      links_{std::make_shared<Links>()},
      sample_renderer_{loop},
      page_maker_{loop},
      server_{loop,
              std::move(listening),
              {.request_end = "\r\n\r\n",
               .max_request_bytes = 8192,
               .max_clients = most_scrapers,
               .too_long = http_refusal(431, ""),
               .too_many = too_many_scrapers()},
              [this](const std::string& request, const ClientPointer& client) {
                on_request(request, client);
              }} {}

void MetricsExporter::take_sample(const std::string& subnet,
                                  const discovery::SamplePointer& sample) {
  unrendered_[subnet] = sample;
  render_next_sample();
}

void MetricsExporter::render_next_sample() {
  if (unrendered_.empty() || std::exchange(is_rendering_, true)) return;
  const auto oldest =
      std::ranges::min_element(unrendered_, {}, [](const auto& one) { return one.second->ended; });
  const auto made = std::make_shared<Counters>();
  sample_renderer_.run(
      [made, subnet = oldest->first, sample = oldest->second] {
        *made = {counter_metrics(subnet, *sample), sample->began, sample->ended, sample->interval};
        for (const auto& port : sample->ports) made->silent_ports += port.answered() ? 0 : 1;
      },
      lifetime_.guard([this, made, subnet = oldest->first] {
        counters_[subnet] = made;
        is_rendering_ = false;
        render_next_sample();
      }));
  unrendered_.erase(oldest);
}

void MetricsExporter::on_request(const std::string& request, const ClientPointer& client) {
  const auto scrape = std::make_shared<Scrape>();
  scrape->request = read_scrape_request(request);
  if (!scrape->request.refusal.empty()) return client->send(scrape->request.refusal);
  // Scrapers that have hung up no longer count as clients, but their pages are still made.
  if (pages_queued_ >= 2 * most_scrapers) return client->send(too_many_scrapers());

  scrape->metrics = metrics_of_sms(ports_);
  for (const ServedPort* served : ports_.all()) {
    if (!served->sample()) counters_.erase(served->label());
    const sm::Status status = served->manager().status();
    if (served->is_spare() || (status.state != SmState::master && !status.monitor)) continue;
    scrape->fabrics[served->label()] = status.fabric;
    const auto found = counters_.find(served->label());
    if (found == counters_.end()) continue;
    found->second->describe(scrape->metrics, served->label(), loop_.now());
    scrape->counters.push_back(found->second);
  }
  const auto page = std::make_shared<Page>();
  ++pages_queued_;
  page_maker_.run([scrape, page, links = links_] { *page = scrape->make_page(*links); },
                  lifetime_.guard([this, client, page] {
                    --pages_queued_;
                    client->send(page->opening);
                    send_rest(client, page);
                  }));
}

void MetricsExporter::send_rest(const ClientPointer& client, const std::shared_ptr<Page>& page) {
  client->when_written(lifetime_.guard([this, client, page] {
    if (page->sent == page->pieces.size()) return client->send(page->closing);
    const TextPiece& piece = page->pieces[page->sent++];
    if (page->gzip) {
      client->send(piece.deflated);
      return send_rest(client, page);
    }
    const auto text = std::make_shared<std::string>();
    page_maker_.run([text, piece] { *text = inflate_piece(piece); },
                    lifetime_.guard([this, client, page, text] {
                      client->send(text);
                      send_rest(client, page);
                    }));
  }));
}

}  // namespace weft::weftd
