# shellcheck shell=sh
# Fetches pinned programs from conda-forge, once. Source it from the repository's root.
tools=${TFREKEY_TEST_TOOLS:-$PWD/target/live-tools}

# fetch NAME [OPTION] PACKAGE...
fetch() {
  prefix=$tools/$1
  shift
  [ ! -e "$prefix/.complete" ] || return 0
  if ! command -v micromamba >/dev/null; then
    echo "$0 needs $*. Install micromamba, which fetches them." >&2
    exit 1
  fi
  rm -rf "$prefix"
  micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge "$@"
  touch "$prefix/.complete"
}

# need PROGRAM [OPTION] PACKAGE...
need() {
  if ! command -v "$1" >/dev/null; then
    fetch "$@"
    PATH=$PATH:$tools/$1/bin
  fi
}
