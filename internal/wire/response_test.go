package wire

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"
)

func TestResponseIsReadAsItIsFramed(t *testing.T) {
	const stray = "HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nstray"
	long := strings.Repeat("long", maxHeaderBytes/3)
	type response struct {
		method, text string
		status       int
		body         string
		closes       bool // the server hangs up after it
		notReusable  bool // the connection must not be used again
	}
	eachCase(t, map[string]response{
		"empty":               {text: ok(""), status: 200},
		"past a header limit": {text: ok(long), status: 200, body: long},
		"chunked":             {text: chunkedHead + "2;x=y\r\nab\r\n1\r\nc\r\n0\r\n\r\n", status: 200, body: "abc"},
		"after 1xx":           {text: "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n" + ok("a"), status: 200, body: "a"},
		"close-delimited":     {text: "HTTP/1.1 200 OK\r\n\r\nall", status: 200, body: "all", closes: true},
		"Connection: close":   {text: "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 1\r\n\r\na", status: 200, body: "a", notReusable: true},
		"HTTP/1.0":            {text: "HTTP/1.0 200 OK\r\nContent-Length: 1\r\n\r\na", status: 200, body: "a", notReusable: true},
		"HTTP/1.0 kept alive": {text: "HTTP/1.0 200 OK\r\nConnection: keep-alive\r\nContent-Length: 1\r\n\r\na", status: 200, body: "a"},
		"HEAD":                {method: "HEAD", text: "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n", status: 200},
		"HEAD, chunked":       {method: "HEAD", text: chunkedHead, status: 200},
		"304 with a length":   {text: "HTTP/1.1 304 Not Modified\r\nContent-Length: 9\r\n\r\n", status: 304},
		"HEAD, stray bytes":   {method: "HEAD", text: ok(stray), status: 200, notReusable: true},
		"204, stray bytes":    {text: "HTTP/1.1 204 No Content\r\n\r\n" + stray, status: 204, notReusable: true},
		"304, stray bytes":    {text: "HTTP/1.1 304 Not Modified\r\n\r\n" + stray, status: 304, notReusable: true},
		"doubled":             {text: ok("a") + stray, status: 200, body: "a", notReusable: true},
	}, func(b *fixture, c response) {
		r := b.request(http.MethodGet)
		if c.method != "" {
			r.Method = c.method
		}
		wait := b.fetch(r)
		p := b.accept().answer(c.text)
		if c.closes {
			p.Close()
		}
		got := wait()
		b.wantResponse(got, c.status, c.body)
		if (got.TLS != nil) != b.secure {
			b.Errorf("TLS state = %v", got.TLS)
		}
		switch {
		case c.closes:
			b.warm()
		case c.notReusable:
			p.wantReplaced()
		default:
			p.wantReused()
		}
	})
}

func TestBrokenResponseIsAnErrorAndIsNotAskedForAgain(t *testing.T) {
	eachCase(t, map[string]string{
		"not HTTP":         "SSH-2.0\r\n",
		"cut in headers":   "HTTP/1.1 200 OK\r\nA: b\r\n",
		"cut after a 1xx":  "HTTP/1.1 100 Continue\r\n\r\n",
		"cut in the body":  halfResponse,
		"cut after chunk":  chunkedHead + "1\r\na\r\n",
		"bad chunk":        chunkedHead + "zz\r\n",
		"two lengths":      "HTTP/1.1 200 OK\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\nab",
		"unasked for 101":  "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: x\r\n\r\n",
		"unknown encoding": "HTTP/1.1 200 OK\r\nTransfer-Encoding: x\r\n\r\n",
	}, func(b *fixture, text string) {
		p := b.warm()
		wait := b.fetch(b.request(http.MethodGet))
		p.answer(text).Close()
		b.wantError(wait().err)
		b.wantDials(1)
	})
}

func TestOversizedHeadersAreRefused(t *testing.T) {
	hint := "HTTP/1.1 103 Early Hints\r\nLink: " + strings.Repeat("a", 8<<10) + "\r\n\r\n"
	eachCase(t, map[string]string{
		"one name":    "HTTP/1.1 200 OK\r\n" + strings.Repeat("a", maxHeaderBytes*5/4),
		"endless 1xx": strings.Repeat(hint, maxHeaderBytes*5/4/len(hint)),
	}, func(b *fixture, text string) {
		wait := b.fetch(b.request(http.MethodGet))
		b.accept().answer(text).wantClosed()
		if err := wait().err; err == nil || !strings.Contains(err.Error(), "1048576 bytes") {
			b.Errorf("got error %.200v, want one that names the limit", err)
		}
	})
}

func TestTrailersArrive(t *testing.T) {
	eachRoute(t, func(b *fixture) {
		wait := b.fetch(b.request(http.MethodGet))
		p := b.accept().answer(chunkedHead + "1\r\na\r\n0\r\nSum: 97\r\n\r\n")
		got := wait()
		b.wantResponse(got, 200, "a")
		if got.Trailer.Get("Sum") != "97" {
			b.Errorf("trailer = %v", got.Trailer)
		}
		p.wantReused()
	})
}

func TestGzipIsNeitherAskedForNorDecoded(t *testing.T) {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = io.WriteString(w, "text")
	must(t, w.Close())
	eachRoute(t, func(b *fixture) {
		wait := b.fetch(b.request(http.MethodGet))
		p := b.accept()
		if asked := p.head().Header["Accept-Encoding"]; asked != nil {
			b.Errorf("Accept-Encoding = %q", asked)
		}
		p.say(strings.Replace(ok(packed.String()), "\r\n", "\r\nContent-Encoding: gzip\r\n", 1))
		got := wait()
		b.wantResponse(got, 200, packed.String())
		if got.Header.Get("Content-Encoding") != "gzip" {
			b.Errorf("header = %v", got.Header)
		}
	})
}

func TestEarlyResponseIsReadWhileTheBodyIsNot(t *testing.T) {
	eachCase(t, map[string]int{"small": MaxDirectBody, "past the socket's buffers": 16 << 20}, func(b *fixture, size int) {
		r := b.request(http.MethodPost)
		r.Body = make([]byte, size)
		wait := b.fetch(r)
		p := b.accept()
		p.head()
		p.say("HTTP/1.1 413 Too Large\r\nConnection: close\r\nContent-Length: 2\r\n\r\nno")
		b.wantResponse(wait(), 413, "no")
	})
}

func TestUpgradedConnectionOutlivesItsContextTimeoutAndPool(t *testing.T) {
	eachRoute(t, func(b *fixture) {
		r := b.request(http.MethodGet, Field{"Connection", "Upgrade"}, Field{"Upgrade", "echo"})
		r.Streamed = true
		cancel, wait := cancellable(r), b.begin(r)
		p := b.accept().answer("HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n")
		got := wait()
		must(b, got.err)
		cancel()
		b.transport.Close()
		time.Sleep(shortTimeout / 6) // time for the harm to be done

		_, err := io.WriteString(got.Body.(io.Writer), "ping\n")
		must(b, err)
		line, err := p.reader.ReadString('\n')
		must(b, err)
		p.say(line)
		p.Close()
		b.wantResponse(got.readBody(), 101, "ping\n")
	})
}
