package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/zero/zero/bench/cmd/soak/internal/echo"
)

const correlationPrefix = "soak-"

// A request is known by its number, which decides all about it.
type request int

type kind int

const (
	get kind = iota
	post
	stream
	kindCount
)

func (r request) kind() kind { return kind(r) % kindCount }

func (r request) service() string {
	all := services()
	return all[int(r)/int(kindCount)%len(all)].name
}

func (r request) correlationID() string { return fmt.Sprint(correlationPrefix, int(r)) }

// route names r's kind and service.
func (r request) route() string {
	return [...]string{get: "GET", post: "POST", stream: "stream"}[r.kind()] + " " + r.service()
}

func (r request) String() string { return r.correlationID() + " (" + r.route() + ")" }

// encode returns r as HTTP/1.1.
func (r request) encode() []byte {
	target, body := fmt.Sprintf("GET /%s/items/%d", r.service(), r), ""
	switch r.kind() {
	case post:
		target, body = fmt.Sprintf("POST /%s/items", r.service()), fmt.Sprintf(`{"id":%d}`, r)
	case stream:
		target = fmt.Sprintf("GET /%s/streams/%d", r.service(), r)
	}
	return fmt.Appendf(nil, "%s HTTP/1.1\r\nHost: soak\r\nX-Correlation-ID: %s\r\nContent-Length: %d\r\n\r\n%s", target, r.correlationID(), len(body), body)
}

func (r request) wantBody() []byte {
	if r.kind() == stream {
		return echo.Stream(int(r))
	}
	return fmt.Appendf(nil, `{"data":{"id":%d}}`, r)
}

type verdict uint8

const (
	unaccepted verdict = iota // no response, to a request that came too late to be owed one
	lost                      // no response, though one was owed
	answered
	gatewayError
	truncated // a stream that was right until it broke off, as the caller could tell
	wrong
)

// An outcome is small, since one is kept for every request.
type outcome struct {
	verdict verdict
	status  uint16 // 0 if no response came
}

// classify is given as much of the body as came, and whether it ended properly.
func (r request) classify(response *http.Response, body []byte, whole bool) verdict {
	ok := response.StatusCode == http.StatusOK
	if r.kind() != stream {
		body = bytes.TrimSuffix(body, []byte("\n"))
	}
	switch {
	case response.Header.Get("X-Correlation-ID") != r.correlationID():
		return wrong
	case ok && whole && bytes.Equal(body, r.wantBody()):
		return answered
	case ok && !whole && r.kind() == stream && bytes.HasPrefix(r.wantBody(), body):
		return truncated
	case whole && isGatewayError(response.StatusCode) && hasErrorShape(response.Header, body):
		return gatewayError
	}
	return wrong
}

// isGatewayError leaves out 500 and the 4xx: neither the app nor its caller is ever at fault here.
func isGatewayError(status int) bool {
	return slices.Contains([]int{http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout}, status)
}

func hasErrorShape(header http.Header, body []byte) bool {
	var members map[string]string
	return strings.HasPrefix(header.Get("Content-Type"), "application/json") &&
		json.Unmarshal(body, &members) == nil && len(members) == 1 && members["error"] != ""
}
