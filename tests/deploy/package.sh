#!/usr/bin/env bash
# package.sh NEGATE.onnx
# Packages and installs a fresh clone, deletes it, and uses both: the packages in a clean Debian
# tree, under its own systemd. It needs root.
set -euo pipefail
readonly model=$1 checkout=$PWD
work=$(mktemp -d)
readonly work root=$work/root
trap 'rm -rf --one-file-system "$work"' EXIT

git clone --quiet . "$work/clone"
(cd "$work/clone" && deploy/dev package && cmake --install build/cmake --prefix "$work/a prefix" >/dev/null)
mv "$work/clone/build/packages" "$work/packages"
rm -rf "$work/clone"

echo "== In a prefix"
"$work/a prefix/bin/npud" --config "$work/a prefix/etc/npud/npud.toml" --state-dir "$work/state" -- \
  "$work/a prefix/bin/npuctl" bench "$model" --seconds 0.1

echo "== In a clean tree"
debootstrap --variant=minbase bookworm "$root" >"$work/log" || { cat "$work/log" && exit 1; }
mkdir "$root/test"
cp "$work"/packages/*.deb "$model" "$checkout"/tests/{client/tynpu/vendor_program.c,deploy/installed.sh} "$root/test"
inside() { systemd-nspawn --quiet --directory "$root" --register=no --keep-unit --console=pipe "$@" </dev/null; }
inside --resolv-conf=copy-host /test/installed.sh install

cat >"$root/etc/systemd/system/check.service" <<'TEXT'
[Unit]
After=multi-user.target
SuccessAction=poweroff
FailureAction=poweroff
[Service]
Type=oneshot
ExecStart=/test/installed.sh serve
StandardOutput=file:/test/log
TEXT
ln -s ../check.service "$root/etc/systemd/system/multi-user.target.wants/"
inside --private-network --system-call-filter='landlock_add_rule landlock_create_ruleset landlock_restrict_self' --boot >/dev/null
cat "$root/test/log"
test -f "$root/test/passed"
