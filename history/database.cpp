#include "history/database.hpp"

#include <cerrno>
#include <filesystem>

#include <fmt/format.h>
#include <sqlite3.h>
#include <unistd.h>

#include "base/descriptor.hpp"

namespace weft::history {
namespace {

constexpr int busy_milliseconds = 10'000;

// A reader leaves SQLite's index of the log alone, so that it needs no right to write, and no room
// on the disk. A copy of the database has no index yet, and may lie where none can be made.
std::string uri_for_reading(const std::string& path) {
  std::string uri = "file://";
  for (const char letter : std::filesystem::absolute(path).string()) {
    uri += fmt::format("%{:02x}", static_cast<unsigned char>(letter));
  }
  uri.replace(std::string_view{"file://"}.size(), 3, "/");
  std::error_code ignored;
  const std::filesystem::path file = std::filesystem::canonical(path, ignored);
  // A writer that was killed may leave a log of only its header, which such a reader cannot open.
  constexpr std::uintmax_t log_header_bytes = 32;
  if (std::filesystem::file_size(file.string() + "-wal", ignored) == log_header_bytes)
    return uri + "?immutable=1";
  if (std::filesystem::exists(file.string() + "-shm", ignored)) return uri + "?readonly_shm=1";
  const bool has_log = std::filesystem::exists(file.string() + "-wal", ignored);
  return has_log || ::access(file.parent_path().c_str(), W_OK) == 0 ? uri : uri + "?immutable=1";
}

}  // namespace

Statement::Statement(const Database& database, const char* sql)
    : database_{database}, statement_{nullptr, sqlite3_finalize} {
  sqlite3_stmt* prepared = nullptr;
  database_.require(sqlite3_prepare_v2(database_.connection_.get(), sql, -1, &prepared, nullptr));
  statement_.reset(prepared);
}

void Statement::rewind() { sqlite3_reset(statement_.get()); }

void Statement::bind_number(int index, std::int64_t value) {
  database_.require(sqlite3_bind_int64(statement_.get(), index, value));
}

void Statement::bind(int index, std::string_view text) {
  database_.require(sqlite3_bind_text64(statement_.get(), index, text.empty() ? "" : text.data(),
                                        text.size(), SQLITE_TRANSIENT, SQLITE_UTF8));
}

void Statement::bind(int index, Blob blob) {
  database_.require(sqlite3_bind_blob64(statement_.get(), index, blob.bytes.data(),
                                        blob.bytes.size(), SQLITE_STATIC));
}

bool Statement::next() {
  const int result = sqlite3_step(statement_.get());
  if (result != SQLITE_ROW && result != SQLITE_DONE) database_.require(result);
  return result == SQLITE_ROW;
}

std::int64_t Statement::number(int column) const {
  return sqlite3_column_int64(statement_.get(), column);
}

std::string_view Statement::bytes(int column) const {
  const auto* first = static_cast<const char*>(sqlite3_column_blob(statement_.get(), column));
  return {first, static_cast<std::size_t>(sqlite3_column_bytes(statement_.get(), column))};
}

Database::Database(std::string path, Access access)
    : path_{std::move(path)}, access_{access}, connection_{nullptr, sqlite3_close} {
  const bool reads = access == Access::read;
  const std::string name =
      reads ? uri_for_reading(path_) : std::filesystem::absolute(path_).string();
  const int flags = reads ? SQLITE_OPEN_READONLY | SQLITE_OPEN_URI : SQLITE_OPEN_READWRITE;
  sqlite3* opened = nullptr;
  const int result = sqlite3_open_v2(name.c_str(), &opened, flags | SQLITE_OPEN_NOMUTEX, nullptr);
  connection_.reset(opened);
  require(result);
  sqlite3_busy_timeout(opened, busy_milliseconds);
  // A user who may only read cannot make the log and its index, so they must stay.
  int keep = 1;
  sqlite3_file_control(opened, "main", SQLITE_FCNTL_PERSIST_WAL, &keep);
}

void Database::execute(const std::string& sql) const {
  require(sqlite3_exec(connection_.get(), sql.c_str(), nullptr, nullptr, nullptr));
}

std::int64_t Database::last_row_id() const { return sqlite3_last_insert_rowid(connection_.get()); }

void Database::check_structure(std::atomic<bool>& stop) const {
  const auto is_stopped = [](void* flag) -> int { return *static_cast<std::atomic<bool>*>(flag); };
  sqlite3_progress_handler(connection_.get(), 100, is_stopped, &stop);
  bool is_sound = true;
  try {
    Statement check = query("PRAGMA quick_check(1)");
    is_sound = check.next() && check.bytes(0) == "ok";
  } catch (const Error&) {
    if (!stop) throw;
  }
  sqlite3_progress_handler(connection_.get(), 0, nullptr, nullptr);
  if (!is_sound) throw damage("SQLite's check of its pages failed");
}

Error Database::damage(std::string_view why) const {
  return Error{{"history-damaged", path_, fmt::format("is damaged: {}", why),
                "weftd sets it aside and starts a new one, at the latest when it is restarted."}};
}

void Database::require(int result) const {
  if (result == SQLITE_OK) return;
  std::string why = sqlite3_errmsg(connection_.get());
  // The statements are fixed, so a plain error means that the tables are not as they were made.
  if (result == SQLITE_CORRUPT || result == SQLITE_NOTADB || result == SQLITE_ERROR ||
      result == SQLITE_CONSTRAINT) {
    throw damage(why);
  }
  const int cause = sqlite3_system_errno(connection_.get());
  if (cause != 0 && (result == SQLITE_IOERR || result == SQLITE_CANTOPEN)) why = errno_text(cause);
  if (access_ == Access::read) {
    throw Error{{"history-unreadable", path_, "cannot be read: " + why, ""}};
  }
  throw Error{{"history-not-saved", path_, "cannot be written: " + why, ""}};
}

}  // namespace weft::history
