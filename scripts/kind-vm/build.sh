#!/usr/bin/env bash
# Builds the guest into the folder $1: `disk`, `kernel` and `initrd`. The disk has Docker, and the
# files of a node image. It needs root, for mmdebstrap.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
mkdir -p "$1" && cd "$1"
rm -rf work && mkdir work && cd work

debian() {
    mmdebstrap --quiet --variant=essential --include="$2" \
        --dpkgopt='path-exclude=/usr/share/'{doc,man,info,locale,zoneinfo}'/*' trixie "$1"
}
debian guest docker.io,docker-cli,iproute2,kmod,mount,linux-image-cloud-amd64,tiny-initramfs
debian node systemd,mount,iptables,containerd,runc,containernetworking-plugins,etcd-server,catatonit
micromamba create --quiet --yes --no-deps --prefix "$PWD/conda" --override-channels -c conda-forge \
    kubernetes-{server,node,client}==1.34.3

# Under emulation, each megabyte of an image takes half a second to import. So the large programs
# stay on the guest's disk, in the one folder that kind mounts into each node.
programs=guest/usr/lib/modules/node
mkdir $programs
cp conda/bin/{kube-apiserver,kube-controller-manager,kube-scheduler,kubeadm,kubectl,kubelet} \
    node/usr/bin/{containerd,containerd-shim-runc-v2,ctr,etcd} node/usr/sbin/runc \
    node/usr/lib/cni/{host-local,loopback,ptp} $programs
rm -r node/usr/bin/{containerd*,ctr,etcd*} node/usr/sbin/runc node/usr/{lib/cni,local/bin} \
    node/etc/systemd/system/*.wants
ln -s /lib/modules/node node/usr/local/bin

# One image serves as the sandbox and as each server, which `node.sh` mounts into it.
mkdir image
tar -C node -chf image/layer.tar usr/bin/catatonit lib64/ld-linux-x86-64.so.2 lib/x86_64-linux-gnu/libc.so.6
cat >image/config.json <<END
{"architecture": "amd64", "os": "linux",
 "config": {"Entrypoint": ["/usr/bin/catatonit", "-P"], "Env": ["PATH=/usr/local/bin"]},
 "rootfs": {"type": "layers", "diff_ids": ["sha256:$(sha256sum <image/layer.tar | cut -c-64)"]}}
END
echo '[{"Config": "config.json", "RepoTags": ["localhost/bare:1"], "Layers": ["layer.tar"]}]' >image/manifest.json
mkdir node/kind
tar -C image -cf node/kind/bare.tar .

"$here/node.sh" node
tar -C node -cf guest/node.tar .
cp "$here/init.sh" guest/init
cp guest/boot/vmlinuz-* ../kernel
chroot guest mktirfs -o /initrd -m no -M no --include-modules=virtio_pci,virtio_blk,ext4 \
    "$(basename guest/usr/lib/modules/*-amd64)"
mv guest/initrd ..
mke2fs -q -t ext4 -d guest disk 16G
mv disk .. && cd .. && rm -r work
