// SQLite's connection and statement as objects. Every failure is thrown as an Error, whose code is
// history-damaged if the file is at fault.
#pragma once

#include <atomic>
#include <concepts>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "base/time.hpp"
#include "ib/problem.hpp"

struct sqlite3;
struct sqlite3_stmt;

namespace weft::history {

class Database;

// Bytes that are no text. They must outlive the statement's run.
struct Blob {
  std::string_view bytes;
};

class Statement {
 public:
  Statement(const Database& database, const char* sql);

  // Starts again, with these values for the parameters.
  template <typename... Values>
  Statement& with(const Values&... values) {
    rewind();
    [[maybe_unused]] int index = 0;
    (bind(++index, values), ...);
    return *this;
  }
  // False after the last row.
  bool next();
  void run() {
    while (next()) {
    }
  }

  // Columns of the current row. NULL reads as 0, or as no bytes.
  [[nodiscard]] std::int64_t number(int column) const;
  [[nodiscard]] std::string_view bytes(int column) const;
  [[nodiscard]] WallTime time(int column) const {
    return WallTime{WallTime::duration{number(column)}};
  }
  template <typename T>
  [[nodiscard]] T as(int column) const {
    return static_cast<T>(number(column));
  }

 private:
  void rewind();
  void bind_number(int index, std::int64_t value);
  void bind(int index, std::string_view text);
  void bind(int index, Blob blob);
  void bind(int index, WallTime time) { bind_number(index, time.time_since_epoch().count()); }
  template <typename T>
    requires std::integral<T> || std::is_enum_v<T>
  void bind(int index, T value) {
    bind_number(index, static_cast<std::int64_t>(value));
  }

  const Database& database_;
  std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> statement_;
};

class Database {
 public:
  enum class Access { read, write };

  // Closing it rolls back a transaction that has not been committed.
  Database(std::string path, Access access);

  [[nodiscard]] const std::string& path() const { return path_; }

  // Any number of statements without parameters.
  void execute(const std::string& sql) const;
  template <typename... Values>
  [[nodiscard]] Statement query(const char* sql, const Values&... values) const {
    Statement statement{*this, sql};
    statement.with(values...);
    return statement;
  }
  template <typename... Values>
  void run(const char* sql, const Values&... values) const {
    query(sql, values...).run();
  }
  // The first column of the first row, or 0.
  template <typename... Values>
  [[nodiscard]] std::int64_t number(const char* sql, const Values&... values) const {
    Statement statement = query(sql, values...);
    return statement.next() ? statement.number(0) : 0;
  }
  [[nodiscard]] std::int64_t last_row_id() const;

  // Reads the whole file, and throws if its structure is broken. Gives up when `stop` is set.
  void check_structure(std::atomic<bool>& stop) const;
  [[nodiscard]] Error damage(std::string_view why) const;

 private:
  friend class Statement;

  void require(int result) const;

  std::string path_;
  Access access_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection_;
};

}  // namespace weft::history
