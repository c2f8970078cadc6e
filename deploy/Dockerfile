# Holdpoint's image, for nodes and adapters alike. It is untested: see docs/distributed.md.
#
#   docker build -f deploy/Dockerfile -t holdpoint .

FROM node:26-trixie-slim AS build
WORKDIR /opt/holdpoint
COPY . .
# `npm ci` also builds.
RUN npm ci && npm prune --omit=dev --ignore-scripts && chmod +x dist/src/cli/main.js

FROM node:26-trixie-slim
COPY --from=build /opt/holdpoint /opt/holdpoint
RUN ln -s /opt/holdpoint/dist/src/cli/main.js /usr/local/bin/holdpoint
USER node
WORKDIR /home/node
EXPOSE 7470
ENTRYPOINT ["holdpoint"]
CMD ["--help"]
