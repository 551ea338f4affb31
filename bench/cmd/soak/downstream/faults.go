package main

import (
	"crypto/tls"
	"math/rand/v2"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/zero/zero/bench/cmd/soak/internal/echo"
)

// Each fault spoils one response in faultOdds.
const (
	serverError = iota
	unavailable
	resetAtOnce
	stallAtOnce
	slow
	cutBody
	resetInBody
	stallInBody

	faultOdds = 200
)

type connKey struct{}

// respond sends body in two halves, with the next fault of the seeded sequence.
func (p *replica) respond(w http.ResponseWriter, r *http.Request, body []byte) {
	random := rand.New(rand.NewPCG(p.seed, p.served.Add(1)))
	fault := random.IntN(faultOdds)
	pause(r, time.Duration(random.Int64N(int64(echo.HedgeAfter/5))))

	switch fault {
	case serverError:
		http.Error(w, "injected", http.StatusInternalServerError)
		return
	case unavailable:
		http.Error(w, "injected", http.StatusServiceUnavailable)
		return
	case resetAtOnce:
		reset(r)
	case stallAtOnce:
		pause(r, 2*echo.AttemptTimeout)
	case slow:
		pause(r, 3*echo.HedgeAfter)
	}

	w.Header().Set("Content-Type", "application/json")
	if random.IntN(2) == 0 { // the others are chunked
		w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	}
	_, _ = w.Write(body[:len(body)/2]) // the caller may have left
	_ = http.NewResponseController(w).Flush()
	switch fault {
	case cutBody:
		panic(http.ErrAbortHandler)
	case resetInBody:
		reset(r)
	case stallInBody:
		pause(r, 2*echo.AttemptTimeout)
	}
	_, _ = w.Write(body[len(body)/2:])
}

func pause(r *http.Request, d time.Duration) {
	select {
	case <-time.After(d):
	case <-r.Context().Done():
	}
}

// reset ends r's connection with a TCP reset, and over HTTP/2 every other request on it.
func reset(r *http.Request) {
	conn := r.Context().Value(connKey{}).(net.Conn)
	if secured, ok := conn.(*tls.Conn); ok {
		conn = secured.NetConn()
	}
	_ = conn.(*net.TCPConn).SetLinger(0) // it may be closed already
	_ = conn.Close()
	panic(http.ErrAbortHandler)
}
