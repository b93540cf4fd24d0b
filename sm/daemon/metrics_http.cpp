#include "sm/daemon/metrics_http.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <sstream>

#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/rfc7230.hpp>
#include <boost/beast/http/write.hpp>
#include <fmt/ranges.h>

#include "base/text.hpp"
#include "discovery/metrics.hpp"

namespace weft::weftd {
namespace {

// Beast parses and writes HTTP. The connections and their limits are those of RequestServer.
namespace http = boost::beast::http;

constexpr auto metric_groups = std::to_array<std::string_view>(
    {"sm", "sa", "findings", "fabric", "links", "errors", "traffic"});

std::string_view group_of_metric(std::string_view name) {
  if (name.starts_with("weft_sa_")) return "sa";
  if (name == "weft_findings") return "findings";
  if (name.starts_with("weft_fabric_") || name.starts_with("weft_sample_")) return "fabric";
  if (!name.starts_with("weft_port_")) return "sm";
  for (const mad::CounterName& named : mad::counter_names()) {
    if (name != discovery::metric_name(named.counter)) continue;
    return mad::counts_errors(named.counter) ? "errors" : "traffic";
  }
  return name == "weft_port_answers" || name == "weft_port_counter_saturated" ? "errors" : "links";
}

// Prometheus sends collect[] as collect%5B%5D.
std::string percent_decoded(std::string_view text) {
  std::string plain;
  while (!text.empty()) {
    unsigned char byte{};
    const bool is_escape = text.size() >= 3 && text.front() == '%' &&
                           std::from_chars(&text[1], &text[2] + 1, byte, 16).ptr == &text[2] + 1;
    plain += is_escape ? static_cast<char>(byte) : text.front();
    text.remove_prefix(is_escape ? 3 : 1);
  }
  return plain;
}

ScrapeRequest choose_groups(std::string_view query) {
  std::set<std::string_view> collected, excluded;
  for (const std::string_view parameter : split(query, "&")) {
    const std::string words = lower_case(percent_decoded(parameter));
    const std::string key = words.substr(0, words.find('='));
    const bool collects = key == "collect[]" || key == "collect";
    if (!collects && key != "exclude[]" && key != "exclude") continue;
    const std::string name = words.substr(std::min(key.size() + 1, words.size()));
    const auto* group = std::ranges::find(metric_groups, name);
    if (group == metric_groups.end()) {
      return {.refusal = http_refusal(
                  400, fmt::format("There is no group of metrics '{}'. The groups are: {}.\n",
                                   printable(name), fmt::join(metric_groups, ", ")))};
    }
    (collects ? collected : excluded).insert(*group);
  }
  if (collected.empty()) collected = {metric_groups.begin(), metric_groups.end()};
  for (const std::string_view group : excluded) collected.erase(group);
  return {.groups = collected};
}

bool accepts_gzip(boost::beast::string_view encodings) {
  using boost::beast::iequals;
  const auto forbids = [](const auto& parameter) {
    return iequals(parameter.first, "q") &&
           parameter.second.find_first_not_of("0.") == boost::beast::string_view::npos;
  };
  for (const auto& [name, parameters] : http::ext_list{encodings}) {
    if (iequals(name, "gzip")) return std::none_of(parameters.begin(), parameters.end(), forbids);
  }
  return false;
}

std::string http_header(http::status status, bool gzip, std::size_t body_bytes) {
  http::response<http::empty_body> response{status, 11};
  response.set(http::field::content_type, "text/plain; version=0.0.4; charset=utf-8");
  if (status == http::status::ok) response.set(http::field::vary, "Accept-Encoding");
  if (gzip) response.set(http::field::content_encoding, "gzip");
  response.content_length(body_bytes);
  response.keep_alive(false);
  return (std::ostringstream{} << response.base()).str();
}

}  // namespace

bool ScrapeRequest::wants(std::string_view metric) const {
  return groups.contains(group_of_metric(metric));
}

ScrapeRequest read_scrape_request(const std::string& request) {
  http::request_parser<http::empty_body> parser;
  boost::beast::error_code error;
  parser.put(boost::asio::buffer(request), error);
  const std::string target{parser.get().target()};
  const std::string path = target.substr(0, target.find('?'));
  if (error || parser.get().method() != http::verb::get || path != "/metrics") {
    return {.refusal = http_refusal(404, "Only GET /metrics is served.\n")};
  }
  ScrapeRequest scrape = choose_groups(target.substr(std::min(path.size() + 1, target.size())));
  scrape.gzip = accepts_gzip(parser.get()[http::field::accept_encoding]);
  return scrape;
}

std::string page_header(bool gzip, std::size_t body_bytes) {
  return http_header(http::status::ok, gzip, body_bytes);
}

std::string http_refusal(unsigned status, const std::string& why) {
  return http_header(http::int_to_status(status), false, why.size()) + why;
}

}  // namespace weft::weftd
