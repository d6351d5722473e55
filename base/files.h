#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/unique_fd.h"

namespace sprof {

// Opens a regular file for reading. A FIFO or device gives an empty result and never blocks.
[[nodiscard]] UniqueFd open_regular_file(const std::string& path);

// Where one of our libraries belongs, relative to this program.
[[nodiscard]] std::string installed_path(std::string_view library);

// At most `limit` bytes of a regular or /proc file.
[[nodiscard]] std::optional<std::string> read_file(const std::string& path,
                                                   size_t limit = size_t{64} << 20);

// Fills `out` from `offset` and returns the byte count, which is short at the end or on an error.
size_t read_at(int fd, uint64_t offset, std::span<std::byte> out);

// Returns zero, or the errno of the write that failed.
[[nodiscard]] int write_all(int fd, std::string_view data);

// Writes all of a file from `offset` on to `target`. Returns zero or an errno.
[[nodiscard]] int copy_file(int fd, uint64_t offset, int target);

// A network file system reports a full disk only when a descriptor is closed. Returns zero or that
// errno, and leaves `fd` open.
[[nodiscard]] int late_write_error(int fd);

// A file for reading and writing that vanishes when it is closed. Sets errno if there is none.
[[nodiscard]] UniqueFd create_unnamed_file(const std::string& directory, mode_t mode);

[[nodiscard]] std::string temporary_directory();

// Whether `path` leads to the open file.
[[nodiscard]] bool names_file(const std::string& path, int fd);

// Empty if `path` is not a symbolic link.
[[nodiscard]] std::string read_link(const std::string& path);

[[nodiscard]] std::string_view base_name(std::string_view path);
[[nodiscard]] std::string_view directory_name(std::string_view path);

}  // namespace sprof
