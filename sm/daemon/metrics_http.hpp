// The HTTP of the metrics port: what a scraper asks for, and the header of the answer.
#pragma once

#include <cstddef>
#include <set>
#include <string>
#include <string_view>

namespace weft::weftd {

struct ScrapeRequest {
  std::string refusal;  // a whole HTTP answer, if this is no proper scrape
  std::set<std::string_view> groups;
  bool gzip{};

  [[nodiscard]] bool wants(std::string_view metric) const;
};

ScrapeRequest read_scrape_request(const std::string& request);

std::string page_header(bool gzip, std::size_t body_bytes);
std::string http_refusal(unsigned status, const std::string& why);

}  // namespace weft::weftd
