FROM node:24-bookworm-slim AS build
WORKDIR /src
COPY . .
RUN npm run executable

# Not distroless: hooks run in /bin/sh, and the DaemonSet restarts the host's kubelet with nsenter.
FROM debian:bookworm-slim
COPY --from=build /src/build/rollout /usr/local/bin/rollout
USER 65532
ENTRYPOINT ["rollout"]
