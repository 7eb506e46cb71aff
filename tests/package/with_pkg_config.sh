#!/usr/bin/env bash
# usage: with_pkg_config.sh PKG_CONFIG_FOLDER SOURCE_FILE [LIBRARY...]
# Builds and runs a C or Fortran program with the flags that pkg-config gives.
set -euo pipefail
export PKG_CONFIG_PATH=$1
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT
cd "$scratch"

# pkg-config escapes the spaces in paths, and xargs reads that.
compile=(cc -std=c99 -pedantic)
if [[ $2 == *.f90 ]]; then
  module=$(pkg-config --variable=fortran_source placid | xargs)
  compile=(gfortran -std=f2018 -frecursive "-fcheck=bounds,pointer" "$module")
fi
pkg-config --cflags --libs placid | xargs "${compile[@]}" "${@:2}" -Wall -Wextra -Werror -o program
./program
