#!/bin/sh
# Installs a wheel as an awkward user would, and profiles with it. It needs only Python and its venv.
# Usage: check-wheel.sh WHEEL PHASES_PY EMPTY_FOLDER
set -eu
wheel=$1 workload=$2
cd "$3"

fail() {
  echo "check-wheel: $*" >&2
  exit 1
}

[ "$(id -u)" != 0 ] || fail "run this as an unprivileged user"
venv="$PWD/my venv"
/usr/bin/python3 -m venv "$venv"
PATH="$venv/bin:$PATH"
pip install --quiet --no-index --no-cache-dir "$wheel"

[ "$(head -c 4 "$venv/bin/sprof" | tail -c 3)" = ELF ] || fail "the command is not the program"
[ "$(python -m sprof --version)" = "$(sprof --version)" ] || fail "python -m sprof differs"
from_system=$(ldd "$venv/bin/sprof" | grep '=>' | grep -vF "$venv/" |
  grep -vE 'lib(c|m|dl|rt|pthread)\.so' || true)
[ -z "$from_system" ] || fail "it needs more than glibc: $from_system"

export LD_PRELOAD=libresolv.so.2
sprof record -q -o maps.data -- cat /proc/self/maps >maps
grep -q libresolv maps || fail "the job lost the library that was preloaded"
grep -F "$venv/lib/sprof/" maps | grep -q libsprof-agent ||
  fail "the job did not load the venv's agent"

sprof record -- python "$workload" --rounds 1000 >/dev/null
sprof report --by-line | tee lines
grep -q 'phases\.py:[0-9]' lines || fail "the report has no line of the workload"
sprof report --folded | grep -q 'phases\.py:[0-9]*);[A-Za-z_]*[; ]' ||
  fail "no stack has both Python and native frames"
echo "check-wheel: passed"
