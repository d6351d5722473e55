// What `sprof doctor` finds out about one capability.
#pragma once

#include <string>
#include <utility>

namespace sprof::cli::doctor {

enum class Place { kHost, kDocker, kKubernetes };

// An empty text for a container means that the host's applies there too.
struct Remedy {
  std::string host{};
  std::string docker{};
  std::string kubernetes{};

  [[nodiscard]] const std::string& at(Place place) const {
    if (place == Place::kDocker && !docker.empty()) return docker;
    return place == Place::kKubernetes && !kubernetes.empty() ? kubernetes : host;
  }
};

enum class Status {
  kOk,
  kMissing,
  kUntried,  // It rests on something that is missing.
  kBroken,   // sprof cannot record at all.
};

struct Check {
  std::string name;
  Status status = Status::kUntried;
  std::string found{};
  std::string lost{};
  Remedy remedy{};

  [[nodiscard]] Check ok(std::string what) const { return {name, Status::kOk, std::move(what)}; }
  [[nodiscard]] Check untried(std::string why) const {
    return {name, Status::kUntried, std::move(why)};
  }
  [[nodiscard]] Check missing(std::string why, Remedy how) const {
    return {name, Status::kMissing, std::move(why), lost, std::move(how)};
  }
};

}  // namespace sprof::cli::doctor
