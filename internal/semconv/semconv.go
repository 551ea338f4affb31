// Package semconv holds the conventions for HTTP that the server's and the
// client's spans and metrics share.
package semconv

import (
	"net/http"
	"strconv"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/zero/zero/internal/tracing"
)

// KnownMethod reports whether HTTP defines method. An invented one must not
// become the name of a series or a span.
func KnownMethod(method string) bool {
	switch method {
	case http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch,
		http.MethodDelete, http.MethodOptions, http.MethodConnect, http.MethodTrace:
		return true
	}
	return false
}

// Method returns the text for method in a span's name, and its attribute.
func Method(method string) (name string, attr attribute.KeyValue) {
	name = method
	if !KnownMethod(method) {
		name, method = "HTTP", "_OTHER"
	}
	return name, attribute.String("http.request.method", method)
}

// EndSpan finishes the span of a request that got a response. Failed says whether
// this side counts its status an error. Attributes should have room for two more.
func EndSpan(span trace.Span, attributes []attribute.KeyValue, status int, failed bool) {
	attributes = append(attributes, attribute.Int("http.response.status_code", status))
	if failed {
		attributes = append(attributes, attribute.String("error.type", strconv.Itoa(status)))
		span.SetStatus(codes.Error, "")
	}
	tracing.EndSpan(span, attributes)
}
