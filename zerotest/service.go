package zerotest

import (
	"cmp"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/zero/zero/health"
	"github.com/zero/zero/internal/header"
)

// A Service is a fake downstream on a loopback port. A request that it has no
// script for gets 501 and fails the test, unless it is a health probe.
type Service struct {
	// URL is the base URL to register.
	URL string

	t        testing.TB
	mu       sync.Mutex
	mux      *http.ServeMux
	scripts  map[string][]Reply
	requests []Request
}

// A Reply is what a [Service] does with one request.
type Reply struct {
	Status int // 200 if zero
	Header http.Header
	Body   any           // nil, a string or []byte sent as it is, or a value sent as JSON
	Delay  time.Duration // before anything else
	Fault  Fault
}

// A Fault is a way to fail below the level of HTTP.
type Fault int

const (
	// HangUp closes the connection without a response.
	HangUp Fault = iota + 1
	// Stall sends nothing until the caller gives up.
	Stall
	// CutBody closes the connection halfway through the body.
	CutBody
)

// A Request is one that a [Service] received.
type Request struct {
	Method string
	Path   string // as it was sent, escapes and all
	Query  url.Values
	Header http.Header
	Body   string
}

// NewService starts a Service with no scripts. [App.FakeService] also registers it.
func NewService(t testing.TB) *Service {
	s := &Service{t: t, mux: http.NewServeMux(), scripts: map[string][]Reply{}}
	server := httptest.NewServer(http.HandlerFunc(s.serve))
	t.Cleanup(server.Close)
	s.URL = server.URL
	return s
}

// On scripts the requests that match pattern, which is an http.ServeMux's such
// as "GET /users/{id}". They get the responses in turn, and the last from then
// on. Another On for the same pattern replaces its script.
func (s *Service) On(pattern string, first Reply, rest ...Reply) {
	s.t.Helper()
	script := append([]Reply{first}, rest...)
	for i := range script {
		script[i].Body = encode(s.t, script[i].Body)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.scripts[pattern] == nil {
		s.mux.Handle(pattern, http.NotFoundHandler()) // the mux only matches
	}
	s.scripts[pattern] = script
}

// Requests returns what the Service has received, in order, health probes aside.
func (s *Service) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

func (s *Service) serve(w http.ResponseWriter, r *http.Request) {
	scripted := s.take(r)
	wait := time.After(scripted.Delay)
	if scripted.Fault == Stall {
		wait = nil
	}
	select {
	case <-wait:
	case <-r.Context().Done():
		scripted.Fault = HangUp
	case <-s.t.Context().Done():
		scripted.Fault = HangUp
	}
	if scripted.Fault == HangUp {
		panic(http.ErrAbortHandler)
	}

	body, _ := scripted.Body.([]byte)
	w.Header().Set("Content-Type", "application/json")
	maps.Copy(w.Header(), scripted.Header.Clone())
	if scripted.Fault == CutBody {
		w.Header().Set("Content-Length", strconv.Itoa(max(len(body), 1)))
		body = body[:len(body)/2] // net/http closes the connection of a response that falls short
	}
	w.WriteHeader(cmp.Or(scripted.Status, http.StatusOK))
	_, _ = w.Write(body)
}

// take records r and moves its script on.
func (s *Service) take(r *http.Request) Reply {
	body, _ := io.ReadAll(r.Body) // a cut body is recorded as far as it came
	s.mu.Lock()
	defer s.mu.Unlock()
	probe := r.Header.Get(header.Probe) != ""
	if !probe {
		s.requests = append(s.requests, Request{r.Method, r.URL.EscapedPath(), r.URL.Query(), r.Header.Clone(), string(body)})
	}
	_, pattern := s.mux.Handler(r)
	script := s.scripts[pattern]
	switch {
	case len(script) > 1:
		s.scripts[pattern] = script[1:]
	case script == nil && probe && r.URL.Path == health.ReadyPath:
		return Reply{}
	case script == nil:
		s.t.Errorf("the fake service has no script for %s %s", r.Method, r.URL.EscapedPath())
		return Reply{Status: http.StatusNotImplemented}
	}
	return script[0]
}
