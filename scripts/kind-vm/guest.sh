#!/usr/bin/env bash
# Runs a command while `docker` leads to an emulated machine that has a node image. The machine
# starts from a clean disk, reaches nothing, and ends with this script, however that ends.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
kept=$(cd "$here/../.." && pwd)/target/kind-vm
for program in docker flock micromamba mke2fs mmdebstrap python3 qemu-system-x86_64 setpriv; do
    command -v $program >/dev/null || { echo "$program is needed: see docs/clusters.md." >&2 && exit 2; }
done
mkdir -p "$kept"
exec 3>"$kept/lock"
flock --nonblock 3 || { echo "The guest is in use." >&2 && exit 2; }

export GUEST_BUILD
GUEST_BUILD=$kept/build-$(cat "$here"/{build,init,node}.sh | sha256sum | cut -c-12)
if [ ! -e "$GUEST_BUILD/disk" ]; then
    echo "Building the guest."
    rm -rf "$kept"/build-*
    "$here/build.sh" "$GUEST_BUILD"
fi

run=$kept/run
rm -rf "$run" && mkdir -p "$run/bin"
REAL_DOCKER=$(command -v docker)
ln -s "$here/docker.sh" "$run/bin/docker"
port=$(python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
export REAL_DOCKER PATH=$run/bin:$PATH GUEST_MONITOR=$run/monitor KIND_IMAGE=emulated-node:1
export DOCKER_HOST=tcp://127.0.0.1:$port DOCKER_CONFIG=$run/docker WORKBOOK_STATE=$run/state
unset DOCKER_CONTEXT DOCKER_TLS_VERIFY {HTTP,HTTPS}_PROXY {http,https}_proxy
mkfifo "$GUEST_MONITOR"

echo "Booting the guest. Its console is in target/kind-vm/run/console."
# Without nokmem, the first container has the kernel patch its allocator while the other CPU runs
# it, which QEMU can get wrong.
(cd "$GUEST_BUILD" && TMPDIR=$run exec setpriv --pdeathsig KILL qemu-system-x86_64 \
    -accel tcg,tb-size=1024 -cpu Westmere -smp 2 -m 8G -nodefaults -display none -no-reboot \
    -kernel kernel -initrd initrd -drive file=disk,format=raw,if=virtio,snapshot=on \
    -append 'root=/dev/vda init=/init console=ttyS0 quiet panic=-1 net.ifnames=0 mitigations=off
        highres=off psi=0 cgroup_disable=hugetlb tsc=reliable cgroup.memory=nokmem,nosocket' \
    -nic "user,model=virtio-net-pci,restrict=on,hostfwd=tcp:127.0.0.1:$port-:2375" \
    -device virtio-rng-pci -serial file:/dev/fd/4 -monitor stdio) \
    <>"$GUEST_MONITOR" >"$run/monitor.log" 4>"$run/console" &
guest=$!
trap 'kill -s KILL $guest 2>/dev/null && wait $guest 2>/dev/null || true' EXIT
SECONDS=0
until grep -qs 'The guest is ready' "$run/console"; do
    if ! kill -0 $guest 2>/dev/null || ((SECONDS > 900)); then
        echo "The guest did not come up." >&2 && tail "$run/console" >&2 && exit 2
    fi
    sleep 1
done
"$@" 3>&-
