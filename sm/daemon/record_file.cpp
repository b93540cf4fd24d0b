#include "sm/daemon/record_file.hpp"

#include <cstdio>

#include <fcntl.h>
#include <sys/stat.h>

#include "sm/daemon/files.hpp"
#include "sm/manager/record_format.hpp"

namespace weft::weftd {

RecordFile::RecordFile(std::string path, std::size_t limit, EventSink report)
    : path_{std::move(path)}, room_{limit}, report_{std::move(report)} {
  if (struct stat found{}; ::lstat(path_.c_str(), &found) == 0 && S_ISREG(found.st_mode)) {
    std::rename(path_.c_str(), (path_ + ".old").c_str());
  }
  file_ = Descriptor{::open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)};
  if (!file_) {
    throw Error{{"record-unusable", path_, "cannot be created: " + errno_text(errno),
                 "Give --record a file on a local disk."}};
  }
  append(std::string{sm::record_magic});
}

void RecordFile::append(const std::string& entry) {
  if (!file_) return;
  std::string why = "it has reached its limit";
  if (entry.size() <= room_) {
    room_ -= entry.size();
    const std::error_code error = write_all(file_.get(), entry);
    if (!error) return;
    why = error.message();
  }
  file_ = {};
  report_({Severity::warning,
           {"record-ended", path_, "ends here: " + why,
            "What it holds can be replayed. For more, restart with a larger --record-limit."}});
}

}  // namespace weft::weftd
