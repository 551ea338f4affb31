package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zero/zero/bench/internal/harness"
	"github.com/zero/zero/config"
	"github.com/zero/zero/service"
)

const callers = 16

// A result is what one run showed.
type result struct {
	calls, failed int
	p99           time.Duration
	requests      []int // that each replica's latest process got
}

func (r result) allRequests() (sum int) {
	for _, n := range r.requests {
		sum += n
	}
	return sum
}

func (r result) requestsPerCall() float64 { return float64(r.allRequests()) / float64(r.calls) }

// A cluster owns the processes and clients of one run.
type cluster struct {
	*harness.Harness
	services *service.Registry
	clients  int
	replicas []*harness.Process
}

// measure runs s on processes of its own, and then asks them what they got.
func (s scenario) measure(ctx context.Context, on bool) (r result, err error) {
	h, err := harness.New()
	if err != nil {
		return r, err
	}
	c := &cluster{Harness: h, services: service.NewRegistry(service.Host{Config: config.FromMap(nil)})}
	defer func() {
		c.services.Close()
		err = errors.Join(err, h.Close())
	}()
	for i, b := range s.replicas {
		text, _ := json.Marshal(b) // it has no field that can fail
		replica, err := c.startRole(ctx, replicaRole, i, behaviorKey+"="+string(text))
		if err != nil {
			return r, err
		}
		c.replicas = append(c.replicas, replica)
	}
	if r, err = s.run(ctx, c, on); err != nil {
		return r, err
	}
	r.requests = make([]int, len(c.replicas))
	for i, replica := range c.replicas {
		client, err := c.client(replica)
		if err != nil {
			return r, err
		}
		if err := client.Get(ctx, "/count", &r.requests[i]); err != nil {
			return r, err
		}
	}
	return r, nil
}

func (c *cluster) startRole(ctx context.Context, role string, number int, env ...string) (*harness.Process, error) {
	return c.StartSelf(ctx, harness.Command{Name: fmt.Sprint(role, number), Env: append(env, roleKey+"="+role), Cores: c.BothCores()})
}

func (c *cluster) client(server *harness.Process, options ...service.Option) (*service.Client, error) {
	c.clients++
	return c.services.Add(fmt.Sprint("client", c.clients), server.URL(""), options...)
}

// clientsOf returns one client that balances over servers, or else one for each.
func (c *cluster) clientsOf(servers []*harness.Process, balanced bool, options ...service.Option) (clients []*service.Client, err error) {
	if balanced {
		var addresses []string
		for _, server := range servers {
			addresses = append(addresses, server.Addr)
		}
		servers, options = servers[:1], append(options, service.WithEndpoints(addresses...))
	}
	for _, server := range servers {
		client, err := c.client(server, options...)
		if err != nil {
			return nil, err
		}
		clients = append(clients, client)
	}
	return clients, nil
}

// A traffic is GETs that the callers share, and that take the clients in turn.
type traffic struct {
	calls    int
	interval time.Duration // between the starts of calls; 0 is as fast as they are answered
}

func (t traffic) send(ctx context.Context, clients []*service.Client) result {
	latencies, start := make([]time.Duration, t.calls), time.Now()
	var taken, failed atomic.Int64
	var group sync.WaitGroup
	for range callers {
		group.Go(func() {
			for i := int(taken.Add(1)) - 1; i < t.calls && ctx.Err() == nil; i = int(taken.Add(1)) - 1 {
				time.Sleep(time.Until(start.Add(time.Duration(i) * t.interval)))
				began := time.Now()
				if clients[i%len(clients)].Get(ctx, "/work", nil) != nil {
					failed.Add(1)
				}
				latencies[i] = time.Since(began)
			}
		})
	}
	group.Wait()
	slices.Sort(latencies)
	return result{calls: t.calls, failed: int(failed.Load()), p99: latencies[t.calls*99/100]}
}

// call sends t to the replicas.
func (c *cluster) call(ctx context.Context, t traffic, balanced bool, options ...service.Option) (result, error) {
	clients, err := c.clientsOf(c.replicas, balanced, options...)
	if err != nil {
		return result{}, err
	}
	return t.send(ctx, clients), nil
}
