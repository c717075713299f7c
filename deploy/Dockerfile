# From the root of a checkout: docker build -f deploy/Dockerfile -t drover .
FROM debian:12-slim AS build
COPY . /src
RUN /src/scripts/package

FROM debian:12-slim
COPY --from=build /src/build/drover_*.deb /tmp/
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates tini /tmp/drover_*.deb \
    && rm -rf /var/lib/apt/lists/* /tmp/drover_*.deb \
    && useradd --uid 10001 --user-group --home-dir /var/lib/drover --create-home drover
# A number, so that Kubernetes can tell that it is not root.
USER 10001:10001
EXPOSE 9464
# tini reaps the runners of CPIs, which are detached from the worker.
ENTRYPOINT ["tini", "--", "drover"]
CMD ["worker", "--config", "/etc/drover/drover.conf"]
