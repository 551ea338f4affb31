package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/zero/zero/bench/internal/harness"
	"github.com/zero/zero/service"
)

type scenario struct {
	name, target string
	replicas     []behavior
	run          func(ctx context.Context, c *cluster, on bool) (result, error)
	show         func(result) string
	met          func(off, on result) bool
}

func scenarios() []scenario {
	tail := behavior{TailShare: 0.02}
	slowShare := func(r result) float64 { return float64(r.requests[0]) / float64(r.calls) }
	return []scenario{{
		name:     "3 replicas, one killed and restarted; 2 retries",
		target:   "no failed GET; it gets traffic again",
		replicas: make([]behavior, 3),
		run:      killAndRestart,
		show: func(r result) string {
			return fmt.Sprintf("%d of %d failed; %d reached it after the restart", r.failed, r.calls, r.requests[0])
		},
		met: func(_, on result) bool { return on.failed == 0 && on.requests[0] > 0 },
	}, {
		name:     "3 replicas, one 200 ms slower",
		target:   "it gets under 10% of calls",
		replicas: []behavior{{Slower: 200 * time.Millisecond}, {}, {}},
		run: func(ctx context.Context, c *cluster, on bool) (result, error) {
			return c.call(ctx, traffic{calls: 2000}, on)
		},
		show: func(r result) string { return fmt.Sprintf("it gets %.1f%%", 100*slowShare(r)) },
		met:  func(_, on result) bool { return on.failed == 0 && slowShare(on) < 0.1 },
	}, {
		name:     "2% of responses take 500 ms; hedge at 25 ms",
		target:   "p99 5x lower, for at most 5% more requests",
		replicas: []behavior{tail, tail, tail},
		run: func(ctx context.Context, c *cluster, on bool) (result, error) {
			return c.call(ctx, traffic{calls: 5000}, true, when(on, service.WithHedgeAfter(25*time.Millisecond)))
		},
		show: func(r result) string {
			return fmt.Sprintf("p99 %d ms; %.3f requests a call", r.p99.Milliseconds(), r.requestsPerCall())
		},
		met: func(off, on result) bool {
			return on.failed == 0 && off.p99 >= 5*on.p99 && on.requestsPerCall() <= 1.05*off.requestsPerCall()
		},
	}, {
		name:     "A total outage; 3 retries, no breaker, budget 20%",
		target:   "at most 1.3x the load",
		replicas: []behavior{{Down: true}},
		run: func(ctx context.Context, c *cluster, on bool) (result, error) {
			return c.call(ctx, traffic{calls: 2000}, false, service.WithMaxRetries(3), service.WithRetryBase(time.Millisecond),
				service.WithBreakerThreshold(0), when(on, service.WithRetryBudget(20)))
		},
		show: func(r result) string { return fmt.Sprintf("%.2fx the load", r.requestsPerCall()) },
		met:  func(_, on result) bool { return on.requestsPerCall() > 1 && on.requestsPerCall() <= 1.3 },
	}, {
		name:     "3 processes share a limit of 100 through Redis",
		target:   "exactly 100 reach the server",
		replicas: make([]behavior, 1),
		run:      shareALimit,
		show:     func(r result) string { return fmt.Sprintf("%d of %d reach it", r.allRequests(), r.calls) },
		met:      func(_, on result) bool { return on.allRequests() == 100 },
	}}
}

func when(on bool, option service.Option) service.Option {
	if on {
		return option
	}
	return service.Option{}
}

// killAndRestart goes on for long enough that an ejection ends.
func killAndRestart(ctx context.Context, c *cluster, on bool) (result, error) {
	killed, restarted := c.replicas[0], make(chan error)
	go func() {
		time.Sleep(2 * time.Second)
		killed.Stop()
		time.Sleep(2 * time.Second)
		_, err := c.Start(ctx, killed.Command)
		restarted <- err
	}()
	r, err := c.call(ctx, traffic{calls: 7500, interval: 2 * time.Millisecond}, on, service.WithMaxRetries(2))
	return r, errors.Join(err, <-restarted)
}

func shareALimit(ctx context.Context, c *cluster, on bool) (result, error) {
	addrs, err := harness.FreeAddrs(1)
	if err != nil {
		return result{}, err
	}
	host, port, _ := net.SplitHostPort(addrs[0])
	redis := harness.Command{Name: "redis", Args: []string{"redis-server", "--bind", host, "--port", port, "--save", ""}, Cores: c.BothCores(), Addr: addrs[0]}
	if _, err := c.Start(ctx, redis); err != nil {
		return result{}, err
	}
	store := "memory"
	if on {
		store = "redis"
	}
	apps := make([]*harness.Process, 3)
	for i := range apps {
		apps[i], err = c.startRole(ctx, appRole, i, "REDIS_HOST="+host, "REDIS_PORT="+port,
			"SERVICE_API_URL="+c.replicas[0].URL(""), "SERVICE_API_RATE_LIMIT=100", "SERVICE_API_RATE_LIMIT_STORE="+store)
		if err != nil {
			return result{}, err
		}
	}
	clients, err := c.clientsOf(apps, false)
	if err != nil {
		return result{}, err
	}
	return traffic{calls: 900}.send(ctx, clients), nil
}
