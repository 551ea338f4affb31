// Features times zero with each of its server's features on, beside the same
// work without it, and prints a Markdown table. Run it from the bench
// directory; -h lists the choices.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"time"

	"github.com/zero/zero/bench/internal/harness"
)

// A feature is measured on a new process for each side of each round.
type feature struct {
	name, title string
	settings    []string // that turn it on; $NGINX and $SINK stand for those servers' URLs
	measure     func(context.Context, *trial) ([]reading, error)
}

func features() []feature {
	jwt := []string{"AUTH_MODE=OAuth", "AUTH_JWKS_URL=$NGINX/jwks", "OAUTH_AUDIENCE=" + audience, "OAUTH_ISSUER=*"}
	limiter := []string{"RATE_LIMIT_ENABLE=true", fmt.Sprint("RATE_LIMIT_MAX=", quota), "RATE_LIMIT_WINDOW=3600", "RATE_LIMIT_TRUSTED_PROXIES=127.0.0.1"}
	export := []string{"OTEL_EXPORTER_OTLP_ENDPOINT=$SINK"}
	return []feature{
		{"jwt", "JWT (RS256), one token", jwt, measureTokens(1)},
		{"jwt", "JWT (RS256), 16,384 tokens in turn", jwt, measureTokens(manyTokens)},
		{"limiter", "Rate limit, a million clients", limiter, measureLimiter},
		{"websockets", "5,000 WebSockets (without: keep-alive connections)", nil, measureConnections},
		{"upload", "1 GB raw upload (without: 1 MB)", nil, measureUpload("/raw", rawBody)},
		{"upload", "1 GB multipart upload through Bind (without: 1 MB)", nil, measureUpload("/multipart", multipartBody)},
		{"traces", "Every span exported, JSON route", export, measureExport("/json")},
		{"traces", "Every span exported, route with a call", export, measureExport("/call")},
	}
}

type options struct {
	features []feature
	rounds   int
	duration time.Duration
}

func main() { harness.Main("features", run) }

func run(ctx context.Context) error {
	opts, err := parseOptions()
	if err != nil {
		return err
	}

	var results table
	err = measureAll(ctx, opts, &results)
	results.write(os.Stdout, opts.rounds) // what was measured before a failure still stands
	return err
}

func parseOptions() (opts options, err error) {
	names := func(f feature) []string { return []string{f.name, "all"} }
	list := flag.String("features", "all", "comma list of: "+harness.Choices(features(), names))
	flag.IntVar(&opts.rounds, "rounds", 3, "interleaved rounds, of which the median counts")
	flag.DurationVar(&opts.duration, "duration", 3*time.Second, "length of a round of jwt or traces, in whole seconds, after one second of warm-up")
	flag.Parse()

	if err := harness.CheckRounds(opts.rounds, opts.duration, flag.Args()); err != nil {
		return opts, err
	}
	opts.features, err = harness.Choose(features(), names, *list)
	return opts, err
}
