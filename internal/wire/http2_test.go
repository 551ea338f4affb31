package wire

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"testing"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

func newHTTP2Fixture(t *testing.T) *fixture {
	t.Parallel()
	return newFixture(t, route{direct: true, secure: true, protocol: "h2"})
}

func TestServerThatOffersHTTP2IsSpokenToOnOneConnection(t *testing.T) {
	b := newHTTP2Fixture(t)
	var served atomic.Int64
	b.serve(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Proto, " ", served.Add(1)) })
	b.wantResponse(b.fetch(b.post())(), 200, "HTTP/2.0 1")
	dials := b.dials.Load()
	b.wantResponse(b.fetch(b.post())(), 200, "HTTP/2.0 2")
	b.wantDials(dials)
}

func TestHTTP2StreamEndsAloneByTimeoutOrCancellation(t *testing.T) {
	b := newHTTP2Fixture(t)
	b.serve(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		}
	})
	b.wantResponse(b.fetch(b.post())(), 200, "")
	dials := b.dials.Load()

	r := b.request(http.MethodGet)
	r.Timeout = shortTimeout
	b.wantError(b.fetch(r)().err, ErrTimeout)
	r = b.request(http.MethodGet)
	cancel := cancellable(r)
	got := b.begin(r)()
	cancel()
	b.wantError(got.readBody().err, context.Canceled)

	b.wantResponse(b.fetch(b.post())(), 200, "")
	b.wantDials(dials)
}

// serveFrames meets the first whole request with first, and later ones with a 200.
func (b *fixture) serveFrames(first func(framer *http2.Framer, stream uint32) error) (requests *atomic.Int64) {
	requests = new(atomic.Int64)
	var status bytes.Buffer
	must(b, hpack.NewEncoder(&status).WriteField(hpack.HeaderField{Name: ":status", Value: "200"}))
	server := &http.Server{TLSNextProto: map[string]func(*http.Server, *tls.Conn, http.Handler){
		"h2": func(_ *http.Server, c *tls.Conn, _ http.Handler) {
			framer := http2.NewFramer(c, c)
			_, err := io.CopyN(io.Discard, c, int64(len(http2.ClientPreface)))
			for err = errors.Join(err, framer.WriteSettings()); err == nil; {
				var frame http2.Frame
				frame, err = framer.ReadFrame()
				if last, ok := frame.(interface{ StreamEnded() bool }); err != nil || !ok || !last.StreamEnded() {
					continue
				}
				if stream := frame.Header().StreamID; requests.Add(1) == 1 {
					err = first(framer, stream)
				} else {
					err = framer.WriteHeaders(http2.HeadersFrameParam{StreamID: stream, BlockFragment: status.Bytes(), EndHeaders: true, EndStream: true})
				}
			}
		},
	}}
	go func() { _ = server.Serve(tls.NewListener(b.listener, b.serverTLS)) }()
	b.Cleanup(func() { server.Close() })
	return requests
}

func TestHTTP2RequestIsResentOnlyIfTheServerSaysItDidNothing(t *testing.T) {
	t.Parallel()
	reset := func(code http2.ErrCode) func(*http2.Framer, uint32) error {
		return func(f *http2.Framer, stream uint32) error { return f.WriteRSTStream(stream, code) }
	}
	for name, c := range map[string]struct {
		first  func(*http2.Framer, uint32) error
		resent bool
	}{
		"PROTOCOL_ERROR": {reset(http2.ErrCodeProtocol), false},
		"INTERNAL_ERROR": {reset(http2.ErrCodeInternal), false},
		"REFUSED_STREAM": {reset(http2.ErrCodeRefusedStream), true},
		"GOAWAY":         {func(f *http2.Framer, _ uint32) error { return f.WriteGoAway(0, http2.ErrCodeNo, nil) }, true},
	} {
		for _, body := range []string{"", "charge"} {
			t.Run(name+"/"+body, func(t *testing.T) {
				b := newHTTP2Fixture(t)
				requests, r := b.serveFrames(c.first), b.request(http.MethodPost)
				r.Body = []byte(body)
				want := int64(2)
				if got := b.fetch(r)(); c.resent {
					b.wantResponse(got, 200, "")
					want++
				} else {
					b.wantError(got.err)
				}
				b.wantResponse(b.fetch(b.post())(), 200, "")
				if got := requests.Load(); got != want {
					t.Errorf("two calls made %d requests, want %d", got, want)
				}
			})
		}
	}
}
