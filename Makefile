GOLANGCI_LINT := go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0
MODULES := . bench interop

.PHONY: run-example run-shop test test-slow lint interop bench bench-wide bench-features bench-replicas soak soak-shop soak-messages

# Built first, since go run would stand between the server and its signals.
run-example:
	go build -o bin/example-client ./cmd/example-client
	exec bin/example-client

run-shop:
	go build -o bin/example-shop ./cmd/example-shop
	cd cmd/example-shop && APP_ENV=demo exec ../../bin/example-shop

test:
	go test -race ./...

# The race detector would spoil the heap's figures, and it replaces the raw socket calls.
# The last line holds the JSON codec to the next Go's encoding/json too.
test-slow:
	go test ./service -run HundredThousand
	go test ./internal/tcpio ./internal/wire ./internal/server
	go test -tags slow -timeout 20m ./internal/manual -run Install
	GOTOOLCHAIN=go1.27.0 go test ./internal/json ./internal/jsonbody ./internal/fields ./internal/form

lint:
	for module in $(MODULES); do (cd $$module && go vet -tags slow ./... && $(GOLANGCI_LINT) run ./...) || exit 1; done

interop:
	cd interop && go test -count=1 -timeout 20m ./...

bench:
	cd bench && go run ./cmd/bench

bench-wide:
	cd bench && go run ./cmd/bench -workloads wide

bench-features:
	cd bench && go run ./cmd/features

bench-replicas:
	cd bench && go run ./cmd/replicas

soak:
	cd bench && go run ./cmd/soak
	$(MAKE) soak-shop

soak-shop:
	cd interop && ZERO_SOAK=1 go test -count=1 -timeout 30m -v -run Soak ./shop

soak-messages:
	cd interop && ZERO_SOAK=1 go test -count=1 -timeout 30m -v -run Soak ./pubsub
