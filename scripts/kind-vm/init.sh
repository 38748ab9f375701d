#!/bin/sh
# The guest's first process. systemd would time out on udev under emulation.
set -e
export PATH=/usr/sbin:/usr/bin GOMAXPROCS=1 GOGC=400
mountpoint -q /proc || mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t cgroup2 cgroup2 /sys/fs/cgroup
mkdir -p /dev/pts /dev/shm
mount -t devpts devpts /dev/pts
mount -o remount,rw,nobarrier /
mount --make-rshared /
modprobe --all virtio_net overlay br_netfilter
ip link set lo up
ip link set eth0 up
ip address add 10.0.2.15/24 dev eth0
ip route add default via 10.0.2.2
echo 512 >/proc/sys/fs/inotify/max_user_instances
echo 524288 >/proc/sys/fs/inotify/max_user_watches

dockerd --host unix:///run/docker.sock --host tcp://10.0.2.15:2375 --tls=false --userland-proxy=false &
until docker version >/dev/null 2>&1; do sleep 1; done
docker import --change 'ENTRYPOINT ["/usr/lib/systemd/systemd", "--unit=multi-user.target"]' \
    --change 'ENV container=docker' --change 'STOPSIGNAL SIGRTMIN+3' /node.tar emulated-node:1
echo 'The guest is ready.'
wait
