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

// End finishes the span of an exchange that got a reply. Failed says whether
// this side counts its status an error. The attributes are set in one call,
// since each call grows the span's list.
func End(span trace.Span, attributes []attribute.KeyValue, status int, failed bool) {
	attributes = append(attributes, attribute.Int("http.response.status_code", status))
	if failed {
		attributes = append(attributes, attribute.String("error.type", strconv.Itoa(status)))
		span.SetStatus(codes.Error, "")
	}
	span.SetAttributes(attributes...)
	span.End()
}
