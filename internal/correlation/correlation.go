// Package correlation carries what ties one request's logs and calls
// together: its correlation ID and its W3C trace context.
package correlation

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"

	"github.com/google/uuid"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
)

// Header is X-Correlation-ID as an http.Header spells it.
const Header = "X-Correlation-Id"

const maxIDLength = 128

// Key is the context key of a *Scope.
type Key struct{}

// A Scope belongs to one request or job. It is safe for concurrent use.
type Scope struct {
	ID string

	inbound http.Header // the request's headers, if they hold a trace context or baggage
	once    sync.Once
	trace   Trace
}

// Trace holds the values of the W3C headers. Only Parent is always set.
type Trace struct {
	Parent, State, Baggage string
}

// From returns ctx's Scope, or nil.
func From(ctx context.Context) *Scope {
	scope, _ := ctx.Value(Key{}).(*Scope)
	return scope
}

// With returns a context whose correlation ID is id, or a new ID if id is
// not valid in a header. The trace that ctx is in goes on.
func With(ctx context.Context, id string) context.Context {
	scope := &Scope{ID: validOrNewID(id)}
	if outer := From(ctx); outer != nil {
		scope.once.Do(func() { scope.trace = outer.Trace() })
	}
	return context.WithValue(ctx, Key{}, scope)
}

// Adopt fills s from a request's headers, making up what they lack.
func (s *Scope) Adopt(header http.Header) {
	var id string
	if values := header[Header]; len(values) > 0 {
		id = values[0]
	}
	s.ID = validOrNewID(id)
	if parent, baggage := header["Traceparent"], header["Baggage"]; parent != nil || baggage != nil {
		// A copy, because the handler may change its request's headers while a call reads these.
		s.inbound = http.Header{"Traceparent": parent, "Tracestate": header["Tracestate"], "Baggage": baggage}
	}
}

func validOrNewID(id string) string {
	if id == "" || len(id) > maxIDLength {
		return newID()
	}
	for i := range len(id) {
		if id[i] <= ' ' || id[i] > '~' {
			return newID()
		}
	}
	return id
}

func newID() string {
	return uuid.Must(uuid.NewRandomFromReader(randomBytes{})).String()
}

// randomBytes reads the runtime's generator, which is seeded by the system and
// is cheaper than asking it each time. An ID must be unique, not secret.
type randomBytes struct{}

func (randomBytes) Read(p []byte) (int, error) {
	var word [8]byte
	binary.LittleEndian.PutUint64(word[:], rand.Uint64())
	return copy(p, word[:]), nil
}

// Trace returns the trace context to send on: the request's own if it is
// valid, else a new trace. Requests that call nobody never pay for it.
func (s *Scope) Trace() Trace {
	s.once.Do(func() {
		if s.inbound != nil {
			s.trace = TraceOf(trace.SpanContextFromContext(
				propagation.TraceContext{}.Extract(context.Background(), propagation.HeaderCarrier(s.inbound))))
			s.trace.Baggage = strings.Join(s.inbound["Baggage"], ",")
		}
		if s.trace.Parent == "" {
			s.trace.Parent = newTraceparent()
		}
	})
	return s.trace
}

// TraceOf returns the headers that make span the parent of a call. They are
// empty if span is not valid.
func TraceOf(span trace.SpanContext) Trace {
	if !span.IsValid() {
		return Trace{}
	}
	return Trace{Parent: traceparent(span.TraceID(), span.SpanID(), span.TraceFlags()), State: span.TraceState().String()}
}

// newTraceparent marks the trace as sampled: otherwise an app that exports no
// spans would silence every service behind it that does.
func newTraceparent() string {
	var traceID trace.TraceID
	var spanID trace.SpanID
	binary.BigEndian.PutUint64(traceID[:8], rand.Uint64()|1) // all zeros is not valid
	binary.BigEndian.PutUint64(traceID[8:], rand.Uint64())
	binary.BigEndian.PutUint64(spanID[:], rand.Uint64()|1)
	return traceparent(traceID, spanID, trace.FlagsSampled)
}

func traceparent(traceID trace.TraceID, spanID trace.SpanID, flags trace.TraceFlags) string {
	text := append(make([]byte, 0, 55), "00-"...)
	text = append(hex.AppendEncode(text, traceID[:]), '-')
	text = append(hex.AppendEncode(text, spanID[:]), '-')
	return string(hex.AppendEncode(text, []byte{byte(flags)}))
}
