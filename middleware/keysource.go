package middleware

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zero/zero/internal/redact"
)

const (
	fetchTimeout   = 5 * time.Second
	fetchSpacing   = time.Second // between fetches that tokens ask for
	fetchRetry     = 10 * time.Second
	maxKeySetBytes = 1 << 20
	maxRedirects   = 5
)

// A keySource keeps an issuer's keys up to date. One goroutine does all the
// fetching, so no caller's cancellation can spoil a fetch.
type keySource struct {
	config  JWTConfig
	client  *http.Client
	current atomic.Pointer[keySet] // nil until a fetch succeeds

	cancel  context.CancelFunc
	stopped chan struct{}
	wanted  chan struct{}

	mu         sync.Mutex
	fetching   chan struct{} // closed when the fetch in progress ends; nil if there is none
	lastWanted time.Time
}

func startKeySource(config JWTConfig) *keySource {
	transport := config.Transport
	if transport == nil {
		// Fetches are minutes apart, so a kept connection would only go stale.
		transport = &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}
	}
	ctx, cancel := context.WithCancel(context.Background())
	s := &keySource{
		config:   config,
		client:   &http.Client{Transport: transport, CheckRedirect: checkKeyRedirect},
		cancel:   cancel,
		stopped:  make(chan struct{}),
		wanted:   make(chan struct{}, 1),
		fetching: make(chan struct{}),
	}
	go s.run(ctx)
	return s
}

func checkKeyRedirect(next *http.Request, via []*http.Request) error {
	if len(via) > maxRedirects {
		return errors.New("too many redirects")
	}
	if via[len(via)-1].URL.Scheme == "https" && next.URL.Scheme != "https" {
		return errors.New("redirected from https to http")
	}
	next.Header.Del("Referer") // the URL may hold a secret
	return nil
}

func (s *keySource) stop() {
	s.cancel()
	<-s.stopped
}

// refreshed waits for the fetch in progress, or asks for one if that is not
// too soon after the last, and returns the keys known by then.
func (s *keySource) refreshed(ctx context.Context) *keySet {
	s.mu.Lock()
	if s.fetching == nil && time.Since(s.lastWanted) >= fetchSpacing {
		s.fetching, s.lastWanted = make(chan struct{}), time.Now()
		s.wanted <- struct{}{} // has room: run empties it before it clears fetching
	}
	fetching := s.fetching
	s.mu.Unlock()
	if fetching != nil {
		select {
		case <-fetching:
		case <-s.stopped:
		case <-ctx.Done():
		}
	}
	return s.current.Load()
}

func (s *keySource) run(ctx context.Context) {
	defer close(s.stopped)
	for failing := false; ; {
		err := s.fetch(ctx)
		wait := cmp.Or(s.config.RefreshInterval, DefaultRefreshInterval)
		if err != nil {
			wait = min(wait, fetchRetry)
			if !failing && ctx.Err() == nil && s.config.OnFetchError != nil {
				s.config.OnFetchError(fmt.Errorf("fetching keys from %s: %s", redact.URL(s.config.JWKSURL), redact.Error(err)))
			}
		}
		failing = err != nil
		s.endFetch()
		select {
		case <-ctx.Done():
			return
		case <-s.wanted:
		case <-time.After(wait):
		}
		s.beginFetch()
	}
}

func (s *keySource) beginFetch() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.fetching == nil {
		s.fetching = make(chan struct{})
	}
	select {
	case <-s.wanted: // came together with the timer
	default:
	}
}

func (s *keySource) endFetch() {
	s.mu.Lock()
	defer s.mu.Unlock()
	close(s.fetching)
	s.fetching = nil
}

func (s *keySource) fetch(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, s.config.JWKSURL, nil)
	if err != nil {
		return err
	}
	reply, err := s.client.Do(request)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		return fmt.Errorf("the reply has status %d", reply.StatusCode)
	}
	document, err := io.ReadAll(io.LimitReader(reply.Body, maxKeySetBytes+1))
	if err != nil {
		return err
	}
	if len(document) > maxKeySetBytes {
		return fmt.Errorf("the reply is over %d bytes", maxKeySetBytes)
	}
	if old := s.current.Load(); old != nil && bytes.Equal(old.document, document) {
		return nil // and the tokens it verified stay verified
	}
	keys, err := parseKeySet(document)
	if err != nil {
		return err
	}
	s.current.Store(keys)
	return nil
}
