# From the repository's root: docker build -f deploy/Dockerfile -t npud .

FROM debian:12 AS build
# Debian 12 lacks GCC 16 and CMake 4.4, so deploy/dev fetches them with this.
COPY --from=mambaorg/micromamba:2.9.0 /bin/micromamba /usr/local/bin/
WORKDIR /source
COPY . .
RUN deploy/dev package

FROM debian:12-slim
RUN --mount=from=build,source=/source/build/packages,target=/packages \
    useradd --uid 6473 --user-group --no-create-home --shell /usr/sbin/nologin npud \
 && apt-get update \
 && apt-get install -y --no-install-recommends /packages/npud_*.deb /packages/npuctl_*.deb /packages/libnpud0_*.deb \
 && rm -rf /var/lib/apt/lists/* \
 && install -d -o npud -g npud /run/npud /var/cache/npud
USER 6473:6473
ENV XDG_CACHE_HOME=/var/cache
HEALTHCHECK CMD ["npuctl", "status"]
ENTRYPOINT ["npud"]
CMD ["--socket-group", "npud"]
