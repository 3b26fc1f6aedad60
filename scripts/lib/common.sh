# shellcheck shell=bash
# shellcheck disable=SC2034  # The variables are for the scripts.
# Sourced by every script: where things are, and how they are installed and built.

script=$(realpath "$0")
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
build=$(realpath -m "${REPRISE_BUILD_DIR:-$root/build}")
# Outside the checkout, so that a fresh clone finds it again.
tools=${XDG_CACHE_HOME:-$HOME/.cache}/reprise-tools
results=$build/test-results
venv=$tools/venv
# ONNX Runtime would otherwise report to its makers.
export ORT_DISABLE_TELEMETRY=1

build_packages=(g++ cmake ninja-build libfmt-dev libspdlog-dev libcli11-dev nlohmann-json3-dev libprotozero-dev
  libboost-context-dev libxxhash-dev libzstd-dev zlib1g-dev liblz4-dev libdlpack-dev libbenchmark-dev pkg-config
  libsndfile1-dev libsoxr-dev libjack-jackd2-dev libkissfft-dev lv2-dev python3-dev)
test_packages=("${build_packages[@]}" libgtest-dev libgmock-dev liblilv-dev lilv-utils python3)

say() { printf '%s\n' "$*" >&2; }

# Prints the comment at the top of the calling script.
usage() { sed -n '2,/^[^#]/s/^# \?//p' "$script"; }

install_packages() {
  local package missing=() as_root=()
  if ! command -v dpkg-query >/dev/null; then
    say "This is not Debian or Ubuntu. Make sure that the equivalents of these are installed: $*"
    return
  fi
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null) =~ (^|$'\n')installed ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  say "Installing ${missing[*]}"
  ((EUID == 0)) || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq >&2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

install_venv() {
  local requirements=$root/scripts/requirements.txt
  cmp -s "$requirements" "$venv/requirements.txt" && return
  install_packages python3-venv ca-certificates
  say "Installing the Python packages of scripts/requirements.txt into $venv"
  python3 -m venv --clear "$venv"
  "$venv/bin/pip" install --quiet --requirement "$requirements"
  cp "$requirements" "$venv/requirements.txt"
}

# conda_install FOLDER ARGUMENT...
conda_install() {
  local folder=$1 client
  shift
  [[ $(cat "$folder/.complete" 2>/dev/null) != "$*" ]] || return 0
  client=$(type -P micromamba mamba conda | head -n 1)
  [[ -n $client ]] || return
  say "Installing ${*: -1} from conda-forge into $folder"
  rm -rf "$folder"
  "$client" create --quiet --yes --prefix "$folder" --override-channels --channel conda-forge "$@" >&2 &&
    echo "$*" >"$folder/.complete"
}

# The headers for the plugin, and the oldest release that it supports, for the tests. CMake looks in this folder.
install_onnxruntime() { [[ -n ${ONNXRUNTIME_ROOT:-} ]] || conda_install "$tools/onnxruntime" 'onnxruntime-cpp=1.24.2=*cpu'; }

install_rocm() { conda_install "$tools/rocm" hip-runtime-amd=6.3.3; }

# run_module PYTHON MODULE ARGUMENT...: runs one of the repository's Python programs in the root. Give it absolute paths.
run_module() { env --chdir="$root" "$1" -m "${@:2}"; }

# configure PRESET FOLDER [ARGUMENTS FOR cmake]
configure() { cmake -S "$root" -B "$2" --preset "$1" --log-level=WARNING "${@:3}" >&2; }

# build_preset PRESET FOLDER [ARGUMENTS FOR cmake --build]
build_preset() { configure "$1" "$2" && cmake --build "$2" --parallel "$(nproc)" "${@:3}" >&2; }

# check NAME COMMAND...: runs the command, and leaves a failure to report_checks.
failed_checks=()
check() {
  say "== $1"
  "${@:2}" || failed_checks+=("$1")
}

report_checks() {
  ((${#failed_checks[@]})) || return 0
  say "Failed: ${failed_checks[*]}"
  return 1
}

# step NAME COMMAND...: runs the command and records its outcome for print_totals.
step() {
  local outcome=passed
  say "== $1"
  "${@:2}" || outcome=failed
  record "$outcome" "$1"
}

# record passed|failed|skipped TEXT
record() { mkdir -p "$results" && printf '%s %s\n' "$1" "$2" >>"$results/steps.txt"; }

# Prints what failed or was skipped, then the totals. Fails if anything failed.
print_totals() { run_module python3 scripts.lib.totals "$results"; }
