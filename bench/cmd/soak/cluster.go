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
	"github.com/zero/zero/bench/internal/harness"
)

const (
	journalName = "journal"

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
	harness    *harness.Harness
	random     *rand.Rand
	app        *harness.Process
	metricsURL string
	replicas   [][]*harness.Process // by service
	kills      int
}

func startCluster(ctx context.Context, h *harness.Harness, seed uint64) (*cluster, error) {
	c := &cluster{harness: h, random: rand.New(rand.NewPCG(seed, 0))}
	app, appErr := harness.Build(ctx, "./cmd/soak/app", "soak-app")
	downstream, downstreamErr := harness.Build(ctx, "./cmd/soak/downstream", "soak-downstream")
	if err := errors.Join(appErr, downstreamErr, h.WriteFile(journalName, nil)); err != nil {
		return nil, err
	}
	// The replicas serve with nginx's certificate.
	issuer, err := h.StartNginx(ctx, fmt.Sprintf(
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
	if c.app, err = h.StartServer(ctx, harness.Command{Name: "app", Args: []string{app}, Env: env, Cores: h.BothCores()}); err != nil {
		return nil, err
	}
	c.metricsURL = c.app.URL("/metrics")
	return c, nil
}

func (c *cluster) journalPath() string { return filepath.Join(c.harness.Dir, journalName) }

func (c *cluster) startReplicas(ctx context.Context, binary string, s service) (addrs []string, err error) {
	if addrs, err = harness.FreeAddrs(s.replicas); err != nil {
		return nil, err
	}
	replicas := make([]*harness.Process, len(addrs))
	for i, addr := range addrs {
		args := []string{binary, "-addr", addr, "-protocol", s.name, "-seed", fmt.Sprint(c.random.Uint64()), "-journal", c.journalPath()}
		if replicas[i], err = c.harness.Start(ctx, harness.Command{Name: fmt.Sprint(s.name, "-", i), Args: args, Cores: c.harness.LoadCore, Addr: addr}); err != nil {
			return nil, err
		}
	}
	c.replicas = append(c.replicas, replicas)
	return addrs, nil
}

// settings returns the app's environment variables for s.
func (s service) settings(addrs []string, issuer *harness.Nginx) []string {
	env := []string{"URL=http://" + addrs[0], "API_KEY=" + echo.APIKey}
	if s.secure {
		env = []string{
			"URL=https://" + addrs[0], "TLS_CA_FILE=" + issuer.CAFile,
			"OAUTH_TOKEN_URL=" + issuer.HTTP + "/token", "OAUTH_CLIENT_ID=soak", "OAUTH_CLIENT_SECRET=secret",
		}
	}
	env = append(env, "ENDPOINTS="+strings.Join(addrs, ","), "MAX_RETRIES=2", "RETRY_BASE_MS=10", "CB_COOLDOWN_MS=500",
		fmt.Sprint("TIMEOUT_MS=", echo.AttemptTimeout.Milliseconds()), fmt.Sprint("HEDGE_AFTER_MS=", echo.HedgeAfter.Milliseconds()))
	for i, variable := range env {
		env[i] = "SERVICE_" + strings.ToUpper(s.name) + "_" + variable
	}
	return env
}

// killAndRestartUntil gives the services turns, and leaves every replica running.
func (c *cluster) killAndRestartUntil(ctx context.Context, end time.Time) error {
	for turn := 1; time.Until(end) > upTime+downTime; turn++ {
		if err := sleep(ctx, upTime); err != nil {
			return err
		}
		killed := c.replicas[turn%len(c.replicas)]
		if turn%outageEvery != 0 {
			killed = killed[c.random.IntN(len(killed)):][:1]
		}
		for _, p := range killed {
			p.Stop()
			c.kills++
		}
		err := sleep(ctx, downTime)
		for i := 0; i < len(killed) && err == nil; i++ {
			killed[i], err = c.harness.Start(ctx, killed[i].Command)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
