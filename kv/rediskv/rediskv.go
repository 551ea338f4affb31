// Package rediskv keeps a [kv.Store] in Redis: one server, a master that
// Sentinels name, or a Cluster, as the REDIS_* settings say.
//
//	store, err := kv.Open(app, rediskv.Backend())
package rediskv

import (
	"context"
	"errors"
	"regexp"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"

	"github.com/zero/zero"
	"github.com/zero/zero/internal/redisconn"
	"github.com/zero/zero/kv"
)

// Backend is the backend "redis". A refusal that waiting cannot fix, such as a
// wrong password, stops start-up. Redis being down does not.
func Backend() kv.Backend {
	return kv.Backend{Name: "redis", EnvVars: redisconn.EnvVars(), Open: func(app *zero.App) (kv.Storage, error) {
		r := app.Config.Reader()
		s := &storage{settings: redisconn.Read(r, app.Logger), log: app.Logger, checkKey: r.String("APP_NAME", "zero") + ":kv:health"}
		return s, r.Err()
	}}
}

// swapScript takes the old value, and then SET's own arguments.
var swapScript = redisconn.NewScript(`
if redis.call("GET", KEYS[1]) ~= ARGV[1] then
	return false
end
return redis.call("SET", KEYS[1], unpack(ARGV, 2))`)

type storage struct {
	settings *redisconn.Settings
	log      *zap.Logger
	checkKey string
	client   redis.UniversalClient // set by Start
}

func (s *storage) Start(ctx context.Context) error {
	s.client = s.settings.NewClient()
	ctx, cancel := context.WithTimeout(ctx, 2*redisconn.ConnectTimeout)
	defer cancel()
	err := s.tryEveryCommand(ctx)
	if err == nil {
		return nil
	}
	if refusal := s.settings.Refusal(err, "GET, SET, DEL, EVAL and EVALSHA", "<APP_NAME>:kv:*"); refusal != nil {
		return errors.Join(refusal, s.client.Close())
	}
	s.log.Error("Redis is unreachable; the key-value store fails until it answers", zap.String("address", s.settings.Address()), zap.Error(s.translate(err)))
	return nil
}

// tryEveryCommand finds the refusals that would otherwise wait for a request.
func (s *storage) tryEveryCommand(ctx context.Context) error {
	key := s.checkKey
	err := s.client.Eval(ctx, "return 1", []string{key}).Err() // once Redis has a script, Run uses only EVALSHA
	// A node of a Cluster may hold one key, but hardly all of these.
	for i := 0; i < 8 && err == nil; i++ {
		key = s.checkKey + strconv.Itoa(i)
		err = redisconn.Do(ctx, s.client, "set", key, "", "px", 1000).Err()
	}
	if err == nil {
		err = swapScript.Run(ctx, s.client, key, "", "", "px", 1000).Err()
	}
	if err == nil || isNil(err) { // another replica's check may have deleted the key
		err = redisconn.Do(ctx, s.client, "del", key).Err()
	}
	return err
}

func (s *storage) Stop(context.Context) error { return s.client.Close() }

// CheckHealth writes, since a Redis that is read-only or full still answers PING.
func (s *storage) CheckHealth(ctx context.Context) error {
	return s.Set(ctx, s.checkKey, []byte{}, time.Second)
}

var (
	memoryLimit    = regexp.MustCompile(`(?m)^maxmemory:[1-9]`)
	evictingPolicy = regexp.MustCompile(`(?m)^maxmemory_policy:(allkeys|volatile)-`)
)

// Evicts asks INFO, since hosted services disable CONFIG.
func (s *storage) Evicts(ctx context.Context) (bool, error) {
	var evicts atomic.Bool
	ask := func(ctx context.Context, server *redis.Client) error {
		info, err := server.Info(ctx, "memory").Result()
		if memoryLimit.MatchString(info) && evictingPolicy.MatchString(info) {
			evicts.Store(true)
		}
		return err
	}
	var err error
	switch client := s.client.(type) {
	case *redis.ClusterClient:
		err = client.ForEachMaster(ctx, ask)
	case *redis.Client:
		err = ask(ctx, client)
	}
	return evicts.Load(), s.translate(err)
}

func (s *storage) Get(ctx context.Context, key string) ([]byte, error) {
	value, err := redisconn.Do(ctx, s.client, "get", key).Text()
	switch {
	case isNil(err):
		return nil, kv.ErrNotFound
	case err != nil:
		return nil, s.translate(err)
	}
	return []byte(value), nil
}

func (s *storage) Set(ctx context.Context, key string, value []byte, lifetime time.Duration) error {
	return s.translate(redisconn.Do(ctx, s.client, withLifetime(lifetime, "set", key, value)...).Err())
}

func (s *storage) SetIfAbsent(ctx context.Context, key string, value []byte, lifetime time.Duration) (bool, error) {
	return s.stored(redisconn.Do(ctx, s.client, withLifetime(lifetime, "set", key, value, "nx")...).Err())
}

func (s *storage) CompareAndSwap(ctx context.Context, key string, old, value []byte, lifetime time.Duration) (bool, error) {
	return s.stored(swapScript.Run(ctx, s.client, key, withLifetime(lifetime, old, value)...).Err())
}

func (s *storage) Delete(ctx context.Context, key string) error {
	return s.translate(redisconn.Do(ctx, s.client, "del", key).Err())
}

func withLifetime(lifetime time.Duration, args ...any) []any {
	if lifetime == 0 {
		return args
	}
	return append(args, "px", lifetime.Milliseconds())
}

// stored reads the answer to a SET with a condition, which is nil if it did not hold.
func (s *storage) stored(err error) (bool, error) {
	if isNil(err) {
		return false, nil
	}
	return err == nil, s.translate(err)
}

// isNil does not unwrap: the error for a master that no Sentinel knows wraps
// redis.Nil, and must not pass for an absent key.
func isNil(err error) bool {
	return err == redis.Nil //nolint:errorlint // as above
}

// translate keeps only the text of err, since Redis can quote what it was sent.
func (s *storage) translate(err error) error {
	if err == nil {
		return nil
	}
	return &redisError{text: s.settings.Redact(err), unavailable: !redis.HasErrorPrefix(err, "WRONGTYPE")}
}

type redisError struct {
	text        string
	unavailable bool // it is the server's fault, and not one key's
}

func (e *redisError) Error() string     { return e.text }
func (e *redisError) Unavailable() bool { return e.unavailable }
