#pragma once

#if __has_include(<catch2/catch_test_macros.hpp>)
#include <catch2/catch_test_macros.hpp>
#else
#include <catch2/catch.hpp>
#endif

#include <fcntl.h>
#include <sys/mman.h>

#include <string>

#include "base/files.h"

namespace sprof::test {

// A file that exists only as long as this object.
class ScratchFile {
 public:
  explicit ScratchFile(std::string_view contents = {}) : fd_(::memfd_create("scratch", 0)) {
    REQUIRE(write_all(fd_.get(), contents) == 0);
  }

  [[nodiscard]] std::string path() const { return "/proc/self/fd/" + std::to_string(fd_.get()); }
  [[nodiscard]] std::string contents() const { return read_file(path()).value_or(""); }
  [[nodiscard]] UniqueFd open_to_append() const {
    return UniqueFd(::open(path().c_str(), O_WRONLY | O_APPEND));
  }

 private:
  UniqueFd fd_;
};

// The message of what `action` throws; empty if it does not.
template <typename Action>
std::string failure_of(Action action) {
  try {
    action();
  } catch (const std::exception& error) {
    return error.what();
  }
  return {};
}

}  // namespace sprof::test
