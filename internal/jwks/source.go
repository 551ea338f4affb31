// Package jwks fetches the keys that sign an issuer's tokens (RFC 7517), and
// keeps them up to date.
package jwks

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zero/zero/internal/httpclient"
	"github.com/zero/zero/internal/redact"
	"github.com/zero/zero/internal/refresh"
)

const (
	// DefaultInterval is the usual time between scheduled fetches.
	DefaultInterval = 5 * time.Minute
	// MinInterval is the least time between the fetches that Refresh starts.
	MinInterval = time.Second
	// FetchTimeout limits one fetch.
	FetchTimeout = 5 * time.Second

	maxRetryDelay    = 10 * time.Second
	maxDocumentBytes = 1 << 20
	maxRedirects     = 5
	maxReportedKeys  = 10
)

// Config says where a Source gets its keys. Every field is required.
type Config struct {
	URL       string
	Interval  time.Duration
	Transport http.RoundTripper
	// OnReady is called once, when the first keys have arrived.
	OnReady func()
	// OnError is called for the first failed fetch of each outage.
	OnError func(error)
	// OnDropped is called for each new version of the set that has unusable keys.
	OnDropped func(error)
}

// NewTransport returns a transport for Config that uses the proxies that getenv
// names. It needs no closing.
func NewTransport(getenv func(key string) string) (http.RoundTripper, error) {
	transport, err := httpclient.NewTransport(getenv, nil)
	if err != nil {
		return nil, err
	}
	transport.DisableKeepAlives = true // fetches are minutes apart
	return transport, nil
}

// A Source holds the last good Set of an issuer. It is safe for concurrent use.
type Source struct {
	config    Config
	client    *http.Client
	refresher *refresh.Refresher
	current   atomic.Pointer[Set]

	stopSchedule context.CancelFunc
	schedule     sync.WaitGroup

	mu          sync.Mutex
	lastRefresh time.Time

	// Only fetches use these, and they run one at a time.
	document []byte // the last one that was parsed
	parseErr error  // what was wrong with it
	failing  bool
}

// Start returns a Source whose first fetch is under way. The caller closes it.
func Start(config Config) *Source {
	ctx, cancel := context.WithCancel(context.Background())
	s := &Source{
		config:       config,
		client:       &http.Client{Transport: config.Transport, CheckRedirect: checkRedirect},
		refresher:    refresh.New(),
		stopSchedule: cancel,
	}
	first := s.refresher.Start(s.fetch)
	s.schedule.Go(func() { s.fetchOnSchedule(ctx, first) })
	return s
}

// Close stops fetching. The last keys stay.
func (s *Source) Close() {
	s.stopSchedule()
	s.refresher.Close()
	s.schedule.Wait()
}

// Current returns the last good Set, or nil if there has been none.
func (s *Source) Current() *Set { return s.current.Load() }

// Refresh returns a Set that is newer than known, or known if it finds none. It
// waits for the fetch that is under way. That one may have been answered before
// the caller's key was published, so if it changes nothing Refresh starts
// another, unless it did so within MinInterval.
func (s *Source) Refresh(ctx context.Context, known *Set) *Set {
	if s.Current() == known && s.refresher.Running().Wait(ctx) == nil && s.Current() == known {
		_ = s.startUnlessRecent().Wait(ctx) // fetch has reported it
	}
	return s.Current()
}

// startUnlessRecent returns the fetch that is then under way, or nil.
func (s *Source) startUnlessRecent() *refresh.Fetch {
	s.mu.Lock()
	defer s.mu.Unlock()
	if fetch := s.refresher.Running(); fetch != nil || time.Since(s.lastRefresh) < MinInterval {
		return fetch
	}
	s.lastRefresh = time.Now()
	return s.refresher.Start(s.fetch)
}

func (s *Source) fetchOnSchedule(ctx context.Context, fetch *refresh.Fetch) {
	retryDelay := MinInterval
	for fetch != nil {
		<-fetch.Done
		pause := s.config.Interval
		if fetch.Err == nil {
			retryDelay = MinInterval
		} else {
			pause, retryDelay = min(pause, retryDelay), min(2*retryDelay, maxRetryDelay)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
			fetch = s.refresher.Start(s.fetch)
		}
	}
}

func (s *Source) fetch(ctx context.Context) error {
	document, err := s.download(ctx)
	if err == nil {
		err = s.install(document)
	}
	if err != nil && !s.failing && ctx.Err() == nil {
		s.config.OnError(fmt.Errorf("fetching keys from %s: %s", redact.URL(s.config.URL), redact.Error(err)))
	}
	s.failing = err != nil
	return err
}

func (s *Source) download(ctx context.Context) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, FetchTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, s.config.URL, nil)
	if err != nil {
		return nil, err
	}
	response, err := s.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the response has status %d", response.StatusCode)
	}
	document, err := io.ReadAll(io.LimitReader(response.Body, maxDocumentBytes+1))
	if len(document) > maxDocumentBytes {
		return nil, fmt.Errorf("the response is over %d bytes", maxDocumentBytes)
	}
	return document, err
}

func checkRedirect(next *http.Request, via []*http.Request) error {
	if len(via) > maxRedirects {
		return errors.New("too many redirects")
	}
	if via[len(via)-1].URL.Scheme == "https" && next.URL.Scheme != "https" {
		return errors.New("redirected from https to http")
	}
	next.Header.Del("Referer") // the URL may hold a secret
	return nil
}

// install makes document's keys current. An unchanged document changes nothing,
// so verified tokens stay verified and no key is reported twice.
func (s *Source) install(document []byte) error {
	if s.document != nil && bytes.Equal(s.document, document) {
		return s.parseErr
	}
	set, dropped, err := parseSet(document)
	s.document, s.parseErr = document, err
	if dropped != nil {
		reasons := errors.Join(dropped[:min(len(dropped), maxReportedKeys)]...)
		s.config.OnDropped(fmt.Errorf("ignoring %d of the keys from %s: %w", len(dropped), redact.URL(s.config.URL), reasons))
	}
	if err == nil && s.current.Swap(set) == nil {
		s.config.OnReady()
	}
	return err
}
