package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zero/zero/bench/internal/rig"
	"github.com/zero/zero/config"
	"github.com/zero/zero/service"
)

const callers = 16

// A figure is what one run showed.
type figure struct {
	calls, failed int
	p99           time.Duration
	requests      []int // that each replica's latest process got
}

func (f figure) allRequests() (sum int) {
	for _, n := range f.requests {
		sum += n
	}
	return sum
}

// load is the requests for each call.
func (f figure) load() float64 { return float64(f.allRequests()) / float64(f.calls) }

// A stage owns the processes and clients of one run.
type stage struct {
	*rig.Rig
	services *service.Registry
	clients  int
	replicas []*rig.Process
}

// measure runs s on processes of its own, and then asks them what they got.
func (s scenario) measure(ctx context.Context, on bool) (f figure, err error) {
	r, err := rig.New()
	if err != nil {
		return f, err
	}
	st := &stage{Rig: r, services: service.NewRegistry(service.Host{Config: config.FromMap(nil)})}
	defer func() {
		st.services.Close()
		err = errors.Join(err, r.Close())
	}()
	for i, m := range s.replicas {
		text, _ := json.Marshal(m) // it has no field that can fail
		replica, err := st.startSelf(ctx, replicaRole, i, mannerKey+"="+string(text))
		if err != nil {
			return f, err
		}
		st.replicas = append(st.replicas, replica)
	}
	if f, err = s.run(ctx, st, on); err != nil {
		return f, err
	}
	f.requests = make([]int, len(st.replicas))
	for i, replica := range st.replicas {
		client, err := st.client(replica)
		if err != nil {
			return f, err
		}
		if err := client.Get(ctx, "/count", &f.requests[i]); err != nil {
			return f, err
		}
	}
	return f, nil
}

func (st *stage) cores() string { return st.ServerCore + "," + st.LoadCore }

func (st *stage) startSelf(ctx context.Context, role string, number int, env ...string) (*rig.Process, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	return st.StartServer(ctx, rig.Command{Name: fmt.Sprint(role, number), Args: []string{self}, Env: append(env, roleKey+"="+role), Cores: st.cores()})
}

func (st *stage) client(server *rig.Process, options ...service.Option) (*service.Client, error) {
	st.clients++
	return st.services.Add(fmt.Sprint("client", st.clients), server.URL(""), options...)
}

// clientsOf returns one client that balances over servers, or else one for each.
func (st *stage) clientsOf(servers []*rig.Process, balanced bool, options ...service.Option) (clients []*service.Client, err error) {
	if balanced {
		var addresses []string
		for _, server := range servers {
			addresses = append(addresses, server.Addr)
		}
		servers, options = servers[:1], append(options, service.WithEndpoints(addresses...))
	}
	for _, server := range servers {
		client, err := st.client(server, options...)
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

func (t traffic) send(ctx context.Context, clients []*service.Client) figure {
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
	return figure{calls: t.calls, failed: int(failed.Load()), p99: latencies[t.calls*99/100]}
}

// call sends t to the replicas.
func (st *stage) call(ctx context.Context, t traffic, balanced bool, options ...service.Option) (figure, error) {
	clients, err := st.clientsOf(st.replicas, balanced, options...)
	if err != nil {
		return figure{}, err
	}
	return t.send(ctx, clients), nil
}
