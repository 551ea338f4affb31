//go:build linux

package testserver

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/zero/zero/internal/testport"
)

// SentinelMaster is the name under which [StartRedisSentinel]'s master is known.
const SentinelMaster = "main"

// StartRedis runs redis-server, with args after its own. It keeps no data
// across a restart unless they say so.
func StartRedis(args ...string) (*Process, error) {
	return startRedis("save \"\"\nrepl-diskless-sync-delay 0\n", args)
}

func startRedis(config string, args []string) (*Process, error) {
	return startPrepared("redis", func(p *Process) error {
		file := filepath.Join(p.Dir, "redis.conf")
		p.Args = append([]string{"redis-server", file, "--bind", "127.0.0.1", "--port", strconv.Itoa(p.Port), "--dir", p.Dir}, args...)
		// A Sentinel rewrites the file, and may run as another user.
		return errors.Join(os.WriteFile(file, []byte(config), 0o644), os.Chmod(file, 0o666))
	})
}

// A RedisGroup is servers that work together. None fails over by itself, as a
// busy machine would otherwise make it do.
type RedisGroup struct {
	Masters  []*Process
	Replica  *Process // of the first master
	Sentinel *Process // nil in a Cluster
}

// StartRedisSentinel runs a master, its replica and a Sentinel.
func StartRedisSentinel() (*RedisGroup, error) {
	g := new(RedisGroup)
	return g, g.closeOnError(g.startWithSentinel())
}

func (g *RedisGroup) startWithSentinel() error {
	master, err := StartRedis()
	if err != nil {
		return err
	}
	g.Masters = []*Process{master}
	if g.Replica, err = StartRedis("--replicaof", "127.0.0.1", strconv.Itoa(master.Port)); err != nil {
		return err
	}
	if err := awaitRedis(g.Replica, "master_link_status:up", "info", "replication"); err != nil {
		return err
	}
	config := fmt.Sprintf("sentinel monitor %[1]s 127.0.0.1 %[2]d 1\nsentinel down-after-milliseconds %[1]s 600000\n", SentinelMaster, master.Port)
	if g.Sentinel, err = startRedis(config, []string{"--sentinel"}); err != nil {
		return err
	}
	// After a stall of 2 s, a Sentinel would enter TILT mode and hold up a failover for 30 s.
	return awaitRedis(g.Sentinel, "OK", "sentinel", "debug", "tilt-trigger", 600000, "tilt-period", 1)
}

// StartRedisCluster runs a Cluster of three masters and one replica, each with args.
func StartRedisCluster(args ...string) (*RedisGroup, error) {
	g := new(RedisGroup)
	return g, g.closeOnError(g.startCluster(args))
}

func (g *RedisGroup) startCluster(args []string) error {
	const masters, slots = 3, 16384
	var busPorts []int
	for i := range masters + 1 {
		busPort, release, err := testport.Reserve()
		if err != nil {
			return err
		}
		busPorts = append(busPorts, busPort)
		node, err := StartRedis(append([]string{"--cluster-enabled", "yes", "--cluster-port", strconv.Itoa(busPort), "--cluster-node-timeout", "600000"}, args...)...)
		if err != nil {
			release()
			return err
		}
		node.releasePorts = append(node.releasePorts, release)
		if i == masters {
			g.Replica = node
		} else {
			g.Masters = append(g.Masters, node)
			err = awaitRedis(node, "OK", "cluster", "addslotsrange", i*slots/masters, (i+1)*slots/masters-1)
		}
		err = errors.Join(err, awaitRedis(node, "OK", "cluster", "set-config-epoch", i+1))
		for j := range i {
			err = errors.Join(err, awaitRedis(node, "OK", "cluster", "meet", "127.0.0.1", g.Masters[j].Port, busPorts[j]))
		}
		if err != nil {
			return err
		}
	}
	id, err := askRedis(g.Masters[0], "cluster", "myid")
	if err != nil {
		return err
	}
	err = errors.Join(awaitRedis(g.Replica, "OK", "cluster", "replicate", id), awaitRedis(g.Replica, "master_link_status:up", "info", "replication"))
	for _, node := range append([]*Process{g.Replica}, g.Masters...) {
		err = errors.Join(err, awaitRedis(node, "cluster_state:ok", "cluster", "info"))
	}
	return err
}

// FailOver kills the first master once its replica has all its writes, and promotes the replica.
func (g *RedisGroup) FailOver() error {
	master := redis.NewClient(&redis.Options{Addr: g.Masters[0].Addr, Protocol: 2, PoolSize: 1})
	defer master.Close()
	// WAIT covers all that came before this connection's last write. The key is in the first master's slots.
	ctx := context.Background()
	if err := errors.Join(master.Set(ctx, "b", "", time.Second).Err(), master.Wait(ctx, 1, stopTimeout).Err()); err != nil {
		return err
	}
	g.Masters[0].Kill()
	if g.Sentinel == nil {
		return awaitRedis(g.Replica, "OK", "cluster", "failover", "takeover")
	}
	return awaitRedis(g.Sentinel, "OK", "sentinel", "failover", SentinelMaster)
}

func (g *RedisGroup) closeOnError(err error) error {
	if err != nil {
		return errors.Join(err, g.Close())
	}
	return nil
}

// Close closes every server.
func (g *RedisGroup) Close() (err error) {
	for _, p := range append([]*Process{g.Sentinel, g.Replica}, g.Masters...) {
		if p != nil {
			err = errors.Join(err, p.Close())
		}
	}
	return err
}

func askRedis(p *Process, command ...any) (string, error) {
	client := redis.NewClient(&redis.Options{Addr: p.Addr, Protocol: 2, ReadTimeout: stopTimeout})
	defer client.Close()
	return client.Do(context.Background(), command...).Text()
}

// awaitRedis sends command until its answer contains want.
func awaitRedis(p *Process, want string, command ...any) error {
	for deadline := time.Now().Add(stopTimeout); ; time.Sleep(20 * time.Millisecond) {
		answer, err := askRedis(p, command...)
		if err == nil && strings.Contains(answer, want) {
			return nil
		}
		if time.Now().After(deadline) {
			return errors.Join(fmt.Errorf("redis answered %v with %q, not %q", command, answer, want), err)
		}
	}
}
