package health

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/zero/zero/internal/panics"
	"github.com/zero/zero/internal/redact"
)

const (
	timeLimit = 800 * time.Millisecond // Kubernetes waits 1 s
	cacheTime = 5 * time.Second
)

// A component is one check or service.
type component struct {
	name     string
	check    func(context.Context) error
	critical bool
	service  bool
	log      *zap.Logger

	latest *run // guarded by the Monitor's lock
}

// A run is one call of a check, shared by all who ask meanwhile.
type run struct {
	done     chan struct{} // closed once status and at are set
	status   status
	at       time.Time
	returned atomic.Bool
}

// current returns the run whose result stands, starting one if that is due.
// A check that overran is not called again until it has returned, so one that
// hangs costs a single goroutine.
func (c *component) current(ctx context.Context) *run {
	previous := up
	if last := c.latest; last != nil {
		select {
		case <-last.done:
		default:
			return last
		}
		if !last.returned.Load() || time.Since(last.at) < cacheTime {
			return last
		}
		previous = last.status
	}
	c.latest = &run{done: make(chan struct{})}
	go c.runCheck(ctx, c.latest, previous)
	return c.latest
}

// runCheck calls the check on the Monitor's context, not on an asker's, so that
// an asker who leaves fails nobody else.
func (c *component) runCheck(monitor context.Context, r *run, previous status) {
	var once sync.Once
	finish := func(err error) {
		once.Do(func() {
			r.status, r.at = up, time.Now()
			if err != nil {
				r.status = down
			}
			if r.status != previous && monitor.Err() == nil {
				c.logChange(err)
			}
			close(r.done)
		})
	}
	overrun := time.AfterFunc(timeLimit, func() { finish(fmt.Errorf("no answer within %v", timeLimit)) })
	ctx, cancel := context.WithTimeout(monitor, timeLimit)

	err := errors.New("the check ended its goroutine")
	defer func() {
		cancel()
		overrun.Stop()
		r.returned.Store(true)
		finish(err)
	}()
	err = panics.Catch(func() error { return c.check(ctx) })
}

func (c *component) logChange(err error) {
	if err == nil {
		c.log.Info("health: component is up again")
		return
	}
	c.log.Warn("health: component is down", zap.String("error", redact.Error(err)))
}
