package service

import (
	"context"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

const hedgePercent = 10

// hedge sends a slow read once more, and takes the first good response.
type hedge struct {
	after     time.Duration
	budget    budget
	sent, won prometheus.Counter
}

// A hedgedAttempt is one of the two attempts in the race.
type hedgedAttempt struct {
	cancel   context.CancelFunc
	sending  chan struct{}
	response response
	err      error
}

func newHedge(after time.Duration, t *telemetry) policy {
	if after == 0 {
		return nil
	}
	return (&hedge{
		after:  after,
		budget: budget{percent: hedgePercent},
		sent:   t.counter("app_http_service_hedges_total", "Second attempts begun because the first was slow."),
		won:    t.counter("app_http_service_hedges_won_total", "Hedges whose response was used."),
	}).run
}

func (h *hedge) run(c *call, next step) (response, error) {
	if c.Method != http.MethodGet && c.Method != http.MethodHead || c.hasBody() || c.NoRetry {
		return next(c)
	}
	if c.attempts == 0 { // a retry is no new call
		h.budget.addCall()
	}
	c.trackEndpoints()
	finished := make(chan *hedgedAttempt, 2)
	first := startAttempt(c, next, finished)
	select { // a wait for a token or the limiter is not the service being slow
	case <-finished:
		return first.result(c)
	case <-first.sending:
	}
	select {
	case <-finished:
		return first.result(c)
	case <-time.After(h.after):
	}
	if c.Context.Err() != nil || !h.budget.tryAddExtra() {
		return (<-finished).result(c)
	}
	h.sent.Inc()
	second := startAttempt(c, next, finished)

	winner, loser := <-finished, first
	if winner == first {
		loser = second
	}
	if winner.succeeded() {
		loser.cancel()
	}
	<-finished // quick once cancelled; after it, the loser holds no slot or connection
	if !winner.succeeded() && (loser.succeeded() || isRefusal(winner.err)) {
		winner, loser = loser, winner
	}
	loser.response.discard()
	loser.cancel()
	if winner == second && winner.succeeded() {
		h.won.Inc()
	}
	return winner.result(c)
}

func startAttempt(c *call, next step, finished chan<- *hedgedAttempt) *hedgedAttempt {
	ctx, cancel := context.WithCancel(c.Context)
	r, forked := &hedgedAttempt{cancel: cancel, sending: make(chan struct{})}, c.fork(ctx)
	forked.Watched, forked.sending = true, r.sending
	c.attempts++
	go func() {
		r.response, r.err = next(forked)
		finished <- r
	}()
	return r
}

func (r *hedgedAttempt) succeeded() bool {
	return r.err == nil && r.response.StatusCode < 500 && r.response.StatusCode != http.StatusTooManyRequests
}

func (r *hedgedAttempt) result(c *call) (response, error) {
	r.response.onDone(c.Context, r.cancel)
	return r.response, r.err
}
