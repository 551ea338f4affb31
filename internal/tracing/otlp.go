package tracing

import (
	"encoding/binary"
	"math"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/protobuf/encoding/protowire"
)

// This file writes the messages of OTLP's trace.proto and common.proto, whose
// field numbers it uses, without building them first. A test holds the bytes
// equal to those of OpenTelemetry's own exporter.

// spanHeader is what every span has besides its attributes.
type spanHeader struct {
	context, parent trace.SpanContext
	name            string
	kind            trace.SpanKind // has OTLP's numbers
	start, end      time.Time
}

// spanDetails is what few spans have.
type spanDetails struct {
	status                                         sdktrace.Status
	events                                         []sdktrace.Event
	links                                          []sdktrace.Link
	droppedAttributes, droppedEvents, droppedLinks int
}

// appendRequest appends an ExportTraceServiceRequest.
func appendRequest(b []byte, identity *resource.Resource, scopes []scopeSpans) []byte {
	b, resourceSpans := beginMessage(b, 1)
	b, start := beginMessage(b, 1)
	b = endMessage(appendAttributes(b, 1, identity.Attributes()), start)
	for _, s := range scopes {
		if len(s.spans) == 0 {
			continue
		}
		var outer, inner int
		b, outer = beginMessage(b, 2)
		b, inner = beginMessage(b, 1)
		b = appendText(appendText(b, 1, s.scope.Name), 2, s.scope.Version)
		b = endMessage(appendAttributes(b, 3, s.scope.Attributes.ToSlice()), inner)
		b = endMessage(appendText(append(b, s.spans...), 3, s.scope.SchemaURL), outer)
	}
	return endMessage(b, resourceSpans)
}

// appendSpan appends one of the spans of a ScopeSpans.
func appendSpan(b []byte, h *spanHeader, attributes []attribute.KeyValue, d *spanDetails) []byte {
	b, span := beginMessage(b, 2)
	b = appendSpanContext(b, h.context)
	if parent := h.parent.SpanID(); parent.IsValid() {
		b = appendBytes(b, 4, parent[:])
	}
	b = appendCount(appendText(b, 5, h.name), 6, int(h.kind))
	b = appendTime(appendTime(b, 7, h.start), 8, h.end)
	b = appendCount(appendAttributes(b, 9, attributes), 10, d.droppedAttributes)
	for _, event := range d.events {
		b = appendEvent(b, event)
	}
	b = appendCount(b, 12, d.droppedEvents)
	for _, link := range d.links {
		b = appendLink(b, link)
	}
	b = appendStatus(appendCount(b, 14, d.droppedLinks), d.status)
	return endMessage(appendFlags(b, 16, h.context.TraceFlags(), h.parent.IsRemote()), span)
}

func appendEvent(b []byte, event sdktrace.Event) []byte {
	b, start := beginMessage(b, 11)
	b = appendText(appendTime(b, 1, event.Time), 2, event.Name)
	return endMessage(appendCount(appendAttributes(b, 3, event.Attributes), 4, event.DroppedAttributeCount), start)
}

func appendLink(b []byte, link sdktrace.Link) []byte {
	b, start := beginMessage(b, 13)
	b = appendSpanContext(b, link.SpanContext)
	b = appendCount(appendAttributes(b, 4, link.Attributes), 5, link.DroppedAttributeCount)
	return endMessage(appendFlags(b, 6, link.SpanContext.TraceFlags(), link.SpanContext.IsRemote()), start)
}

func appendStatus(b []byte, status sdktrace.Status) []byte {
	b, start := beginMessage(b, 15)
	b = appendText(b, 2, status.Description)
	switch status.Code { // OTLP numbers these the other way round
	case codes.Ok:
		b = appendCount(b, 3, 1)
	case codes.Error:
		b = appendCount(b, 3, 2)
	}
	return endMessage(b, start)
}

// appendSpanContext appends the first three fields of a span or a link.
func appendSpanContext(b []byte, c trace.SpanContext) []byte {
	traceID, spanID := c.TraceID(), c.SpanID()
	return appendText(appendBytes(appendBytes(b, 1, traceID[:]), 2, spanID[:]), 3, c.TraceState().String())
}

func appendFlags(b []byte, field protowire.Number, flags trace.TraceFlags, remote bool) []byte {
	const hasIsRemote, isRemote = 0x100, 0x200
	bits := uint32(flags) | hasIsRemote
	if remote {
		bits |= isRemote
	}
	return protowire.AppendFixed32(appendTag(b, field, protowire.Fixed32Type), bits)
}

func appendAttributes(b []byte, field protowire.Number, attributes []attribute.KeyValue) []byte {
	for i := range attributes {
		var start int
		b, start = beginMessage(b, field)
		b = endMessage(appendValue(appendText(b, 1, string(attributes[i].Key)), 2, attributes[i].Value), start)
	}
	return b
}

// appendValue appends an AnyValue, whose one field is written even if it is zero.
func appendValue(b []byte, field protowire.Number, v attribute.Value) []byte {
	b, start := beginMessage(b, field)
	switch v.Type() {
	case attribute.STRING:
		if text := v.AsString(); utf8.ValidString(text) {
			b = appendBytes(b, 1, text)
		} else {
			b = appendBytes(b, 7, text)
		}
	case attribute.BOOL:
		b = appendVarint(b, 2, protowire.EncodeBool(v.AsBool()))
	case attribute.INT64:
		b = appendVarint(b, 3, uint64(v.AsInt64()))
	case attribute.FLOAT64:
		b = protowire.AppendFixed64(appendTag(b, 4, protowire.Fixed64Type), math.Float64bits(v.AsFloat64()))
	case attribute.BYTESLICE:
		b = appendBytes(b, 7, v.AsByteSlice())
	case attribute.MAP:
		var list int
		b, list = beginMessage(b, 6)
		b = endMessage(appendAttributes(b, 1, v.AsMap()), list)
	case attribute.EMPTY:
	default:
		var array int
		b, array = beginMessage(b, 5)
		for _, element := range elements(v) {
			b = appendValue(b, 1, element)
		}
		b = endMessage(b, array)
	}
	return endMessage(b, start)
}

func elements(array attribute.Value) []attribute.Value {
	switch array.Type() {
	case attribute.STRINGSLICE:
		return toValues(array.AsStringSlice(), attribute.StringValue)
	case attribute.BOOLSLICE:
		return toValues(array.AsBoolSlice(), attribute.BoolValue)
	case attribute.INT64SLICE:
		return toValues(array.AsInt64Slice(), attribute.Int64Value)
	case attribute.FLOAT64SLICE:
		return toValues(array.AsFloat64Slice(), attribute.Float64Value)
	}
	return array.AsSlice()
}

func toValues[T any](items []T, convert func(T) attribute.Value) []attribute.Value {
	values := make([]attribute.Value, len(items))
	for i, item := range items {
		values[i] = convert(item)
	}
	return values
}

// beginMessage leaves one byte for the length that endMessage writes.
func beginMessage(b []byte, field protowire.Number) (_ []byte, start int) {
	b = append(appendTag(b, field, protowire.BytesType), 0)
	return b, len(b)
}

func endMessage(b []byte, start int) []byte {
	size := uint64(len(b) - start)
	if size < 0x80 {
		b[start-1] = byte(size)
		return b
	}
	var length [binary.MaxVarintLen64]byte
	return slices.Replace(b, start-1, start, protowire.AppendVarint(length[:0], size)...)
}

// appendText replaces bytes that are not UTF-8, for which a collector would
// refuse the whole batch.
func appendText(b []byte, field protowire.Number, text string) []byte {
	if text == "" {
		return b
	}
	if !utf8.ValidString(text) {
		text = strings.ToValidUTF8(text, "\uFFFD")
	}
	return appendBytes(b, field, text)
}

func appendBytes[T string | []byte](b []byte, field protowire.Number, value T) []byte {
	return append(binary.AppendUvarint(appendTag(b, field, protowire.BytesType), uint64(len(value))), value...)
}

func appendCount(b []byte, field protowire.Number, count int) []byte {
	if count == 0 {
		return b
	}
	return appendVarint(b, field, uint64(count))
}

func appendVarint(b []byte, field protowire.Number, value uint64) []byte {
	return binary.AppendUvarint(appendTag(b, field, protowire.VarintType), value)
}

func appendTime(b []byte, field protowire.Number, t time.Time) []byte {
	if t.UnixNano() <= 0 {
		return b
	}
	return protowire.AppendFixed64(appendTag(b, field, protowire.Fixed64Type), uint64(t.UnixNano()))
}

// appendTag is protowire.AppendTag in a form that the compiler inlines.
func appendTag(b []byte, field protowire.Number, kind protowire.Type) []byte {
	return binary.AppendUvarint(b, protowire.EncodeTag(field, kind))
}

// rejectedSpans reads partial_success.rejected_spans of an export response.
// Each is field 1 of its message, so each comes first.
func rejectedSpans(response []byte) int {
	partialSuccess, _ := protowire.ConsumeBytes(firstField(response, protowire.BytesType))
	count, _ := protowire.ConsumeVarint(firstField(partialSuccess, protowire.VarintType))
	return int(min(count, math.MaxInt32))
}

func firstField(message []byte, want protowire.Type) []byte {
	if number, kind, size := protowire.ConsumeTag(message); number == 1 && kind == want {
		return message[size:]
	}
	return nil
}
