# shellcheck shell=bash
# Source this from the course's root. It puts cargo-zigbuild on the PATH, and installs it first if
# need be. zig compiles the C in our dependencies for any target, and links for an old glibc.
zig_folder=$PWD/target/zig-0.15.2
if [ ! -x "$zig_folder/bin/cargo-zigbuild" ]; then
    python3 -m venv --clear "$zig_folder"
    "$zig_folder/bin/pip" install --quiet --disable-pip-version-check ziglang==0.15.2 'cargo-zigbuild~=0.20'
fi
export PATH=$zig_folder/bin:$PATH
export CARGO_ZIGBUILD_CACHE_DIR=$zig_folder/wrappers ZIG_GLOBAL_CACHE_DIR=$zig_folder/cache
