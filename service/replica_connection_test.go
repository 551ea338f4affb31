package service_test

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/zero/zero/internal/certs/certtest"
	"github.com/zero/zero/service"
)

func eachProtocol(t *testing.T, test func(t *testing.T, ca *certtest.CA, http2 bool)) {
	t.Parallel()
	for name, http2 := range map[string]bool{"HTTP1": false, "HTTP2": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, certtest.NewCA(t), http2)
		})
	}
}

// A tcpRelay joins each new connection to its current target.
type tcpRelay struct {
	url    string
	target atomic.Pointer[server]
	// generation, when raised, makes the connections made so far lose all that they are sent.
	generation atomic.Int64
	open       atomic.Int64
}

func newTCPRelay(t *testing.T, target *server) *tcpRelay {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	r := &tcpRelay{url: "https://" + listener.Addr().String()}
	r.target.Store(target)
	var workers sync.WaitGroup
	workers.Go(func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			workers.Go(func() { r.join(near) })
		}
	})
	t.Cleanup(func() { listener.Close(); workers.Wait() })
	return r
}

func (r *tcpRelay) join(near net.Conn) {
	defer near.Close()
	far, err := net.Dial("tcp", r.target.Load().address())
	if err != nil {
		return
	}
	r.open.Add(1)
	defer r.open.Add(-1)
	generation, ends := r.generation.Load(), [2]net.Conn{near, far}
	together(2, func(i int) {
		defer ends[1-i].Close()
		chunk := make([]byte, 32<<10)
		for n, err := ends[i].Read(chunk); err == nil; n, err = ends[i].Read(chunk) {
			if r.generation.Load() == generation {
				_, _ = ends[1-i].Write(chunk[:n]) // the other direction sees the failure
			}
		}
	})()
}

func TestTrafficMovesWithinTheConnectionAgeAndNoCallFails(t *testing.T) {
	const age = 200 * time.Millisecond
	eachProtocol(t, func(t *testing.T, ca *certtest.CA, http2 bool) {
		gate := make(chan struct{})
		a := newTLSServer(t, ca, http2, inTurn(beginBody(after(gate, answerOK)), answerOK))
		b := newTLSServer(t, ca, http2, answerOK)
		relay := newTCPRelay(t, a)
		c := newClient(t, relay.url, keys{"TLS_CA_FILE": ca.File}, service.WithMaxConnAge(age))
		stream := c.openStream(t.Context(), t)

		postFor := func(d time.Duration) {
			together(3, func(int) {
				for start := time.Now(); time.Since(start) < d; {
					viaVerbs(t.Context(), c, request{method: "POST", body: "1"}).wantStatus(t, 200)
				}
			})()
		}
		postFor(age / 2)
		relay.target.Store(b)
		postFor(age)
		before := a.count()
		postFor(age / 2)
		a.wantCount(t, before)

		close(gate)
		wantEqual(t, "the stream, older than the limit", outcomeOf(stream, nil).body, `{"ok":true}`)
		wantEqual(t, "HTTP/2", b.last(t).Proto == "HTTP/2.0", http2)
		c.Close()
		waitUntil(t, "every connection is closed", func() bool { return relay.open.Load() == 0 })
		if dials := c.metric(t, "app_http_service_dials_total"); dials < 2 {
			t.Errorf("counted %v dials", dials)
		}
	})
}

func TestSilentHTTP2ConnectionIsDroppedAndRedialled(t *testing.T) {
	t.Parallel()
	ca := certtest.NewCA(t)
	relay := newTCPRelay(t, newTLSServer(t, ca, true, answerOK))
	c := newClient(t, relay.url, keys{"TIMEOUT_MS": "3000", "TLS_CA_FILE": ca.File})
	viaVerbs(t.Context(), c, request{}).wantStatus(t, 200)
	relay.generation.Add(1)
	// It takes two timeouts, 6 s. With the defaults it would take 15 s, and outlast this call.
	err := c.Get(t.Context(), "/", nil, service.Timeout(12*time.Second))
	if err == nil || errors.Is(err, service.ErrTimeout) {
		t.Fatalf("got error %v, want the loss of the connection", err)
	}
	viaVerbs(t.Context(), c, request{}).wantStatus(t, 200)
}

// newMutualServer answers with the name in the client's certificate, which ca must have issued.
func newMutualServer(t *testing.T, ca *certtest.CA, http2 bool) *server {
	s := unstartedServer(t, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.TLS.PeerCertificates[0].Subject.CommonName)
	})
	s.EnableHTTP2 = http2
	s.TLS = &tls.Config{Certificates: []tls.Certificate{ca.Issue(t, "server").Pair}, ClientCAs: ca.Pool, ClientAuth: tls.RequireAndVerifyClientCert}
	s.StartTLS()
	return s
}

func TestServerOutsideThePrivateCAIsRefusedAndNotRetried(t *testing.T) {
	eachProtocol(t, func(t *testing.T, ca *certtest.CA, http2 bool) {
		s := newTLSServer(t, ca, http2, answerOK)
		for _, file := range []string{"", certtest.NewCA(t).File} {
			c := newClient(t, s.URL, keys{"TLS_CA_FILE": file, "MAX_RETRIES": "3"})
			wantText(t, viaVerbs(t.Context(), c, request{}).err, "unknown authority")
			wantEqual(t, "retries", c.metric(t, "app_http_service_retries_total"), 0)
		}
		s.wantCount(t, 0)
	})
}

func TestMissingClientCertificateIsNamedAndNotRetried(t *testing.T) {
	eachProtocol(t, func(t *testing.T, ca *certtest.CA, http2 bool) {
		c := newClient(t, newMutualServer(t, ca, http2).URL, keys{"TLS_CA_FILE": ca.File, "MAX_RETRIES": "3"})
		wantText(t, viaVerbs(t.Context(), c, request{}).err, "certificate required")
		wantEqual(t, "retries", c.metric(t, "app_http_service_retries_total"), 0)
	})
}

func TestServersOwnTroubleInAHandshakeIsRetried(t *testing.T) {
	t.Parallel()
	ca, s := certtest.NewCA(t), unstartedServer(t, answerOK)
	var handshakes atomic.Int64
	s.TLS = &tls.Config{
		Certificates: []tls.Certificate{ca.Issue(t, "server").Pair},
		GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
			if handshakes.Add(1) == 1 {
				return nil, errors.New("not ready")
			}
			return nil, nil
		},
	}
	s.StartTLS()
	c := newClient(t, s.URL, keys{"TLS_CA_FILE": ca.File, "MAX_RETRIES": "1", "RETRY_BASE_MS": "0"})
	viaVerbs(t.Context(), c, request{method: "POST"}).wantStatus(t, 200)
	s.wantCount(t, 1)
}

func TestRenewedClientCertificateIsPickedUpAndABrokenOneIsNot(t *testing.T) {
	eachProtocol(t, func(t *testing.T, ca *certtest.CA, http2 bool) {
		leaf := ca.Issue(t, "first")
		c := newClient(t, newMutualServer(t, ca, http2).URL, keys{"TLS_CA_FILE": ca.File, "TLS_CERT_FILE": leaf.CertFile, "TLS_KEY_FILE": leaf.KeyFile})
		name := func() string {
			got := viaDo(t.Context(), c, request{})
			must(t, got.err)
			return got.body
		}
		wantEqual(t, "the name", name(), "first")
		must(t, os.WriteFile(leaf.KeyFile, []byte("half written"), 0o600))
		waitUntil(t, "the broken file is counted", func() bool {
			return name() == "first" && c.metric(t, "app_http_service_certificate_errors_total") == 1
		})
		ca.Issue(t, "second").Overwrite(t, leaf)
		waitUntil(t, "the new certificate is shown", func() bool { return name() == "second" })
	})
}

func TestRenewedCAIsPickedUp(t *testing.T) {
	t.Parallel()
	old, renewed := certtest.NewCA(t), certtest.NewCA(t)
	c := newClient(t, newTLSServer(t, renewed, false, answerOK).URL, keys{"TLS_CA_FILE": old.File, "CB_FAILURE_THRESHOLD": "0"})
	wantEqual(t, "good calls", c.getMany(t, 1), 0)
	must(t, os.Rename(renewed.File, old.File))
	waitUntil(t, "the server is trusted", func() bool { return c.getMany(t, 1) == 1 })
}

func TestHostThatARedirectNamesNeverSeesTheClientCertificate(t *testing.T) {
	t.Parallel()
	ca := certtest.NewCA(t)
	other := unstartedServer(t, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, len(r.TLS.PeerCertificates)) })
	other.TLS = &tls.Config{Certificates: []tls.Certificate{ca.Issue(t, "other").Pair}, ClientAuth: tls.RequestClientCert}
	other.StartTLS()
	origin, leaf := newTLSServer(t, ca, false, answer(302, "", "Location", other.URL)), ca.Issue(t, "client")
	c := newClient(t, origin.URL, nil, service.WithCAFile(ca.File), service.WithClientCertificate(leaf.CertFile, leaf.KeyFile))
	wantEqual(t, "certificates shown", viaDo(t.Context(), c, request{}).body, "0")
}

func TestTheTokenEndpointIsTrustedByThePrivateCAAndSeesTheClientCertificate(t *testing.T) {
	t.Parallel()
	ca := certtest.NewCA(t)
	issuer := unstartedServer(t, issueTokens("3600"))
	issuer.TLS = &tls.Config{Certificates: []tls.Certificate{ca.Issue(t, "issuer").Pair}, ClientCAs: ca.Pool, ClientAuth: tls.RequireAndVerifyClientCert}
	issuer.StartTLS()
	s, leaf := newTLSServer(t, ca, false, answerOK), ca.Issue(t, "client")
	c := newClient(t, s.URL, nil, oauthAt(issuer), service.WithCAFile(ca.File), service.WithClientCertificate(leaf.CertFile, leaf.KeyFile))
	must(t, c.Get(t.Context(), "/", nil))
	wantEqual(t, "the token", s.lastToken(t), "t1")
}
