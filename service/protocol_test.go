package service_test

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/zero/zero/service"
)

func TestH2CSpeaksHTTP2OnOneConnection(t *testing.T) {
	eachEntryPoint(t, func(t *testing.T, send entryPoint) {
		other := newServer(t, answerOK)
		s := unstartedServer(t, inTurn(answerOK, answerOK, redirect(302, other.URL)))
		s.Config.Protocols = new(http.Protocols)
		s.Config.Protocols.SetUnencryptedHTTP2(true)
		s.Start()
		c := newClient(t, s.URL, keys{"H2C": "true"})
		for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodGet} {
			send(t.Context(), c, request{method: method}).wantStatus(t, 200)
		}
		wantEqual(t, "the protocols", s.last(t).Proto+" "+other.last(t).Proto, "HTTP/2.0 HTTP/1.1")
		wantEqual(t, "connections", s.conns.Load(), 1)
		_, err := c.Add("secure", "https://localhost", service.WithH2C(true))
		wantText(t, err, "H2C", "https")
	})
}

func TestAHeaderKeepsItsSpellingAndAnEmptyUserAgentIsOmitted(t *testing.T) {
	eachEntryPoint(t, func(t *testing.T, send entryPoint) {
		for _, signer := range []func(*http.Request) error{nil, signWith("k")} {
			for _, connection := range [][]string{nil, {"close"}} { // one for each transport
				listener, err := net.Listen("tcp", "127.0.0.1:0")
				must(t, err)
				defer listener.Close()
				var head strings.Builder
				wait := together(1, func(int) {
					if conn, err := listener.Accept(); err == nil {
						defer conn.Close()
						_, _ = http.ReadRequest(bufio.NewReader(io.TeeReader(conn, &head)))
						_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\nContent-Length: 1\r\n\r\n1")
					}
				})
				c := newClient(t, "http://"+listener.Addr().String(), nil, service.WithSigner(signer))
				send(t.Context(), c, request{header: http.Header{"SOAPAction": {"a"}, "User-Agent": {""}, "Connection": connection}}).wantStatus(t, 200)
				wait()
				if !strings.Contains(head.String(), "\r\nSOAPAction: a\r\n") || strings.Contains(head.String(), "User-Agent") {
					t.Errorf("sent %q", head.String())
				}
			}
		}
	})
}
