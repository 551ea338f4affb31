package service

import (
	"context"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

const hedgePercent = 10

// hedge sends a slow read once more, and takes the first good reply.
type hedge struct {
	after     time.Duration
	budget    budget
	sent, won prometheus.Counter
}

// A runner is one of the two attempts in the race.
type runner struct {
	cancel  context.CancelFunc
	leaving chan struct{}
	reply   reply
	err     error
}

func newHedge(after time.Duration, t *telemetry) policy {
	if after == 0 {
		return nil
	}
	return (&hedge{
		after:  after,
		budget: budget{percent: hedgePercent},
		sent:   t.counter("app_http_service_hedges_total", "Second attempts begun because the first was slow."),
		won:    t.counter("app_http_service_hedges_won_total", "Hedges whose reply was used."),
	}).run
}

func (h *hedge) run(c *call, next step) (reply, error) {
	if c.Method != http.MethodGet && c.Method != http.MethodHead || c.hasBody() || c.noRetry {
		return next(c)
	}
	if c.attempts == 0 { // a retry is no new call
		h.budget.earn()
	}
	c.trackEndpoints()
	finished := make(chan *runner, 2)
	first := startRunner(c, next, finished)
	select { // a wait for a token or the limiter is not the service being slow
	case <-finished:
		return first.result(c)
	case <-first.leaving:
	}
	select {
	case <-finished:
		return first.result(c)
	case <-time.After(h.after):
	}
	if c.Context.Err() != nil || !h.budget.spend() {
		return (<-finished).result(c)
	}
	h.sent.Inc()
	second := startRunner(c, next, finished)

	winner, loser := <-finished, first
	if winner == first {
		loser = second
	}
	if winner.good() {
		loser.cancel()
	}
	<-finished // prompt once cancelled; after it, the loser holds no slot or connection
	if !winner.good() && (loser.good() || isRefusal(winner.err)) {
		winner, loser = loser, winner
	}
	loser.reply.discard()
	loser.cancel()
	if winner == second && winner.good() {
		h.won.Inc()
	}
	return winner.result(c)
}

func startRunner(c *call, next step, finished chan<- *runner) *runner {
	ctx, cancel := context.WithCancel(c.Context)
	r, forked := &runner{cancel: cancel, leaving: make(chan struct{})}, c.fork(ctx)
	forked.Watched, forked.leaving = true, r.leaving
	c.attempts++
	go func() {
		r.reply, r.err = next(forked)
		finished <- r
	}()
	return r
}

func (r *runner) good() bool {
	return r.err == nil && r.reply.StatusCode < 500 && r.reply.StatusCode != http.StatusTooManyRequests
}

func (r *runner) result(c *call) (reply, error) {
	r.reply.whenDone(c.Context, r.cancel)
	return r.reply, r.err
}
