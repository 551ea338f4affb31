// Package spans holds what server and client spans share of OpenTelemetry's
// conventions for HTTP.
package spans

import (
	"strconv"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/zero/zero/internal/httpmethod"
)

// Method returns how method stands in a span's name, and its attribute.
func Method(method string) (name string, attr attribute.KeyValue) {
	if name = method; !httpmethod.Known(method) {
		name, method = "HTTP", "_OTHER"
	}
	return name, attribute.String("http.request.method", method)
}

// SetStatus records a reply's status, and whether this side counts it an error.
func SetStatus(span trace.Span, status int, failed bool) {
	span.SetAttributes(attribute.Int("http.response.status_code", status))
	if failed {
		span.SetAttributes(attribute.String("error.type", strconv.Itoa(status)))
		span.SetStatus(codes.Error, "")
	}
}
