package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/valyala/fasthttp"
	"golang.org/x/sync/errgroup"

	"github.com/zero/zero/bench/internal/harness"
	"github.com/zero/zero/bench/internal/payload"
)

const (
	connections     = 64
	responseTimeout = 30 * time.Second
)

// throughput runs load, which returns its rate, and adds the app's CPU time for
// a request. That figure holds even where the load's own core is the limit.
func (t *trial) throughput(ctx context.Context, load func() (perSecond float64, err error)) ([]reading, error) {
	var perSecond float64
	used, err := harness.Increase(ctx, t.metricsURL, func() (err error) { perSecond, err = load(); return err })
	return []reading{
		{"requests/s", 0, perSecond},
		{"CPU a request, µs", 1, used.CPUMicroseconds() / used.Requests()},
	}, err
}

// A headerLoad GETs /json with a header that differs from request to request,
// and can stop at an exact count, neither of which harness.Saturate does.
type headerLoad struct {
	header string
	value  func(n int) string
	more   func(n int) bool // whether request n is to be sent
}

// send returns the responses per second. One wrong response is an error.
func (t *trial) send(ctx context.Context, l headerLoad) (perSecond float64, err error) {
	client := &fasthttp.HostClient{Addr: t.app.Addr, MaxConns: connections, MaxIdemponentCallAttempts: 1, ReadTimeout: responseTimeout}
	defer client.CloseIdleConnections()
	want := payload.Encode(payload.Wrap(payload.Hello()))
	var taken, answered atomic.Int64
	start := time.Now()
	senders, ctx := errgroup.WithContext(ctx)
	for range connections {
		senders.Go(func() error {
			var request fasthttp.Request
			var response fasthttp.Response
			request.SetRequestURI(t.app.URL("/json"))
			for n := int(taken.Add(1) - 1); l.more(n); n = int(taken.Add(1) - 1) {
				request.Header.Set(l.header, l.value(n))
				if err := errors.Join(client.Do(&request, &response), ctx.Err()); err != nil {
					return err
				}
				if response.StatusCode() != http.StatusOK || !bytes.Equal(bytes.TrimSpace(response.Body()), want) {
					return fmt.Errorf("request %d got status %d: %s", n, response.StatusCode(), response.Body())
				}
				answered.Add(1)
			}
			return nil
		})
	}
	err = senders.Wait()
	return float64(answered.Load()) / time.Since(start).Seconds(), err
}

// expectRefusal proves which side t is: a GET of /json with this header must
// get status if the feature is on, and 200 if not.
func (t *trial) expectRefusal(status int, header, value string) error {
	if !t.on {
		status = http.StatusOK
	}
	var request fasthttp.Request
	var response fasthttp.Response
	request.SetRequestURI(t.app.URL("/json"))
	request.Header.Set(header, value)
	if err := fasthttp.DoTimeout(&request, &response, responseTimeout); err != nil {
		return err
	}
	if response.StatusCode() != status {
		return fmt.Errorf("%s: %.40s got status %d, not %d", header, value, response.StatusCode(), status)
	}
	return nil
}
