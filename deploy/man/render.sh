#!/usr/bin/env bash
# render.sh PROGRAM TEMPLATE OUTPUT
# Makes a man page, with the program's own help in place of the template's line @HELP@.
set -euo pipefail
readonly program=$1

# Of the subcommand that the arguments name, and then of each of its own.
describe() {
  local help subcommand
  help=$("$program" "$@" --help)
  (($# == 0)) || echo ".SS ${program##*/} $*"
  sed 's/\\/\\e/g; s/-/\\-/g' <<<"$help" | awk '
    /^Subcommands:/, /^$/ { next }
    /^(Options|Positionals):|^$|^  \\-h,/ { next }
    /^  [^ ]/ { sub(/^  /, ""); sub(/ *\.\.\./, ""); sub(/  +/, "\n"); print ".TP\n.B " $0; next }
    /^ / { sub(/^ +/, ""); print "\\&" $0; next }
    { print ".PP\n\\&" $0 }'
  while read -r subcommand; do
    describe "$@" "$subcommand"
  done < <(sed -n '/^Subcommands:/,/^$/ s/^  \([a-z]\+\) .*/\1/p' <<<"$help")
}

{
  sed '/^@HELP@$/,$d' "$2"
  describe
  sed '1,/^@HELP@$/d' "$2"
} >"$3"
