package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http/httptest"
	"os"
	"strings"

	"github.com/zero/zero/bench/internal/harness"
	"github.com/zero/zero/bench/internal/payload"
)

// A bench is what all trials share.
type bench struct {
	options
	harness *harness.Harness
	binary  string
	issuer  *issuer
	nginx   *harness.Nginx
	sink    sink
	sinkURL string
}

// A trial is one running app, with a feature or without.
type trial struct {
	*bench
	on         bool
	app        *harness.Process
	metricsURL string // on a port of its own, which no feature covers
	tempDir    string
}

func measureAll(ctx context.Context, opts options, results *table) (err error) {
	b := &bench{options: opts}
	if b.harness, err = harness.New(); err != nil {
		return err
	}
	defer b.harness.Close()
	if err := b.prepare(ctx); err != nil {
		return err
	}
	collector := httptest.NewServer(&b.sink)
	defer collector.Close()
	b.sinkURL = collector.URL

	for _, f := range opts.features {
		for round := range opts.rounds {
			// The sides take turns to go first, so that drift in the machine's speed falls on both.
			for _, on := range []bool{round%2 == 1, round%2 == 0} {
				readings, err := b.runTrial(ctx, f, on)
				if err != nil {
					return fmt.Errorf("%s, on=%t: %w", f.title, on, err)
				}
				log.Printf("%s, round %d, on=%t: %v", f.title, round+1, on, readings)
				results.add(f.title, on, readings)
			}
		}
	}
	return nil
}

func (b *bench) prepare(ctx context.Context) (err error) {
	if b.binary, err = harness.Build(ctx, "./cmd/features/app", "features-app"); err != nil {
		return err
	}
	if b.issuer, err = newIssuer(); err != nil {
		return err
	}
	if err := b.harness.LeaveServerCore(ctx); err != nil {
		return err
	}
	b.nginx, err = b.harness.StartNginx(ctx, fmt.Sprintf(`location = /jwks { return 200 '%s'; } location = /keys { return 200 '%s'; }`,
		payload.Encode(b.issuer.keys()), payload.Encode(payload.Keys(2))))
	return err
}

func (b *bench) runTrial(ctx context.Context, f feature, on bool) ([]reading, error) {
	addrs, addrErr := harness.FreeAddrs(2)
	tempDir, dirErr := os.MkdirTemp(b.harness.Dir, "")
	if err := errors.Join(addrErr, dirErr); err != nil {
		return nil, err
	}
	host, port, _ := strings.Cut(addrs[0], ":")
	_, metricsPort, _ := strings.Cut(addrs[1], ":")
	env := []string{"HTTP_HOST=" + host, "HTTP_PORT=" + port, "METRICS_PORT=" + metricsPort, "SERVICE_URL=" + b.nginx.HTTP, "TMPDIR=" + tempDir}
	if on {
		for _, setting := range f.settings {
			env = append(env, strings.NewReplacer("$NGINX", b.nginx.HTTP, "$SINK", b.sinkURL).Replace(setting))
		}
	}
	app, err := b.harness.Start(ctx, harness.Command{Name: "app", Args: []string{b.binary}, Env: env, Cores: b.harness.ServerCore, Addr: addrs[0]})
	if err != nil {
		return nil, err
	}
	defer app.Stop()
	readings, err := f.measure(ctx, &trial{b, on, app, "http://" + addrs[1] + "/metrics", tempDir})
	return readings, app.WithLog(err)
}
