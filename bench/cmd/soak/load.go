package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

const (
	callers = 64
	// responseTimeout is several times what a request's attempts can take together.
	responseTimeout = 10 * time.Second
)

// A load is a set of callers, each with a connection of its own. They use no
// http.Client, which would hide a dropped request by sending it again.
type load struct {
	addr               string
	unpaced, signalled atomic.Bool
	inFlight           atomic.Int64
	cancel             context.CancelFunc
	running            sync.WaitGroup

	mu             sync.Mutex
	outcomes       []outcome // by request
	wrongResponses violations
}

func startLoad(ctx context.Context, addr string, perSecond int) *load {
	l := &load{addr: addr}
	ctx, l.cancel = context.WithCancel(ctx)
	due := make(chan struct{})
	l.running.Go(func() {
		defer close(due)
		interval := time.Second / time.Duration(perSecond)
		for next := time.Now(); sleep(ctx, time.Until(next)) == nil; {
			select {
			case due <- struct{}{}:
			case <-ctx.Done():
			}
			if !l.unpaced.Load() {
				next = next.Add(interval)
			}
		}
	})
	for range callers {
		l.running.Go(func() { l.call(due) })
	}
	return l
}

// stop waits for the requests that are under way. It may be called again.
func (l *load) stop() ([]outcome, violations) {
	l.cancel()
	l.running.Wait()
	return l.outcomes, l.wrongResponses
}

// call sends a request whenever one is due, until the app has stopped listening.
func (l *load) call(due <-chan struct{}) {
	c := caller{addr: l.addr}
	defer c.closeConn()
	for range due {
		r := l.next()
		// The kernel resets a connection that is still in the queue when the port closes.
		accepted, early := c.conn != nil, !l.signalled.Load()
		l.inFlight.Add(1)
		response, body, err := c.roundTrip(r.encode())
		l.inFlight.Add(-1)
		switch {
		case response != nil:
			l.record(r, outcome{r.classify(response, body, err == nil), uint16(response.StatusCode)}, body, err)
		case !l.signalled.Load() || accepted && early:
			l.record(r, outcome{verdict: lost}, nil, err)
		default:
			return
		}
	}
}

func (l *load) next() request {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.outcomes = append(l.outcomes, outcome{verdict: unaccepted})
	return request(len(l.outcomes) - 1)
}

func (l *load) record(r request, o outcome, body []byte, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.outcomes[r] = o
	if o.verdict == wrong || o.verdict == lost {
		l.wrongResponses.add(fmt.Sprintf("%s got status %d, %d bytes %.80q, error %v", r, o.status, len(body), body, err))
	}
}

type caller struct {
	addr      string
	conn      net.Conn // nil until it is needed
	responses *bufio.Reader
}

// roundTrip returns a response even with an error, if its headers came.
func (c *caller) roundTrip(request []byte) (response *http.Response, body []byte, err error) {
	if c.conn == nil {
		if c.conn, err = net.DialTimeout("tcp", c.addr, responseTimeout); err != nil {
			return nil, nil, err
		}
		c.responses = bufio.NewReader(c.conn)
	}
	defer func() {
		if err != nil || response.Close {
			c.closeConn()
		}
	}()
	if err := c.conn.SetDeadline(time.Now().Add(responseTimeout)); err != nil {
		return nil, nil, err
	}
	if _, err := c.conn.Write(request); err != nil {
		return nil, nil, err
	}
	if response, err = http.ReadResponse(c.responses, nil); err != nil {
		return nil, nil, err
	}
	body, err = io.ReadAll(response.Body)
	if errors.Is(err, os.ErrDeadlineExceeded) { // left hanging, which is not the same as cut
		return nil, nil, err
	}
	return response, body, err
}

func (c *caller) closeConn() {
	if c.conn != nil {
		_ = c.conn.Close()
		c.conn = nil
	}
}
