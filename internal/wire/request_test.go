package wire

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"reflect"
	"strings"
	"testing"
)

func TestRequestArrivesAsItWasGiven(t *testing.T) {
	eachRoute(t, func(b *fixture) {
		r := b.post(Field{"User-Agent", "zero"}, Field{"Idempotency-Key", "7"}, Field{"Tag", "b"}, Field{"Tag", "é\ta"})
		r.Target = "/a%2Fb/?q=%20&q"
		wait := b.begin(r)
		p := b.accept()
		got := p.head()
		body, err := io.ReadAll(got.Body)
		must(b, err)
		want := http.Header{"User-Agent": {"zero"}, "Idempotency-Key": {"7"}, "Tag": {"b", "é\ta"}, "Content-Length": {"6"}}
		if got.RequestURI != r.Target || got.Host != b.origin.Host || !reflect.DeepEqual(got.Header, want) || string(body) != "charge" {
			b.Errorf("the server got %s of %s with %v and %q", got.RequestURI, got.Host, got.Header, body)
		}
		p.say(ok("a"))
		response := wait()
		must(b, response.err)
		if _, direct := response.Body.(*directBody); direct != b.direct {
			b.Errorf("the response came through %T", response.Body)
		}
		b.wantResponse(response.readBody(), 200, "a")
	})
}

func TestUnusualRequestsAreFramedByNetHTTP(t *testing.T) {
	eachRoute(t, func(b *fixture) {
		b.serve(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			fmt.Fprint(w, strings.TrimPrefix(r.Host, b.origin.Host), ":", len(body), r.Trailer.Get("Sum"))
		})
		large, streamed, traced, heard := b.post(), b.request(http.MethodPut), b.post(), false
		large.Body = make([]byte, MaxDirectBody+1)
		streamed.Stream, streamed.Trailer = io.NopCloser(strings.NewReader("abc")), http.Header{"Sum": {"!"}}
		traced.Context = httptrace.WithClientTrace(b.Context(), &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { heard = true }})
		for r, want := range map[*Request]string{
			large: ":32769", streamed: ":3!", traced: ":6",
			b.post(Field{"Host", "other"}):                "other:6",
			b.post(Field{"Content-Length", "1"}):          ":6",
			b.post(Field{"Transfer-Encoding", "chunked"}): ":6",
			b.post(Field{"Expect", "100-continue"}):       ":6",
		} {
			b.wantResponse(b.fetch(r)(), 200, want)
		}
		if !heard {
			b.Error("the caller's httptrace hook was not called")
		}
	})
}

func TestValidateRefusesWhatCouldBreakOut(t *testing.T) {
	t.Parallel()
	for _, r := range []Request{
		{Method: "", Target: "/"},
		{Method: "GET /secret", Target: "/"},
		{Method: "GET", Target: "secret"},
		{Method: "GET", Target: "/secret HTTP/1.0"},
		{Method: "GET", Target: "/secret\r\nA:b"},
		{Method: "GET", Target: "/", Header: []Field{{"", "secret"}}},
		{Method: "GET", Target: "/", Header: []Field{{"secret: b\r\nA", "c"}}},
		{Method: "GET", Target: "/", Header: []Field{{"A", "secret\r\nB: c"}}},
		{Method: "GET", Target: "/", Header: []Field{{"A", "secret\n"}}},
		{Method: "GET", Target: "/", Header: []Field{{"A", "secret\x00"}}},
	} {
		if err := r.Validate(); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q %q %q: got error %v", r.Method, r.Target, r.Header, err)
		}
	}
}

func TestAddressIsDialledForTheOriginsName(t *testing.T) {
	eachRoute(t, func(b *fixture) {
		options := b.transport.options
		options.Address, b.origin.Host = b.origin.Host, "localhost"
		options.Proxy = func(*url.URL) (*url.URL, error) { return nil, errors.New("a proxy was sought") }
		b.use(options)
		b.serve(func(w http.ResponseWriter, r *http.Request) {
			if r.TLS == nil || r.TLS.ServerName == r.Host {
				fmt.Fprint(w, r.Host)
			}
		})
		b.wantResponse(b.fetch(b.post())(), 200, "localhost")
	})
}

func TestUntrustedServerIsSentNothing(t *testing.T) {
	t.Parallel()
	for _, direct := range []bool{true, false} {
		b := newFixture(t, route{direct: direct, secure: true, protocol: "http/1.1"})
		b.serve(func(http.ResponseWriter, *http.Request) { t.Error("the server got a request") })
		stranger, misnamed := b.transport.options, b.transport.options
		stranger.TLS = nil
		misnamed.Address, misnamed.Origin = b.origin.Host, &url.URL{Scheme: "https", Host: "127.0.0.2"}
		for _, options := range []Options{stranger, misnamed} {
			b.use(options)
			b.origin = options.Origin
			err := b.fetch(b.post())().err
			b.wantError(err, ErrUnsent)
			if _, ok := errors.AsType[*tls.CertificateVerificationError](err); !ok {
				t.Errorf("got error %v, want one about the certificate", err)
			}
		}
	}
}

func TestProxyGetsTheRequest(t *testing.T) {
	t.Parallel()
	b := newFixture(t, route{direct: true})
	origin, options := newFixture(t, route{}).origin, b.transport.options
	proxy := b.origin
	b.origin, options.Origin, options.Proxy = origin, origin, func(*url.URL) (*url.URL, error) { return proxy, nil }
	b.use(options)
	b.serve(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.RequestURI) })
	b.wantResponse(b.fetch(b.post())(), 200, origin.String()+"/")
}

func FuzzWrittenRequestReadsBackAsOneRequest(f *testing.F) {
	f.Add("GET", "/a?b=c", "Accept", "*/*", []byte(nil))
	f.Add("POST", "/", "A", " b\t", []byte("GET / HTTP/1.1\r\n\r\n"))
	f.Add("PUT", "//a", "content-length", "1", []byte("ab"))
	f.Add("GET", "/%zz", "Pragma", "no-cache", []byte("a"))
	f.Add("GET", "/", "A", "b\r\nC: d", []byte(nil))
	f.Fuzz(func(t *testing.T, method, target, name, value string, body []byte) {
		name = http.CanonicalHeaderKey(name)
		r := &Request{Context: context.Background(), Method: method, Origin: &url.URL{Host: "host"}, Target: target, Header: []Field{{name, value}}, Body: body}
		if _, err := url.ParseRequestURI(target); err != nil || r.Validate() != nil || !r.canSendDirect() {
			return
		}
		text := bufio.NewReader(bytes.NewReader(r.appendTo(nil)))
		got, err := http.ReadRequest(text)
		must(t, err)
		gotBody, err := io.ReadAll(got.Body)
		must(t, err)
		rest, _ := io.ReadAll(text)
		if name == "Pragma" {
			got.Header.Del("Cache-Control") // ReadRequest's own addition
		}
		got.Header.Del("Content-Length")
		if got.Method != method || got.RequestURI != target || got.Host != "host" || !bytes.Equal(gotBody, body) || len(rest) > 0 ||
			!reflect.DeepEqual(got.Header, http.Header{name: {strings.Trim(value, " \t")}}) {
			t.Errorf("read back %q %q %q %q, and then %q", got.Method, got.RequestURI, got.Header, gotBody, rest)
		}
	})
}

func FuzzBothPathsReadAResponseAlike(f *testing.F) {
	for _, text := range stalls {
		f.Add(text, false)
	}
	f.Add(ok("a")+ok("b"), true)
	f.Add(chunkedHead+"1\r\na\r\n0\r\nSum: 1\r\n\r\n", false)
	f.Add("HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 204 \r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n", false)
	f.Add("HTTP/1.1 101 \r\n\r\n", false)
	f.Add("HTTP/1.1 000 \r\n\r\na", false)
	f.Fuzz(func(t *testing.T, text string, head bool) {
		var outcomes [2]string
		for i := range outcomes {
			b := newFixture(t, route{direct: i == 0})
			r := b.request(http.MethodGet)
			if head {
				r.Method = http.MethodHead
			}
			wait := b.fetch(r)
			b.accept().answer(text).Close()
			if got := wait(); got.Response != nil {
				outcomes[i] = fmt.Sprintf("%q %q %d %q %q, failed: %t", got.Status, got.Header, got.ContentLength, got.body, got.Trailer, got.err != nil)
			}
		}
		if outcomes[0] != outcomes[1] {
			t.Errorf("direct:   %s\nstandard: %s", cmp.Or(outcomes[0], "an error"), cmp.Or(outcomes[1], "an error"))
		}
	})
}

func TestHTTPTransportNeverReadsTheCallersBody(t *testing.T) {
	body := []byte("first")
	request := newStandardRequest(t.Context(), &Request{Method: http.MethodPost, Body: body}, new(url.URL))
	copy(body, "later") // as a caller may, once an early response has ended its call
	if sent, err := io.ReadAll(request.Body); string(sent) != "first" {
		t.Errorf("it would send %q (%v)", sent, err)
	}
}
