package service_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/zero/zero/internal/certs/certtest"
	"github.com/zero/zero/internal/testport"
	"github.com/zero/zero/service"
)

const (
	faultCallers       = 8
	faultCalls         = 40 * faultCallers
	faultMaxConcurrent = 6
	faultRate          = 25
	faultWindow        = 100 * time.Millisecond
	faultRetryPercent  = 20
)

// A faultRun is calls to three replicas that fail at random, with every policy on.
// Its seed fixes each call and the fault of each attempt, though not their order.
type faultRun struct {
	client
	t     *testing.T
	seed  uint64
	scale time.Duration // multiplies timeouts and deadlines

	attempts, executed [faultCalls]atomic.Int64
	requests, open     atomic.Int64
	good               atomic.Int64
}

func TestAllPoliciesTogetherKeepTheirPromisesUnderRandomFaults(t *testing.T) {
	for seed, protocol := range []string{"HTTP", "HTTPS", "HTTP2"} {
		t.Run(protocol, func(t *testing.T) {
			t.Parallel()
			retryIfStalled(t, func(scale time.Duration) error {
				s, start := newFaultRun(t, uint64(seed), protocol, scale), time.Now()
				together(faultCallers, func(caller int) {
					for id := caller; id < faultCalls; id += faultCallers {
						s.call(id)
					}
				})()
				defer s.checkNothingLeaked()
				return s.checkLimits(time.Since(start))
			})
		})
	}
}

func newFaultRun(t *testing.T, seed uint64, protocol string, scale time.Duration) *faultRun {
	s, ca := &faultRun{t: t, seed: seed, scale: scale}, certtest.NewCA(t)
	settings := keys{
		"TIMEOUT_MS": millis(scale * 150 * time.Millisecond), "HEDGE_AFTER_MS": "10", "MAX_CONN_AGE_MS": "700",
		"MAX_RETRIES": "3", "RETRY_BACKOFF": "exponential", "RETRY_BASE_MS": "2", "RETRY_MAX_WAIT_MS": "10",
		"CB_FAILURE_THRESHOLD": "2", "CB_COOLDOWN_MS": "10", "RATE_LIMIT_WAIT_MS": "80",
	}
	var url string
	var endpoints []string
	for range 3 {
		replica := unstartedServer(t, s.serve)
		replica.Config.ConnState = func(_ net.Conn, state http.ConnState) {
			s.open.Add(map[http.ConnState]int64{http.StateNew: 1, http.StateClosed: -1}[state])
		}
		if protocol == "HTTP" {
			replica.Start()
		} else {
			replica.EnableHTTP2, replica.TLS = protocol == "HTTP2", &tls.Config{Certificates: []tls.Certificate{ca.Issue(t, "server").Pair}}
			replica.StartTLS()
			settings["TLS_CA_FILE"] = ca.File
		}
		url, endpoints = replica.URL, append(endpoints, replica.address())
	}
	tokens := newServer(t, answer(200, `{"access_token":"t","token_type":"Bearer","expires_in":3600}`, "Content-Type", "application/json"))
	s.client = newClient(t, url, settings,
		service.WithEndpoints(append(endpoints, testport.Address(t))...), service.WithOAuth(tokens.URL, "id", "secret"),
		service.WithMaxConcurrent(faultMaxConcurrent), service.WithRetryBudget(faultRetryPercent),
		service.WithRateLimit(faultRate), service.WithRateLimitWindow(faultWindow))
	return s
}

func (s *faultRun) serve(w http.ResponseWriter, r *http.Request) {
	name := r.URL.Path[1:]
	id, err := strconv.Atoi(name)
	if err != nil {
		beginBody(stall)(w, r)
		return
	}
	s.requests.Add(1)
	if inFlight := s.metric(s.t, "app_http_service_in_flight"); inFlight > faultMaxConcurrent {
		s.t.Errorf("%v attempts are in flight", inFlight)
	}
	if body, _ := io.ReadAll(r.Body); len(body) == int(r.ContentLength) && len(body) > 0 && strings.TrimSpace(string(body)) != name {
		s.t.Errorf("call %d came with the body %.20q", id, body)
	}
	random := rand.New(rand.NewPCG(s.seed<<32|uint64(s.attempts[id].Add(1)), uint64(id)))
	good := answer(200, name)
	faults := []http.HandlerFunc{
		answer(401, ""), answer503, answer(429, "", "Retry-After", "0"), hangUp, stall, beginBody(hangUp), beginBody(stall),
		answer(200, name, "Connection", "close"), delayed(20*time.Millisecond, good), delayed(20*time.Millisecond, answer503),
	}
	fault := random.IntN(3 * len(faults))
	if fault != 0 && r.Method == http.MethodPost && s.executed[id].Add(1) > 1 { // a 401 does nothing
		s.t.Errorf("POST %d was delivered twice", id)
	}
	if fault < len(faults) {
		good = faults[fault]
	}
	good(w, r)
}

func (s *faultRun) call(id int) {
	random := rand.New(rand.NewPCG(s.seed<<32, uint64(id)))
	upTo := func(d time.Duration) time.Duration { return time.Duration(random.Int64N(int64(d))) }
	deadline := time.Now().Add(upTo(s.scale * 400 * time.Millisecond))
	ctx, cancel := context.WithDeadline(s.t.Context(), deadline)
	defer cancel()
	if random.IntN(6) == 0 {
		defer time.AfterFunc(upTo(20*time.Millisecond), cancel).Stop()
	}
	name := strconv.Itoa(id)
	r := request{method: []string{"GET", "GET", "POST", "PUT"}[random.IntN(4)], path: "/" + name}
	if r.method != "GET" {
		r.body = name + strings.Repeat(" ", random.IntN(2)*40<<10) // small and large take different paths
	}

	var got outcome
	switch way := random.IntN(5); way {
	case 0: // only the deadline can end a stall, and the body cannot be replayed
		got = outcomeOf(s.Do(ctx, r.method, r.path, io.MultiReader(strings.NewReader(r.body)), service.Timeout(4*longWait)))
	case 1: // the response is abandoned, neither read nor closed
		_, got.err = s.Do(ctx, r.method, r.path, strings.NewReader(r.body))
	default:
		got = []entryPoint{viaVerbs, viaDo, viaHTTPClient}[way-2](ctx, s.client, r)
	}
	if late := time.Since(deadline); late > longWait { // far short of the timeout that would end it instead
		s.t.Errorf("call %d ended %v after its deadline", id, late)
	}
	if got.err == nil && got.status == http.StatusOK {
		s.good.Add(1)
		wantEqual(s.t, "the response to call "+name, got.body, name)
	}
	if errors.Is(got.err, service.ErrOverloaded) || errors.Is(got.err, service.ErrCircuitOpen) || errors.Is(got.err, service.ErrToken) {
		time.Sleep(20 * time.Millisecond) // or one refused caller would spend all its calls at once
	}
}

// checkLimits returns an error if the run was too slow to reach a policy.
func (s *faultRun) checkLimits(took time.Duration) (err error) {
	floors := 10 * (1 + int(took/(9*time.Second)))
	for what, count := range map[string][2]int{
		"requests":   {int(s.requests.Load()), faultRate * int(1+took/faultWindow)},
		"retries":    {int(s.metric(s.t, "app_http_service_retries_total")), faultCalls*faultRetryPercent/100 + floors},
		"hedges":     {int(s.metric(s.t, hedgesMetric)), faultCalls/10 + floors},
		"good calls": {int(s.good.Load()), faultCalls},
	} {
		if count[0] > count[1] {
			s.t.Errorf("%d %s, want at most %d", count[0], what, count[1])
		} else if count[0] == 0 {
			err = fmt.Errorf("there were no %s", what)
		}
	}
	return err
}

// checkNothingLeaked leaves goroutines to TestMain.
func (s *faultRun) checkNothingLeaked() {
	waitUntil(s.t, "no endpoint counts as busy", func() bool { return !s.EndpointsBusy() })
	ctx, cancel := context.WithCancel(s.t.Context())
	defer cancel()
	held, last := 0, error(nil)
	waitUntil(s.t, "every place is taken anew", func() bool {
		if _, last = s.Do(ctx, "GET", "/stream", nil, service.NoRetry(), service.Timeout(longWait)); last == nil {
			held++
		}
		return held >= faultMaxConcurrent && last != nil
	})
	if held != faultMaxConcurrent || !errors.Is(last, service.ErrOverloaded) {
		s.t.Errorf("%d streams opened, and then came %v", held, last)
	}
	cancel()
	s.Close()
	waitUntil(s.t, "every connection is closed", func() bool { return s.open.Load() == 0 })
}
