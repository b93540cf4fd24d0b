// A made-up machine's files, for loading configs without a disk.
#pragma once

#include <map>
#include <string>

#include <gtest/gtest.h>

#include "base/text_file.hpp"
#include "config/load.hpp"

namespace weft::config {

struct Site {
  std::map<std::string, std::string> files;

  // `text` becomes the file /site/config.
  Loaded load(const std::string& text, std::vector<Override> overrides = {}) {
    files["/site/config"] = text;
    return config::load({"/site/config", std::move(overrides)}, disk());
  }

  Problem refusal(const std::string& text, std::vector<Override> overrides = {}) {
    try {
      load(text, std::move(overrides));
    } catch (const Error& error) {
      return error.problem();
    }
    ADD_FAILURE() << "was accepted: " << text;
    return {};
  }

  [[nodiscard]] Files disk() const {
    return {[this](const std::string& path) { return files.contains(path); },
            [this](const std::string& path, std::size_t) {
              if (!files.contains(path)) throw Error{{"file-unreadable", path}};
              return clean_text(files.at(path));
            },
            [this](const std::string& directory) {
              std::vector<std::string> names;
              for (const auto& [path, text] : files) {
                if (path.starts_with(directory + '/'))
                  names.push_back(path.substr(directory.size() + 1));
              }
              return names;
            }};
  }
};

inline testing::AssertionResult says(const std::string& text, std::string_view words) {
  if (text.find(words) != std::string::npos) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "'" << words << "' is not in: " << text;
}

inline std::string notes_of(const Loaded& loaded, Severity severity) {
  std::string text;
  for (const Finding& note : loaded.notes) {
    if (note.severity == severity) text += to_string(note.what) + '\n';
  }
  return text;
}

// Their line numbers, in the order in which they are given.
inline std::string places_of_warnings(const Loaded& loaded) {
  std::string lines;
  for (const auto& [severity, what] : loaded.notes) {
    if (severity != Severity::warning) continue;
    lines += (lines.empty() ? "" : " ") + what.place.substr(what.place.rfind(':') + 1);
  }
  return lines;
}

}  // namespace weft::config
