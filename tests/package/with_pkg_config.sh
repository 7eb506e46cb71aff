#!/usr/bin/env bash
# usage: with_pkg_config.sh PKG_CONFIG_FOLDER SOURCE_FOLDER
# Builds and runs the C and Fortran programs with the flags that pkg-config gives.
set -euo pipefail
export PKG_CONFIG_PATH=$1
source=$2
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT
cd "$scratch"

# pkg-config escapes the spaces in paths, and xargs reads that.
build() {
  pkg-config --cflags --libs placid | xargs "$@" -Wall -Wextra -Werror -o program
  ./program
}
build cc -std=c99 -pedantic "$source/examples/embedding/smooth.c"
module=$(pkg-config --variable=fortran_source placid | xargs)
PLACID_MACHINE=sim:devices=2 build gfortran -std=f2018 -frecursive -fcheck=bounds,pointer "$module" \
  "$source/tests/bindings/fortran_test.f90"
