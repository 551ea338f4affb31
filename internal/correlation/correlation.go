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

	"github.com/zero/zero/internal/header"
)

// Header is X-Correlation-ID as an http.Header spells it.
const Header = "X-Correlation-Id"

const maxIDLength = 128

// Key is the context key of a *Scope.
type Key struct{}

// A Scope belongs to one request or job. It is safe for concurrent use.
type Scope struct {
	ID string

	authorization, apiKey string // the request's

	inbound http.Header // the request's headers, if they hold a trace context or baggage
	once    sync.Once
	trace   Trace
}

// Trace holds the values of the W3C headers.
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
		scope.inbound, scope.authorization, scope.apiKey = outer.inbound, outer.authorization, outer.apiKey
	}
	return context.WithValue(ctx, Key{}, scope)
}

// Adopt fills s from a request's headers, with a new ID if they have none.
func (s *Scope) Adopt(h http.Header) {
	s.ID = validOrNewID(header.First(h[Header]))
	s.authorization, s.apiKey = header.First(h["Authorization"]), header.First(h["X-Api-Key"])
	if parent, baggage := h["Traceparent"], h["Baggage"]; parent != nil || baggage != nil {
		// A copy, because the handler may change its request's headers while a call reads these.
		s.inbound = http.Header{"Traceparent": parent, "Tracestate": h["Tracestate"], "Baggage": baggage}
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
	var id uuid.UUID
	binary.LittleEndian.PutUint64(id[:8], rand.Uint64())
	binary.LittleEndian.PutUint64(id[8:], rand.Uint64())
	return copy(p, id[:]), nil
}

// Trace returns the request's trace context, to send on. It has no Parent unless
// the request had a valid one. Requests that call nobody never pay for it.
func (s *Scope) Trace() Trace {
	if s.inbound != nil {
		s.once.Do(func() {
			s.trace = TraceOf(trace.SpanContextFromContext(
				propagation.TraceContext{}.Extract(context.Background(), propagation.HeaderCarrier(s.inbound))))
			s.trace.Baggage = strings.Join(s.inbound["Baggage"], ",")
		})
	}
	return s.trace
}

// Authorization returns that header of the request, for a service that is set to forward it.
func (s *Scope) Authorization() string { return s.authorization }

// IsInboundCredential reports whether a header's value holds the Authorization
// or X-Api-Key that the request came with, under any scheme.
func (s *Scope) IsInboundCredential(value string) bool {
	secret := withoutScheme(value)
	return secret != "" && (secret == withoutScheme(s.authorization) || secret == withoutScheme(s.apiKey))
}

func withoutScheme(credential string) string {
	return credential[strings.LastIndexByte(credential, ' ')+1:]
}

// TraceOf returns the headers that make span the parent of a call. They are
// empty if span is not valid.
func TraceOf(span trace.SpanContext) Trace {
	if !span.IsValid() {
		return Trace{}
	}
	return Trace{Parent: traceparent(span.TraceID(), span.SpanID(), span.TraceFlags()), State: span.TraceState().String()}
}

func traceparent(traceID trace.TraceID, spanID trace.SpanID, flags trace.TraceFlags) string {
	text := append(make([]byte, 0, 55), "00-"...)
	text = append(hex.AppendEncode(text, traceID[:]), '-')
	text = append(hex.AppendEncode(text, spanID[:]), '-')
	return string(hex.AppendEncode(text, []byte{byte(flags)}))
}
