package logger

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/zero/zero/internal/httpclient"
	"github.com/zero/zero/internal/redact"
	"github.com/zero/zero/internal/setting"
)

const (
	pollTimeout     = 10 * time.Second
	maxPollResponse = 64 << 10
)

// A LevelPoller keeps a Logger at the level that REMOTE_LOG_URL names.
type LevelPoller struct {
	log      *Logger
	url      string
	interval time.Duration
	client   *http.Client

	cancel  context.CancelFunc
	stopped chan struct{}
}

// NewLevelPoller returns nil if REMOTE_LOG_URL is not set.
func NewLevelPoller(log *Logger, getenv func(key string) string) (*LevelPoller, error) {
	const key = "REMOTE_LOG_URL"
	r := setting.NewReader(getenv)
	p := &LevelPoller{log: log, url: r.String(key, "")}
	if p.url == "" {
		return nil, nil
	}
	if u, err := url.Parse(p.url); err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
		r.Fail(key, "must be an http or https URL")
	}
	p.interval = r.Seconds("REMOTE_LOG_REFRESH_INTERVAL", 30*time.Second, time.Second)
	transport, err := httpclient.NewTransport(getenv, nil)
	if err := errors.Join(r.Err(), err); err != nil {
		return nil, err
	}
	// A redirect's Referer header would show another host the URL's query.
	p.client = &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	return p, nil
}

// Start polls in the background, at once and then at each interval, until Stop.
func (p *LevelPoller) Start(ctx context.Context) error {
	ctx, p.cancel = context.WithCancel(context.WithoutCancel(ctx))
	p.stopped = make(chan struct{})
	go p.poll(ctx)
	return nil
}

// Stop ends the polling that Start began, and leaves the level as it is.
func (p *LevelPoller) Stop(context.Context) error {
	p.cancel()
	<-p.stopped
	p.client.CloseIdleConnections()
	return nil
}

func (p *LevelPoller) poll(ctx context.Context) {
	defer close(p.stopped)
	ticker := time.NewTicker(p.interval)
	defer ticker.Stop()
	for failing := false; ctx.Err() == nil; {
		err := p.update(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			p.log.Warn("the remote log level cannot be read", zap.String("url", redact.URL(p.url)), zap.Error(err))
		}
		failing = err != nil
		select {
		case <-ticker.C:
		case <-ctx.Done():
		}
	}
}

func (p *LevelPoller) update(ctx context.Context) error {
	name, err := p.fetch(ctx)
	if err != nil {
		return err
	}
	level, ok := levels[name]
	if !ok {
		return errors.New(`the response's "level" is not one of ` + strings.Join(levelNames, ", "))
	}
	if level != p.log.Level() {
		p.log.SetLevel(level)
		p.log.Info("the remote log level is now " + name)
	}
	return nil
}

func (p *LevelPoller) fetch(ctx context.Context) (levelName string, err error) {
	ctx, cancel := context.WithTimeout(ctx, pollTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, p.url, nil)
	if err != nil {
		return "", err
	}
	response, err := p.client.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("the server answered %d", response.StatusCode)
	}
	var body struct {
		Level string
		Data  struct{ Level string } // as a zero app's ctx.JSON writes it
	}
	if err := json.NewDecoder(io.LimitReader(response.Body, maxPollResponse)).Decode(&body); err != nil {
		return "", fmt.Errorf("reading the response's JSON: %w", err)
	}
	return strings.ToLower(cmp.Or(body.Level, body.Data.Level)), nil
}
