package redisconn

import (
	"context"
	"errors"

	"github.com/redis/go-redis/v9"
)

// noRetry is a command that go-redis sends again only if a Cluster redirects it.
// Its Cluster client would otherwise repeat one whose answer was lost, whatever
// MaxRetries says.
type noRetry struct{ *redis.Cmd }

func (noRetry) NoRetry() bool { return true }

// Do runs a command at most once. Its first argument must be its key.
func Do(ctx context.Context, client redis.UniversalClient, args ...any) *redis.Cmd {
	return send(ctx, client, redis.NewCmd(ctx, args...))
}

func send(ctx context.Context, client redis.UniversalClient, command *redis.Cmd) *redis.Cmd {
	err := client.Process(ctx, noRetry{command})
	command.SetErr(err)
	if cluster, ok := client.(*redis.ClusterClient); ok && err != nil {
		if _, answered := errors.AsType[redis.Error](err); !answered {
			cluster.ReloadState(ctx) // in the background: a replica may have taken the node's place
		}
	}
	return command
}

// A Script is Lua that works on one key.
type Script struct{ source, hash string }

// NewScript returns a Script of source.
func NewScript(source string) Script { return Script{source, redis.NewScript(source).Hash()} }

// Run runs the script at most once. It sends the source only if Redis lacks it.
func (s Script) Run(ctx context.Context, client redis.UniversalClient, key string, args ...any) *redis.Cmd {
	run := func(name, script string) *redis.Cmd {
		command := redis.NewCmd(ctx, append([]any{name, script, 1, key}, args...)...)
		command.SetFirstKeyPos(3)
		return send(ctx, client, command)
	}
	command := run("evalsha", s.hash)
	if redis.HasErrorPrefix(command.Err(), "NOSCRIPT") {
		return run("eval", s.source)
	}
	return command
}
