# Shared by the scripts. Source it; it changes to the project's root.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# Interpreters and PyTorch go here. It is outside any home directory, so that tests can run them
# as another user.
cache=${SPROF_CACHE:-/var/tmp/sprof-cache}

fail() {
  echo "$0: $*" >&2
  exit 1
}

install_packages() {
  command -v apt-get >/dev/null || {
    echo "$0: no apt-get here; make sure that you have the equivalents of: $*" >&2
    return
  }
  local package missing=() sudo=()
  for package in "$@"; do
    dpkg-query -W -f '${Status}\n' "$package" 2>/dev/null | grep -q 'ok installed' ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  if ((EUID != 0)); then
    command -v sudo >/dev/null || fail "ask an administrator to run: apt-get install ${missing[*]}"
    sudo=(sudo)
  fi
  echo "Installing ${missing[*]}" >&2
  "${sudo[@]}" apt-get update -qq
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

install_build_packages() {
  install_packages g++ cmake ninja-build python3 libcli11-dev libdw-dev libelf-dev libfmt-dev \
    libiberty-dev libpfm4-dev libprotozero-dev libxxhash-dev libzstd-dev nlohmann-json3-dev \
    robin-map-dev zlib1g-dev
}

# Takes options for CMake.
configure() {
  local generator=()
  [[ -e build/CMakeCache.txt ]] || generator=(-G Ninja)
  cmake -B build "${generator[@]}" "$@" >/dev/null
}

build() {
  configure "$@"
  cmake --build build --parallel "$(nproc)"
}

open_cache() {
  mkdir -p "$cache"
  [[ -O $cache && ! -L $cache ]] || fail "$cache is someone else's; set SPROF_CACHE to another place"
  chmod 755 "$cache"
  umask 022
}

# make_venv NAME REQUIREMENT...
make_venv() {
  local venv=$cache/$1
  shift
  open_cache
  [[ $(cat "$venv/installed" 2>/dev/null) == "$*" ]] && return
  install_packages python3-venv
  /usr/bin/python3 -m venv "$venv"
  "$venv/bin/pip" install --quiet "$@"
  echo "$*" >"$venv/installed"
}

install_torch() {
  make_venv torch torch torchvision numpy
}
