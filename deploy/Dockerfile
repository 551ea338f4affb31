# From the repository's root: docker build -f deploy/Dockerfile -t example-client:1.0.0 .
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags="-s -w" -o /out/app ./cmd/example-client

# It brings the root certificates for https, the time zones for CRON_TZ, and no shell.
FROM gcr.io/distroless/static-debian13:nonroot
WORKDIR /app
COPY --from=build /out/app ./app
COPY configs/.env ./configs/.env
COPY cmd/example-client/static ./static
ENV APP_ENV=production HTTP_PORT=8080 METRICS_PORT=2121 STATIC_DIR=static LOG_FORMAT=json
EXPOSE 8080 2121
# A number, since Kubernetes cannot check runAsNonRoot against a name.
USER 65532:65532
# The exec form, so that SIGTERM reaches the app.
ENTRYPOINT ["/app/app"]
