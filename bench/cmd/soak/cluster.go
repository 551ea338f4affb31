package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"time"

	"github.com/zero/zero/bench/cmd/soak/internal/echo"
	"github.com/zero/zero/bench/internal/rig"
)

const (
	// The binaries are outside the rig's directory so that unchanged ones are not linked again.
	appBinary        = "out/bin/soak-app"
	downstreamBinary = "out/bin/soak-downstream"
	journalName      = "journal"

	upTime, downTime = 3 * time.Second, time.Second
	// outageEvery is how many kills pass before one takes a whole service, which opens its breaker.
	outageEvery = 4
)

// A service is named for the protocol of its replicas.
type service struct {
	name     string
	replicas int
	secure   bool // TLS and OAuth, rather than an API key in the clear
}

func services() []service {
	return []service{{"plain", 3, false}, {"tls", 2, true}, {"http2", 2, true}}
}

// A cluster is the app and all that it calls.
type cluster struct {
	rig        *rig.Rig
	random     *rand.Rand
	app        *rig.Process
	metricsURL string
	replicas   [][]*rig.Process // by service
	kills      int
}

func startCluster(ctx context.Context, r *rig.Rig, seed uint64) (*cluster, error) {
	c := &cluster{rig: r, random: rand.New(rand.NewPCG(seed, 0))}
	app, appErr := build(ctx, "./cmd/soak/app", appBinary)
	downstream, downstreamErr := build(ctx, "./cmd/soak/downstream", downstreamBinary)
	if err := errors.Join(appErr, downstreamErr, r.WriteFile(journalName, nil)); err != nil {
		return nil, err
	}
	// The replicas serve with nginx's certificate.
	issuer, err := r.StartNginx(ctx, fmt.Sprintf(
		`location = /token { return 200 '{"access_token":"$msec","token_type":"Bearer","expires_in":%.0f}'; }`, echo.TokenLife.Seconds()))
	if err != nil {
		return nil, err
	}

	var names, env []string
	for _, s := range services() {
		addrs, err := c.startReplicas(ctx, downstream, s)
		if err != nil {
			return nil, err
		}
		names, env = append(names, s.name), append(env, s.settings(addrs, issuer)...)
	}
	env = append(env, "LOG_FORMAT=json", "DOWNSTREAMS="+strings.Join(names, ","))
	// Both cores, so that the app's goroutines can truly race.
	if c.app, err = r.StartServer(ctx, rig.Command{Name: "app", Args: []string{app}, Env: env, Cores: r.ServerCore + "," + r.LoadCore}); err != nil {
		return nil, err
	}
	c.metricsURL = c.app.URL("/metrics")
	return c, nil
}

func build(ctx context.Context, pkg, binary string) (path string, err error) {
	if err := rig.Build(ctx, pkg, binary); err != nil {
		return "", err
	}
	return filepath.Abs(binary)
}

func (c *cluster) journalPath() string { return filepath.Join(c.rig.Dir, journalName) }

func (c *cluster) startReplicas(ctx context.Context, binary string, s service) (addrs []string, err error) {
	if addrs, err = rig.FreeAddrs(s.replicas); err != nil {
		return nil, err
	}
	replicas := make([]*rig.Process, len(addrs))
	for i, addr := range addrs {
		args := []string{binary, "-addr", addr, "-protocol", s.name, "-seed", fmt.Sprint(c.random.Uint64()), "-journal", c.journalPath()}
		if replicas[i], err = c.rig.Start(ctx, rig.Command{Name: fmt.Sprint(s.name, "-", i), Args: args, Cores: c.rig.LoadCore, Addr: addr}); err != nil {
			return nil, err
		}
	}
	c.replicas = append(c.replicas, replicas)
	return addrs, nil
}

// settings returns the app's keys for s.
func (s service) settings(addrs []string, issuer *rig.Nginx) []string {
	keys := []string{"URL=http://" + addrs[0], "API_KEY=" + echo.APIKey}
	if s.secure {
		keys = []string{
			"URL=https://" + addrs[0], "TLS_CA_FILE=" + issuer.CAFile,
			"OAUTH_TOKEN_URL=" + issuer.HTTP + "/token", "OAUTH_CLIENT_ID=soak", "OAUTH_CLIENT_SECRET=secret",
		}
	}
	keys = append(keys, "ENDPOINTS="+strings.Join(addrs, ","), "MAX_RETRIES=2", "RETRY_BASE_MS=10", "CB_COOLDOWN_MS=500",
		fmt.Sprint("TIMEOUT_MS=", echo.AttemptTimeout.Milliseconds()), fmt.Sprint("HEDGE_AFTER_MS=", echo.HedgeAfter.Milliseconds()))
	for i, key := range keys {
		keys[i] = "SERVICE_" + strings.ToUpper(s.name) + "_" + key
	}
	return keys
}

// killAndRestartUntil gives the services turns, and leaves every replica running.
func (c *cluster) killAndRestartUntil(ctx context.Context, end time.Time) error {
	for turn := 1; time.Until(end) > upTime+downTime; turn++ {
		if err := sleep(ctx, upTime); err != nil {
			return err
		}
		victims := c.replicas[turn%len(c.replicas)]
		if turn%outageEvery != 0 {
			victims = victims[c.random.IntN(len(victims)):][:1]
		}
		for _, p := range victims {
			p.Stop()
			c.kills++
		}
		err := sleep(ctx, downTime)
		for i := 0; i < len(victims) && err == nil; i++ {
			victims[i], err = c.rig.Start(ctx, victims[i].Command)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
