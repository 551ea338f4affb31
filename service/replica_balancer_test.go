package service_test

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/zero/zero/internal/certs/certtest"
	"github.com/zero/zero/internal/testport"
	"github.com/zero/zero/service"
)

const (
	ejectionsMetric = "app_http_service_ejections_total"
	endpointsMetric = "app_http_service_endpoints"
)

// A replica answers 200 until it is given another handler.
type replica struct {
	*server
	handler atomic.Value
}

func (r *replica) setHandler(handler http.HandlerFunc) { r.handler.Store(handler) }

// startReplicas returns n replicas and their value of ENDPOINTS.
func startReplicas(t *testing.T, n int) ([]*replica, string) {
	replicas, addresses := make([]*replica, n), make([]string, n)
	for i := range replicas {
		r := new(replica)
		r.setHandler(answerOK)
		r.server = newServer(t, func(w http.ResponseWriter, request *http.Request) { r.handler.Load().(http.HandlerFunc)(w, request) })
		replicas[i], addresses[i] = r, r.address()
	}
	return replicas, strings.Join(addresses, ", ")
}

// newReplicas returns n replicas and a client whose base URL refuses connections.
func newReplicas(t *testing.T, n int, settings keys) ([]*replica, client) {
	replicas, endpoints := startReplicas(t, n)
	return replicas, newClient(t, "http://"+testport.Address(t), settings.with("ENDPOINTS", endpoints))
}

// getMany makes n GETs, one after another, and returns how many got a 200.
func (c client) getMany(t *testing.T, n int) (good int) {
	for range n {
		if viaVerbs(t.Context(), c, request{}).status == http.StatusOK {
			good++
		}
	}
	return good
}

// getUntil makes GETs, however they end, until something has happened.
func (c client) getUntil(t *testing.T, what string, happened func() bool) {
	t.Helper()
	waitUntil(t, what, func() bool { c.getMany(t, 1); return happened() })
}

// openStream begins a GET whose body is left unread.
func (c client) openStream(ctx context.Context, t *testing.T) *http.Response {
	t.Helper()
	response, err := c.Do(ctx, http.MethodGet, "/stream", nil, service.NoRetry(), service.Timeout(longWait))
	must(t, err)
	t.Cleanup(func() { response.Body.Close() })
	return response
}

// beginBody sends a 200's headers, and leaves the body to rest.
func beginBody(rest http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.(http.Flusher).Flush()
		rest(w, r)
	}
}

func TestEndpointsShareCallsUnderTheBaseURLsNameAndCredentials(t *testing.T) {
	eachEntryPoint(t, func(t *testing.T, send entryPoint) {
		ca := certtest.NewCA(t)
		var servers []*server
		for _, http2 := range []bool{false, true} {
			s := unstartedServer(t, answerOK)
			s.EnableHTTP2, s.TLS = http2, &tls.Config{Certificates: []tls.Certificate{ca.Issue(t, "replica", "localhost").Pair}}
			s.StartTLS()
			servers = append(servers, s)
		}
		base := strings.Replace(testport.Address(t), "127.0.0.1", "localhost", 1)
		c := newClient(t, "https://"+base+"/v1", nil,
			service.WithEndpoints(servers[0].address(), servers[1].address()), service.WithCAFile(ca.File), service.WithAPIKey("key"))
		for range 40 {
			send(t.Context(), c, request{path: "/a"}).wantStatus(t, 200)
		}
		for _, s := range servers {
			got := s.last(t)
			wantEqual(t, "the request", got.Host+got.Target+" "+got.Header.Get("X-Api-Key"), base+"/v1/a key")
		}
		wantEqual(t, "endpoints", c.metric(t, endpointsMetric), 2)
	})
}

func TestBusyEndpointIsPassedOverUntilItsStreamIsClosed(t *testing.T) {
	t.Parallel()
	replicas, c := newReplicas(t, 3, keys{})
	for _, r := range replicas {
		r.setHandler(beginBody(stall))
	}
	stream := c.openStream(t.Context(), t)
	var busy *replica
	for _, r := range replicas {
		if r.setHandler(answerOK); r.count() == 1 {
			busy = r
		}
	}
	wantEqual(t, "good calls", c.getMany(t, 40), 40)
	busy.wantCount(t, 1)
	stream.Body.Close()
	c.getUntil(t, "it gets calls again", func() bool { return busy.count() > 1 })
}

func TestRetryTakesAnEndpointThatTheCallHasNotTried(t *testing.T) {
	eachEntryPoint(t, func(t *testing.T, send entryPoint) {
		replicas, c := newReplicas(t, 4, keys{"MAX_RETRIES": "3", "RETRY_BASE_MS": "0", "CB_FAILURE_THRESHOLD": "0"})
		for _, r := range replicas {
			r.setHandler(answer503)
		}
		for calls := 1; calls <= 4; calls++ {
			send(t.Context(), c, request{}).wantStatus(t, 503)
			for _, r := range replicas {
				r.wantCount(t, calls)
			}
		}
	})
}

func TestPostMovesOnFromAnEndpointThatRefusesConnections(t *testing.T) {
	t.Parallel()
	s, dead := newServer(t, answerOK), testport.Address(t)
	c := newClient(t, s.URL, keys{"ENDPOINTS": dead + "," + s.address(), "MAX_RETRIES": "1", "RETRY_BASE_MS": "0"})
	for range 40 {
		viaVerbs(t.Context(), c, request{method: "POST", body: "1"}).wantStatus(t, 200)
	}
	s.wantCount(t, 40)
	if c.metric(t, "app_http_service_retries_total") == 0 {
		t.Error("the dead endpoint was never tried")
	}
}

func TestFiveFailuresInARowEjectAnEndpointForTenSeconds(t *testing.T) {
	t.Parallel()
	replicas, endpoints := startReplicas(t, 2)
	withFakeClock(t, func(t *testing.T) {
		c := newClient(t, "http://"+testport.Address(t), keys{"ENDPOINTS": endpoints, "CB_FAILURE_THRESHOLD": "1"})
		failing := replicas[0]
		failing.setHandler(inTurn(answer503, answer503, answer503, answer503, answer(404, ""), answer503))
		c.getUntil(t, "it is ejected", func() bool { return c.metric(t, ejectionsMetric) == 1 })
		failing.wantCount(t, 10)
		wantEqual(t, "endpoints", c.metric(t, endpointsMetric), 1)
		wantEqual[any](t, "the logged endpoint", c.lines(t, "ejected")[0]["endpoint"], failing.address())

		time.Sleep(10*time.Second - time.Nanosecond)
		wantEqual(t, "good calls while it is out", c.getMany(t, 20), 20)
		time.Sleep(time.Nanosecond)
		wantEqual(t, "good calls once it is back, still failing", c.getMany(t, 40), 39)
		wantEqual(t, "ejections", c.metric(t, ejectionsMetric), 2)

		failing.setHandler(answerOK)
		time.Sleep(10 * time.Second)
		c.getUntil(t, "it takes its share again", func() bool { return failing.count() > 20 })
		wantEqual(t, "endpoints", c.metric(t, endpointsMetric), 2)
		wantEqual(t, "trips", c.metric(t, "app_circuit_open_total"), 0)
	})
}

func TestLateSuccessDoesNotEndAnEjection(t *testing.T) {
	t.Parallel()
	replicas, c := newReplicas(t, 1, keys{"CB_FAILURE_THRESHOLD": "0"})
	gate := make(chan struct{})
	replicas[0].setHandler(inTurn(after(gate, answerOK), answer503))
	wait := together(1, func(int) { wantEqual(t, "good slow calls", c.getMany(t, 1), 1) })
	waitUntil(t, "the slow call arrives", func() bool { return replicas[0].count() == 1 })
	c.getMany(t, 5)
	close(gate)
	wait()
	wantEqual(t, "endpoints", c.metric(t, endpointsMetric), 0)
}

func TestCallsGoOnWhenEveryEndpointFails(t *testing.T) {
	t.Parallel()
	replicas, c := newReplicas(t, 2, keys{"CB_FAILURE_THRESHOLD": "0"})
	for _, r := range replicas {
		r.setHandler(answer503)
	}
	c.getMany(t, 30)
	wantEqual(t, "requests", replicas[0].count()+replicas[1].count(), 30)
	replicas[1].setHandler(answerOK)
	waitUntil(t, "the one that recovered is found", func() bool { return c.getMany(t, 1) == 1 })
	wantEqual(t, "good calls from then on", c.getMany(t, 20), 20)
}

func TestBreakerCountsOnlyFailuresThatEveryEndpointShares(t *testing.T) {
	t.Parallel()
	replicas, c := newReplicas(t, 3, keys{"CB_FAILURE_THRESHOLD": "2", "MAX_RETRIES": "9", "RETRY_BASE_MS": "0"})
	for _, r := range replicas {
		r.setHandler(answer503)
	}
	viaVerbs(t.Context(), c, request{}).wantStatus(t, 503)
	// The first two are not counted, the next two open it.
	wantEqual(t, "requests", replicas[0].count()+replicas[1].count()+replicas[2].count(), 4)
	viaVerbs(t.Context(), c, request{}).wantError(t, service.ErrCircuitOpen)
}

func TestServiceIsHealthyWhileAnyEndpointIs(t *testing.T) {
	t.Parallel()
	replicas, c := newReplicas(t, 3, keys{})
	check, _ := c.HealthCheck()
	replicas[0].setHandler(stall)
	replicas[1].setHandler(answer503)
	must(t, check(t.Context()))
	replicas[0].setHandler(answer503)
	replicas[2].setHandler(answer503)
	wantText(t, check(t.Context()), "503")
}

// A zone is a stand-in for DNS, with servers on 127.0.0.1 and 127.0.0.2.
type zone struct {
	client
	one, two *server
	answer   atomic.Value // addresses, "fail" or "hang"
	lookups  atomic.Int64
}

func newZone(t *testing.T) *zone {
	t.Parallel()
	z := &zone{one: newServer(t, answerOK), two: unstartedServer(t, answerOK)}
	_, port, _ := net.SplitHostPort(z.one.address())
	listener, err := net.Listen("tcp", "127.0.0.2:"+port)
	if err != nil {
		t.Skip("there is no second loopback address: ", err)
	}
	z.two.Listener.Close()
	z.two.Listener = listener
	z.two.Start()
	return z
}

// startClient makes the zone's client, whose look-ups give answer until that is changed.
func (z *zone) startClient(t *testing.T, answer string) {
	z.answer.Store(answer)
	z.client = newClient(t, strings.Replace(z.one.URL, "127.0.0.1", "localhost", 1), keys{"ENDPOINTS": "DNS", "TIMEOUT_MS": "60000"})
	z.UseLookup(func(ctx context.Context, host string) ([]string, error) {
		wantEqual(t, "the name looked up", host, "localhost")
		answer := z.answer.Load().(string)
		z.lookups.Add(1)
		switch answer {
		case "hang":
			<-ctx.Done()
			fallthrough
		case "fail":
			return nil, errors.New("no answer")
		}
		time.Sleep(10 * time.Millisecond) // long enough for a call that did not wait to show
		return strings.Fields(answer), nil
	})
}

func TestDNSEndpointsFollowTheName(t *testing.T) {
	z := newZone(t)
	withFakeClock(t, func(t *testing.T) {
		z.startClient(t, "127.0.0.2 127.0.0.2")
		together(10, func(int) { z.getMany(t, 1) })()
		z.two.wantCount(t, 10)
		wantEqual(t, "look-ups", z.lookups.Load(), 1)
		wantEqual(t, "endpoints", z.metric(t, endpointsMetric), 1)
		wantEqual(t, "Host", "http://"+z.two.last(t).Host, z.url)

		conns := z.two.conns.Load()
		z.answer.Store("127.0.0.1 127.0.0.2")
		time.Sleep(5 * time.Second)
		z.getUntil(t, "the new address gets calls", func() bool { return z.one.count() > 10 })
		wantEqual(t, "connections to the address that stayed", z.two.conns.Load(), conns)
	})
}

func TestIdleClientDoesNotCallAnAddressThatHasGone(t *testing.T) {
	z := newZone(t)
	withFakeClock(t, func(t *testing.T) {
		z.startClient(t, "127.0.0.1")
		z.getMany(t, 1)
		z.answer.Store("127.0.0.2")
		time.Sleep(time.Minute)
		z.getMany(t, 1)
		z.one.wantCount(t, 1)
		z.two.wantCount(t, 1)
	})
}

func TestDNSOutageKeepsTheLastAddresses(t *testing.T) {
	z := newZone(t)
	withFakeClock(t, func(t *testing.T) {
		z.startClient(t, "127.0.0.2")
		z.getMany(t, 1)
		for i, trouble := range []string{"fail", "", "hang"} {
			z.answer.Store(trouble)
			time.Sleep(5 * time.Second)
			wantEqual(t, "good calls", z.getMany(t, 20), 20)
			waitUntil(t, "the name is looked up again", func() bool { return z.lookups.Load() > int64(i+1) })
		}
		z.one.wantCount(t, 0)
		if len(z.lines(t, "could not look up")) < 2 {
			t.Errorf("the failures were not logged:\n%s", z.logs())
		}
	})
}

func TestBaseURLIsDialledWhileTheFirstLookupHangs(t *testing.T) {
	z := newZone(t)
	z.startClient(t, "hang")
	ctx, cancel := context.WithTimeout(t.Context(), longWait)
	defer cancel()
	for range 30 { // too many for each to wait its own second
		viaVerbs(ctx, z.client, request{}).wantStatus(t, 200)
	}
	z.one.wantCount(t, 30)
}
