// Package redisstore keeps rate limits in Redis, so that all replicas of an
// app share one quota:
//
//	app, err := zero.New(zero.WithStore(redisstore.New()))
//
// A limit uses it when its RATE_LIMIT_STORE setting is "redis". While Redis is
// unreachable, each replica keeps the limit on its own.
package redisstore

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"

	"github.com/zero/zero/config"
	"github.com/zero/zero/internal/delay"
	"github.com/zero/zero/internal/redisconn"
)

const (
	callTimeout   = 500 * time.Millisecond
	checkInterval = 500 * time.Millisecond
)

// countScript returns the calls in a key's window, and the milliseconds it has left.
const countScript = `
local calls = redis.call("INCR", KEYS[1])
local left = redis.call("PTTL", KEYS[1])
if left < 0 or left > tonumber(ARGV[1]) then
	redis.call("PEXPIRE", KEYS[1], ARGV[1])
	left = tonumber(ARGV[1])
end
return {calls, left}`

var errUnreachable = errors.New("redisstore: Redis is unreachable")

// A connection is a client from one outage to the next.
type connection struct{ redis.UniversalClient }

// A Store counts calls in Redis for one App, which opens and closes it. Take
// is safe for concurrent use.
type Store struct {
	script  redisconn.Script
	timeout time.Duration
	client  atomic.Pointer[connection] // nil during an outage

	settings  *redisconn.Settings
	prefix    string
	log       *zap.Logger
	fallbacks prometheus.Counter
	stop      context.CancelFunc
	watching  sync.WaitGroup
}

// New returns a Store that is not yet open.
func New() *Store {
	return &Store{
		script:  redisconn.NewScript(countScript),
		timeout: callTimeout,
		fallbacks: prometheus.NewCounter(prometheus.CounterOpts{
			Name: "app_redis_fallbacks_total",
			Help: "Calls that this replica limited on its own because Redis gave no answer.",
		}),
	}
}

// Open connects by the REDIS_* settings. A bad setting is an error, and so is a
// refusal that waiting cannot fix. Redis being down, loading or failing over is not.
func (s *Store) Open(cfg *config.Config, log *zap.Logger, metrics prometheus.Registerer) error {
	if s.stop != nil {
		return errors.New("redisstore: this Store has been opened before; give each App its own")
	}
	r := cfg.Reader()
	s.settings, s.prefix, s.log = redisconn.Read(r, log), r.String("APP_NAME", "zero")+":limit:", log
	if err := r.Err(); err != nil {
		return err
	}
	up := prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "app_redis_up", Help: "1 while Redis answers, else 0."}, func() float64 {
		if s.client.Load() == nil {
			return 0
		}
		return 1
	})
	if err := errors.Join(metrics.Register(up), metrics.Register(s.fallbacks)); err != nil {
		return fmt.Errorf("redisstore: %w", err)
	}
	if err := s.connect(context.Background()); err != nil {
		if refusal := s.settings.Refusal(err, "EVAL, EVALSHA, INCR, PTTL and PEXPIRE", "<APP_NAME>:limit:*"); refusal != nil {
			return refusal
		}
		s.logOutage(err)
	}
	ctx, stop := context.WithCancel(context.Background())
	s.stop = stop
	s.watching.Go(func() { s.watch(ctx) })
	return nil
}

// Take counts one call of key, in a window that begins at its first call. It
// reports whether the call is within limit, and how long the window still
// lasts. Only a hash of key reaches Redis.
//
// Take waits half a second at most. After one failure it fails at once, until
// a check in the background finds Redis well again.
func (s *Store) Take(ctx context.Context, key string, limit int, length time.Duration) (ok bool, left time.Duration, err error) {
	client := s.client.Load()
	if client == nil {
		s.fallbacks.Inc()
		return false, 0, errUnreachable
	}
	digest := sha256.Sum256([]byte(key))
	calls, left, err := s.count(ctx, client, hex.EncodeToString(digest[:16]), length)
	if err != nil {
		s.fallbacks.Inc()
		if delay.ContextErr(ctx) == nil { // a caller's own deadline is no outage
			s.disconnect(client, err)
		}
		return false, 0, errUnreachable
	}
	return calls <= int64(limit), left, nil
}

// Close ends the background checks and closes the connections. It may be
// called more than once, and on a Store that never opened.
func (s *Store) Close() error {
	if s.stop == nil {
		return nil
	}
	s.stop()
	client := s.client.Swap(nil)
	if client != nil {
		_ = client.Close() // cuts short a check in progress; the connections are gone either way
	}
	s.watching.Wait()
	if client = s.client.Swap(nil); client != nil { // it connected as it was being stopped
		return client.Close()
	}
	return nil
}

func (s *Store) count(ctx context.Context, client *connection, name string, length time.Duration) (calls int64, left time.Duration, err error) {
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	reply, err := s.script.Run(ctx, client.UniversalClient, s.prefix+name, max(1, length.Milliseconds())).Int64Slice()
	if err != nil {
		return 0, 0, err
	}
	if len(reply) != 2 {
		return 0, 0, errors.New("the script's reply has the wrong shape")
	}
	// A key with 0 ms left lives to the end of that millisecond.
	return reply[0], time.Duration(max(1, reply[1])) * time.Millisecond, nil
}

// check runs the script, since a Redis that is read-only or full still answers PING.
func (s *Store) check(ctx context.Context, client *connection, name string) error {
	_, _, err := s.count(ctx, client, name, time.Millisecond)
	return err
}

// checkNew also finds the refusals that one check can miss.
func (s *Store) checkNew(ctx context.Context, client *connection) error {
	// Once Redis has the script, a check uses only EVALSHA.
	first, cancel := context.WithTimeout(ctx, max(s.timeout, redisconn.ConnectTimeout))
	defer cancel()
	err := client.Eval(first, "return 1", nil).Err()
	// A node of a cluster may hold one key, but hardly all of these.
	for i := 0; i < 8 && err == nil; i++ {
		err = s.check(ctx, client, "check"+strconv.Itoa(i))
	}
	return err
}

// watch ends outages, and finds those that no caller waits long enough to see.
func (s *Store) watch(ctx context.Context) {
	for delay.Sleep(ctx, checkInterval) == nil {
		if client := s.client.Load(); client == nil {
			if s.connect(ctx) == nil {
				s.log.Info("Redis answers again; rate limits are shared")
			}
		} else if err := s.check(ctx, client, "check"); err != nil && ctx.Err() == nil {
			s.disconnect(client, err)
		}
	}
}

// connect makes a new client each time, so that no dead connection outlives an outage.
func (s *Store) connect(ctx context.Context) error {
	client := &connection{s.settings.NewClient()}
	defer context.AfterFunc(ctx, func() { _ = client.Close() })()
	if err := s.checkNew(ctx, client); err != nil {
		_ = client.Close()
		return err
	}
	s.client.Store(client)
	return nil
}

// disconnect begins an outage, once however many calls fail together.
func (s *Store) disconnect(client *connection, cause error) {
	if s.client.CompareAndSwap(client, nil) {
		s.logOutage(cause)
		_ = client.Close() // releases the calls that still wait on it
	}
}

func (s *Store) logOutage(cause error) {
	s.log.Error("Redis is unreachable; this replica keeps rate limits on its own", zap.String("address", s.settings.Address()), zap.String("error", s.settings.Redact(cause)))
}

// CheckHealth fails during an outage, which turns the app DEGRADED.
func (s *Store) CheckHealth(context.Context) error {
	if s.client.Load() == nil {
		return errUnreachable
	}
	return nil
}
