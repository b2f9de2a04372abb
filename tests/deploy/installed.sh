#!/usr/bin/env bash
# The part of package.sh that runs in the clean tree.
set -euxo pipefail
cd /test
export DEBIAN_FRONTEND=noninteractive

add() { apt-get install -qq --no-install-recommends "$@" >/dev/null; }
as_member() { runuser -u member -- "$@"; }
negates() { [[ $("$@" /test/negate.onnx) == "-1 -2 -3 -4" ]]; }
main_pid() { systemctl show --value --property MainPID npud; }

if [[ $1 == install ]]; then
  # First what deploy/Dockerfile installs, so that nothing else makes up for a missing dependency.
  add ./npud_*.deb ./npuctl_*.deb ./libnpud0_*.deb
  npud --listen 127.0.0.1:0 -- npuctl bench negate.onnx --seconds 0.1

  add ./libnpud-dev_*.deb cmake gcc libc6-dev make pkgconf systemd
  read -ra flags < <(pkg-config --cflags --libs tynpu)
  gcc vendor_program.c -o by-pkg-config "${flags[@]}"
  printf '%s\n' 'cmake_minimum_required(VERSION 3.16)' 'project(outside C)' 'find_package(npud 0.1 REQUIRED)' \
    'add_executable(by-cmake vendor_program.c)' 'target_link_libraries(by-cmake npud::tynpu)' >CMakeLists.txt
  cmake . && make
  negates npud -- ./by-pkg-config
  negates npud -- ./by-cmake
  useradd --groups npud member
  useradd stranger
  groupadd --system render # as udev would
  exit
fi

trap 'journalctl --unit npud --no-pager' EXIT
systemctl is-active npud
negates as_member ./by-cmake
runuser -u stranger -- npuctl status && exit 1
if (ulimit -e 40); then
  as_member npuctl status | grep -x 'preemption: full'
else
  echo "SKIPPED: full preemption, since nobody may raise the nice limit here"
fi

# Workers confine themselves inside the unit's own sandbox, and the service outlives them.
npuctl status | grep -E 'sandbox: no-privileges, (landlock, )?seccomp, memory-limit'
[[ $(systemctl show --value --property OOMPolicy npud) == continue ]]
first=$(main_pid)
npuctl status | awk '$3 == "zygote" { print $1 }' | while read -r pid; do kill -KILL "$pid"; done
negates as_member ./by-cmake

# A bad file fails the reload, and the daemon carries on.
cp /etc/npud/npud.toml good.toml
echo 'pool_size = "1G"' >>/etc/npud/npud.toml
systemctl reload npud && exit 1
cp good.toml /etc/npud/npud.toml
systemctl reload npud
[[ $(main_pid) == "$first" ]]

# A program carries on through a crash, a restart and an upgrade, and the folder stays the same.
folder=$(stat --format %i /run/npud)
as_member npuctl bench negate.onnx --seconds 15 --rate 100 &
sleep 2 && kill -KILL "$first"
sleep 3 && systemctl restart npud
echo '# mine' >>/etc/npud/npud.toml
dpkg --install npud_*.deb
wait $!
[[ $(stat --format %i /run/npud) == "$folder" ]]
grep -x '# mine' /etc/npud/npud.toml

# The watchdog replaces a daemon that is stuck, and only that.
printf '[Service]\nWatchdogSec=2\nTimeoutAbortSec=1\n' |
  install -D --mode 644 /dev/stdin /etc/systemd/system/npud.service.d/quick.conf
install --mode 644 /usr/share/npud/examples/accelerator.conf /etc/systemd/system/npud.service.d
systemctl daemon-reload && systemctl restart npud
first=$(main_pid)
sleep 4
[[ $(main_pid) == "$first" ]]
kill -STOP "$first" && sleep 6
[[ $(main_pid) != "$first" ]]

systemctl stop npud.service
negates as_member ./by-pkg-config
dpkg --purge npud
[[ ! -e /var/cache/npud && ! -e /etc/npud && ! -e /run/npud ]]
touch passed
