# shellcheck shell=bash
# Builds deploy/Dockerfile, unchanged, on stand-ins for its base images. They are made of this
# machine's Debian files, so that nothing is pulled.

# copy_programs ROOT FILE...: copies programs or libraries, with the libraries that they need.
copy_programs() {
    local root=$1
    local libraries
    shift
    mapfile -t libraries < <(ldd "$@" | grep -oP '\s\K/\S+(?= \(0x)' | sort -u)
    cp --dereference --parents --target-directory "$root" "$@" "${libraries[@]}"
}

# add_busybox ROOT: a shell and the usual tools.
add_busybox() {
    install -D "$TOOLS/debian/bin/busybox" "$1/bin/busybox"
    chroot "$1" /bin/busybox --install -s /bin
}

# make_image ROOT NAME [OPTION...]: the options are those of `buildah config`.
make_image() {
    local container
    container=$(buildah from scratch)
    buildah add --quiet "$container" "$1" /
    buildah config --env PATH=/usr/local/bin:/usr/bin:/bin "${@:3}" "$container"
    buildah commit --quiet --rm "$container" "$2"
}

# base_image PATTERN: the image in the Dockerfile's FROM line that matches.
base_image() {
    awk -v pattern="$1" '$1 == "FROM" && $2 ~ pattern { print $2 }' "$DEPLOY/Dockerfile"
}

# Its `cargo` compiles nothing, and links to the binaries that were given.
make_rust_stand_in() {
    add_busybox rust
    copy_programs rust /usr/bin/ssh /bin/bash
    cp /usr/bin/ldd rust/usr/bin
    printf '#!/bin/sh\nln -sfn /binaries target/release\n' >rust/bin/cargo
    chmod +x rust/bin/cargo
    make_image rust "docker.io/library/$(base_image ^rust:)"
}

# Like the real one it has glibc, libgcc, OpenSSL and the user nonroot, and no shell.
make_distroless_stand_in() {
    local libraries
    libraries=/lib/$(uname -m)-linux-gnu
    mkdir -p distroless/{etc,home/nonroot,tmp,var/tmp}
    chmod 1777 distroless/{tmp,var/tmp}
    copy_programs distroless "$libraries"/lib{m.so.6,resolv.so.2,gcc_s.so.1,crypto.so.3}
    echo nonroot:x:65532:65532::/home/nonroot:/sbin/nologin >distroless/etc/passwd
    install -D -m 644 {,distroless}/etc/ssl/certs/ca-certificates.crt
    make_image distroless "$(base_image distroless)"
}

load_image() {
    buildah push --quiet "$1" "docker-archive:$WORK/image.tar:$1"
    ctr --namespace k8s.io images import image.tar
    rm image.tar
}

build_images() {
    export STORAGE_DRIVER=overlay
    # By default Buildah would leave a lock file in /etc/cni.
    export CONTAINERS_CONF=$WORK/containers.conf
    printf '[network]\nnetwork_config_dir = "%s"\n' "$WORK/buildah-networks" >"$CONTAINERS_CONF"
    {
        # It holds each pod's namespaces, and gives the client pod a shell.
        add_busybox busybox
        make_image busybox localhost/busybox:latest --user 65535 \
            --entrypoint '["/bin/sh", "-c", "trap exit TERM; sleep 86400 & wait"]'
        load_image localhost/busybox:latest

        make_rust_stand_in
        make_distroless_stand_in
        mkdir context
        touch context/Cargo.toml
        buildah build --quiet --isolation chroot --pull-never --volume "$BINARIES:/binaries:ro" \
            --file "$DEPLOY/Dockerfile" --tag localhost/mirage:test context
        load_image localhost/mirage:test
        buildah rmi --all
    } >/var/log/images.log
}
